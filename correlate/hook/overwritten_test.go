package hook_test

import (
	"strings"
	"testing"

	"vigil/correlate/hook"
	"vigil/internal/guards/guardtest"
)

func TestAStandInThatIsCutShortOverwritesNoSecret(t *testing.T) {
	r := newModRig(t, nil)
	cut, dotenv := r.mask(r.Token)[:9]+"...", r.Repo+"/.env"
	r.Propose("deny", "Write", args{"file_path": dotenv, "content": "SERVICE_TOKEN=" + cut})
	r.Propose("deny", "Edit", args{"file_path": dotenv, "old_string": r.standIn(r.Token), "new_string": cut})
	r.Has(r.Bash("deny", "echo SERVICE_TOKEN="+cut+" >.env").Output.Reason, "give each stand-in whole")
	r.same(r.Last().Rule, hook.RuleMarker)

	r.Propose("", "Write", args{"file_path": r.Repo + "/notes.md", "content": "It starts with " + cut})
	r.Propose("", "Write", args{"file_path": dotenv, "content": "SERVICE_TOKEN=" + guardtest.Token()})
}

func TestASecretThatAScriptOverwritesCanBePutBack(t *testing.T) {
	r := newModRig(t, nil)
	shown := r.standIn(r.Token)
	script := func(leaves string) (told string) {
		r.Bash("", "./configure")
		r.Write("repo/.env", "PORT=3000\nSERVICE_TOKEN="+leaves+"\n")
		return r.Finish("Bash", args{"command": "./configure"}, args{"stdout": "done"}).Output.Context
	}
	// The person's own change of the key is no loss, and the old one is gone.
	r.mask(r.Token)
	r.same(script(r.Token+"\nDEBUG=1"), "")
	r.same(script(guardtest.Token()), "")
	_, refusal := r.written(".env", shown)
	r.Has(refusal, "is gone")

	for _, left := range []string{shown, shown[:9], strings.Replace(shown, "VIGIL0", "VIGILO", 1)} {
		r.same(script(r.Token), "")
		r.Read("repo/.env")
		r.Has(script(left), "found a stand-in in", ".env")
		got, refusal := r.written(".env", "SERVICE_TOKEN="+shown)
		r.same(got+refusal, "SERVICE_TOKEN="+r.Token)
		r.same(script(left), "")
	}

	// An edit has to find the stand-in that is there.
	script(shown)
	input, refusal := r.restore("Edit", args{"file_path": r.Repo + "/.env", "old_string": shown, "new_string": shown})
	r.same(input["old_string"], shown+refusal)
	r.same(input["new_string"], r.Token)
}
