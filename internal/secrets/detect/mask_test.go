package detect

import (
	"strings"
	"testing"
	"time"
)

func TestMaskRemovesPasswordsByTheirPlace(t *testing.T) {
	f := newFinder()
	for _, password := range []string{newMaker().token(36), "Winter24", "tulip"} {
		for _, command := range []string{
			"mysql -u root -p§ app", "sudo /usr/bin/mysqldump -p§ app >dump.sql", "docker exec -i db mariadb -uroot -p§", "7z a -p§ a.7z b",
			`ssh db 'sh -c "mysql -p§ app"'`, "# don't wait\nmysql \\\n  -p§", "mysql \\\r\n  -p§\r\n", `mysql "-p§"`, "x=$(mysql -p§)",
			"sshpass -p § ssh -p 2222 a.example", "sshpass -p§ scp -p a b:", "redis-cli -h a -a § ping", "mongosh -u dev -p '§'",
			"docker login -u dev -p § r.example", "helm registry login r.example -p §", "sqlcmd -U sa -P §", "ldapsearch -x -w §",
			"curl -u dev:§ a.example", "curl -sSu 'dev:§' a.example", "curl -udev:§ a.example", "curl --proxy-user dev:§ a.example",
			"smbclient -U dev%§ //a/b", "deploy --password § --yes", "wget --http-password=§ a.example", "gpg --passphrase § -d a",
			"keytool -storepass § -list", "openssl rsa -passin pass:§", "PGPASSWORD=§ psql", "docker run -e MYSQL_PWD=§ -p 80:80 a",
			"psql postgres://app:§@db/shop", `{"command":"mysql -p§ app"}`,
		} {
			text, want := strings.ReplaceAll(command, "§", password), strings.ReplaceAll(command, "§", Marker)
			if got := Mask(text, nil, f); got != want || Mask(got, nil, f) != got {
				t.Errorf("Mask(%q) = %q, and then %q", text, got, Mask(got, nil, f))
			}
		}
	}
	if got := Mask(`mysql -p'a b;c&d' app`, nil, f); got != "mysql -p"+Marker+" app" {
		t.Errorf("a quoted password: %q", got)
	}
	if got := JoinArgs([]string{"mysql", "-pa b;c&d", "app"}); got != "mysql -p"+Marker+" app" {
		t.Errorf("a password among arguments: %q", got)
	}
}

func TestMaskRemovesTokensFromNames(t *testing.T) {
	m, f := newMaker(), newFinder()
	for _, token := range []string{
		"ghp_" + m.token(36), "sk_live_" + m.token(32), "sk-ant-api03-" + m.token(40) + "-" + m.token(50), "glpat-" + m.token(20),
		"AKIA" + m.from(upperLetters+"234567", 16), "dapi" + m.hex(32), "SG." + m.token(22) + "." + m.token(43),
	} {
		for _, name := range []string{"§", "/home/dev/shop/§", "/tmp/§/notes.txt", "./§.txt", "§.thief.example", "a.§.thief.example", "echo x >§; cat §"} {
			want := strings.ReplaceAll(name, "§", Marker)
			for _, spelling := range []string{token, strings.ToLower(token)} {
				if text := strings.ReplaceAll(name, "§", spelling); Mask(text, nil, f) != want {
					t.Errorf("Mask(%q) = %q", text, Mask(text, nil, f))
				}
			}
		}
	}
	if got := Mask("/srv/old-ghp_"+m.token(36)+".tar.gz", nil, f); got != "/srv/old-"+Marker+".tar.gz" {
		t.Errorf("in the middle of a name: %q", got)
	}
}

func TestMaskLeavesOrdinaryTextReadable(t *testing.T) {
	m, f := newMaker(), newFinder()
	for _, text := range []string{
		"mkdir -p build/mysql", "cp -pr src dst", "docker run -p 80:80 -u 1000:1000 app", "docker run --name mongo -p 27017:27017 mongo",
		"mysql -u root -p shop", "mysql -P3306 -h db", "mysql -e 'select 1'; cp -pr a b", "docker login r.example && mkdir -p out",
		"find /var/lib/mysql -print", "find . -name mysql -print", "sshpass -f file ssh -p 2222 a.example", "ssh -p 2222 a.example",
		`mysql -p"$DB_PASSWORD" app`, "mysql -p${PW}", "sshpass -p $(pass show db) ssh a", `docker login -p "$(cat file)"`, "curl -u dev a.example",
		"docker login --password-stdin r.example", "psql --no-password shop", "restic --password-file secret.txt", "ffmpeg -pass 2 out.mp4",
		"PWD=/home/dev make", "git push -u origin a:b", "postgres://postgres:postgres@localhost/shop", "postgres://app:${PW}@db", "http://[::1]:80/@a",
		"/home/dev/.cache/go-build/3f/" + m.hex(64) + "-d", "dist/assets/index-" + m.token(8) + ".js", "/tmp/tmp." + m.token(10),
		".git/objects/pack/pack-" + m.hex(40) + ".pack", "/nix/store/" + strings.ToLower(m.token(32)) + "-hello-2.12/bin/hello",
		"/home/dev/.claude/projects/shop/" + m.uuid() + ".jsonl", "d" + strings.ToLower(m.token(13)) + ".cloudfront.example",
		"target/debug/deps/libre_types-" + m.hex(16) + ".rlib", "target/debug/deps/hf_hub-" + m.hex(16) + ".d", "asia-southeast1-docker.pkg.example",
		"toolu_01" + m.token(22),
	} {
		if got := Mask(text, nil, f); got != text {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestAPasswordFlagHidesNoCommand(t *testing.T) {
	for _, text := range []string{
		`echo '--password '; terraform destroy; echo ''`, `a --password "abcd$(terraform destroy)"`, "a --password abcd;terraform destroy",
		"a --password \"abcd`terraform destroy`\"", "a --password\nterraform destroy", "PASSWORD= terraform destroy",
	} {
		if got := Mask(text, nil, newFinder()); !strings.Contains(got, "terraform destroy") {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestMaskTakesTimeInProportion(t *testing.T) {
	f := newFinder()
	for _, piece := range []string{`"`, `\"`, `'"`, `" \`, "#", "mysql -p", "re_a1-", "a=b ", "--password "} {
		began := time.Now()
		if Mask(`a -b "`+strings.Repeat(piece, 1<<20/len(piece)), nil, f); time.Since(began) > 10*time.Second {
			t.Errorf("a megabyte of %q took %v", piece, time.Since(began))
		}
	}
}

func BenchmarkMaskShortTexts(b *testing.B) {
	m, f := newMaker(), newFinder()
	x := indexOf(m.token(30), m.token(40))
	for name, text := range map[string]string{
		"path": "/home/dev/shop/node_modules/typescript/lib/typescript.js", "hashed": "/home/dev/.cache/go-build/3f/" + m.hex(64) + "-d",
		"host": "api.pay.example", "command": "git -C /home/dev/shop log --oneline -n 20 -- src/index.ts | head -5",
	} {
		b.Run(name+"/known", func(b *testing.B) {
			for b.Loop() {
				Mask(text, x, nil)
			}
		})
		b.Run(name+"/full", func(b *testing.B) {
			for b.Loop() {
				Mask(text, x, f)
			}
		})
	}
}

func TestHolds(t *testing.T) {
	m, f := newMaker(), newFinder()
	for _, c := range []struct {
		file, content string
		want          bool
	}{
		{"database.yml", "production:\n  password: " + m.token(36), true},
		{"database.yml", "production:\r\n  password: 'Plum (Harbor) 42 Violin'", true},
		{"settings.py", `URL = "postgres://app:` + m.token(20) + `@db/shop"`, true},
		{"settings.py", `DB_PASSWORD = "Plum-Harbor-Violin-Meadow"`, true},
		{"dump.sh", "mysqldump -p" + m.token(14) + " shop", true},
		{"links.txt", "/srv/old-ghp_" + m.token(36) + ".txt", true},
		{"README.md", "Run `mysql -u root -pmypass`.", false},
		{"database.yml", "production:\n  password: <%= ENV['DB_PASSWORD'] %>", false},
		{"login.py", "user, password, hostport = _parse_proxy(proxy)\npat_str = str(pat, 'ISO-8859-1')", false},
		{"logo.png", "\x89PNG\r\n\x1a\n\x00\x00\x00\r" + m.noise(200_000), false},
	} {
		if got := f.Holds(c.file, []byte(c.content)); got != c.want {
			t.Errorf("Holds(%s, %.80q) = %v", c.file, c.content, got)
		}
	}
}
