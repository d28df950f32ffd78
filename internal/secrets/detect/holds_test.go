package detect_test

import (
	"testing"

	"vigil/internal/secrets/secretstest"
)

func TestHolds(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, c := range []struct {
		file, content string
		want          bool
	}{
		{"database.yml", "production:\n  password: " + m.Token(36), true},
		{"database.yml", "production:\r\n  password: 'Plum (Harbor) 42 Violin'", true},
		{"settings.py", `URL = "postgres://app:` + m.Token(20) + `@db/shop"`, true},
		{"settings.py", `DB_PASSWORD = "Plum-Harbor-Violin-Meadow"`, true},
		{"dump.sh", "mysqldump -p" + m.Token(14) + " shop", true},
		{"links.txt", "/srv/old-ghp_" + m.Token(36) + ".txt", true},
		{"README.md", "Run `mysql -u root -pmypass`.", false},
		{"database.yml", "production:\n  password: <%= ENV['DB_PASSWORD'] %>", false},
		{"login.py", "user, password, hostport = _parse_proxy(proxy)\npat_str = str(pat, 'ISO-8859-1')", false},
		{"logo.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\r" + m.Noise(200_000), false},
	} {
		if got := f.Holds(c.file, []byte(c.content)); got != c.want {
			t.Errorf("Holds(%s, %.80q) = %v", c.file, c.content, got)
		}
	}
}
