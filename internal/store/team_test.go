package store_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"vigil/internal/store/team"
)

func TestJoiningATeamRefusesWhatIsUnsafe(t *testing.T) {
	dir, password := t.TempDir(), rand.Text()
	must(t, os.WriteFile(filepath.Join(dir, team.KeyFile), []byte("\ufeff"+rand.Text()+rand.Text()+"\r\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "public"), []byte(password), 0o644))
	const url = "rediss://box@graph.example"
	_, err := team.Join(team.Options{URL: url, Members: map[string]string{"7001": "ann"}}, dir, dir)
	must(t, err)
	for cause, o := range map[string]team.Options{
		"holds a password":  {URL: "rediss://box:" + password + "@graph.example"},
		"not of the form":   {URL: "rediss://box:" + password + "%@"},
		"skip_verify":       {URL: url + "?skip_verify=true"},
		"others can read":   {URL: url, PasswordFile: filepath.Join(dir, "public")},
		"openssl rand":      {URL: url, KeyFile: filepath.Join(dir, "missing")},
		"no certificate":    {URL: url, CAFile: filepath.Join(dir, "public")},
		"has been":          {URL: url, Members: map[string]string{"7001": "bob"}},
		"is already the us": {URL: url, Members: map[string]string{"7002": "ann"}},
	} {
		if _, err := team.Join(o, dir, dir); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
