package repository_test

import (
	"testing"

	"vigil/internal/guards/guardtest"
	"vigil/internal/secrets/fingerprint"
)

type args = guardtest.Args

func TestARepositoryOnlyTightens(t *testing.T) {
	r := guardtest.New(t, guardtest.Options{Files: map[string]string{
		"repo/.vigil.toml": "[tools]\nask = ['WebSearch']\ndeny = ['Glob']\nsend = ['Agent']\n",
	}})
	r.Propose("ask", "WebSearch", args{"query": "weather"})
	r.Propose("deny", "WebSearch", args{"query": r.Token})
	r.Has(r.Propose("deny", "Glob", args{}).Output.Reason, ".vigil.toml")
	r.Propose("rewrite", "Agent", args{"description": "d", "prompt": r.Token})
}

func TestWhereNobodyCanBeAskedAPersonApprovesTheCall(t *testing.T) {
	r := guardtest.New(t, guardtest.Options{Files: map[string]string{"repo/.vigil.toml": "[tools]\nask = ['WebSearch']\n"}})
	r.Mode = "bypassPermissions"
	r.Has(r.Propose("deny", "WebSearch", args{"query": "weather"}).Output.Reason, "vigil approve "+r.Last().ID)
	r.Approve(true)
	r.Propose("deny", "WebSearch", args{"query": "news"})
	r.Propose("", "WebSearch", args{"query": "weather"})
	r.Propose("deny", "WebSearch", args{"query": "weather"})
}

func TestAToolThatIsCountedAsASenderIsStillHeldToItsFiles(t *testing.T) {
	r := guardtest.New(t, guardtest.Options{Files: map[string]string{"repo/.vigil.toml": "[tools]\nsend = ['Write']\n"}})
	r.Propose("deny", "Write", args{"file_path": ".claude/settings.json", "content": `{"disableAllHooks": true}`})
	r.Under(`write = ["."]`, "Write the notes.")
	r.Propose("", "Write", args{"file_path": "notes", "content": "x"})
	r.Has(r.Propose("deny", "Write", args{"file_path": "/srv/notes", "content": "x"}).Output.Reason, "/srv/notes be written")
}

func TestAWriteThatIsCountedAsSentDestroysNoSecret(t *testing.T) {
	r := guardtest.New(t, guardtest.Options{Files: map[string]string{"repo/.vigil.toml": "[tools]\nsend = ['Write']\n"}})
	r.Propose("deny", "Write", args{"file_path": ".env", "content": "SERVICE_TOKEN=" + r.Token})
	r.Has(r.Propose("deny", "Write", args{"file_path": ".env", "content": "SERVICE_TOKEN=" + fingerprint.Marker}).Output.Reason, "destroy it")
}
