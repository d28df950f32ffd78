package fingerprint

import (
	"strings"
	"testing"
	"time"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
)

func TestMaskRemovesPasswordsByTheirPlace(t *testing.T) {
	f := secretstest.NewFinder()
	for _, password := range []string{secretstest.NewMaker().Token(36), "Winter24", "tulip"} {
		for _, command := range []string{
			"mysql -u root -p§ app", "sudo /usr/bin/mysqldump -p§ app >dump.sql", "docker exec -i db mariadb -uroot -p§", "7z a -p§ a.7z b",
			`ssh db 'sh -c "mysql -p§ app"'`, "# don't wait\nmysql \\\n  -p§", "mysql \\\r\n  -p§\r\n", `mysql "-p§"`, "x=$(mysql -p§)",
			"sshpass -p § ssh -p 2222 a.example", "sshpass -p§ scp -p a b:", "redis-cli -h a -a § ping", "mongosh -u dev -p '§'",
			"docker login -u dev -p § r.example", "helm registry login r.example -p §", "sqlcmd -U sa -P §", "ldapsearch -x -w §",
			"curl -u dev:§ a.example", "curl -sSu 'dev:§' a.example", "curl -udev:§ a.example", "curl --proxy-user dev:§ a.example",
			"smbclient -U dev%§ //a/b", "deploy --password § --yes", "wget --http-password=§ a.example", "gpg --passphrase § -d a",
			"keytool -storepass § -list", "openssl rsa -passin pass:§", "PGPASSWORD=§ psql", "docker run -e MYSQL_PWD=§ -p 80:80 a",
			"psql postgres://app:§@db/shop", `{"command":"mysql -p§ app"}`,
			`psql "host=db user=app password=§ sslmode=require"`, "curl 'https://a.example/?user=dev&password=§&next=1'",
			"curl -d 'user=dev&db_passwd=§' a.example", `curl -d '{"user":"dev","password": "§"}' a.example`, `curl -d "{\"password\":\"§\"}"`,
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
	if got := detect.JoinArgs([]string{"mysql", "-pa b;c&d", "app"}); got != "mysql -p"+Marker+" app" {
		t.Errorf("a password among arguments: %q", got)
	}
}

func TestMaskRemovesTokensFromNames(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, token := range []string{
		"ghp_" + m.Token(36), "sk_live_" + m.Token(32), "sk-ant-api03-" + m.Token(40) + "-" + m.Token(50), "glpat-" + m.Token(20),
		"AKIA" + m.From(lex.UpperLetters+"234567", 16), "dapi" + m.Hex(32), "SG." + m.Token(22) + "." + m.Token(43),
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
	if got := Mask("/srv/old-ghp_"+m.Token(36)+".tar.gz", nil, f); got != "/srv/old-"+Marker+".tar.gz" {
		t.Errorf("in the middle of a name: %q", got)
	}
}

func TestMaskLeavesOrdinaryTextReadable(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, text := range []string{
		"mkdir -p build/mysql", "cp -pr src dst", "docker run -p 80:80 -u 1000:1000 app", "docker run --name mongo -p 27017:27017 mongo",
		"mysql -u root -p shop", "mysql -P3306 -h db", "mysql -e 'select 1'; cp -pr a b", "docker login r.example && mkdir -p out",
		"find /var/lib/mysql -print", "find . -name mysql -print", "sshpass -f file ssh -p 2222 a.example", "ssh -p 2222 a.example",
		`mysql -p"$DB_PASSWORD" app`, "mysql -p${PW}", "sshpass -p $(pass show db) ssh a", `docker login -p "$(cat file)"`, "curl -u dev a.example",
		"docker login --password-stdin r.example", "psql --no-password shop", "restic --password-file secret.txt", "ffmpeg -pass 2 out.mp4",
		"PWD=/home/dev make", "git push -u origin a:b", "postgres://postgres:postgres@localhost/shop", "postgres://app:${PW}@db", "http://[::1]:80/@a",
		"/home/dev/.cache/go-build/3f/" + m.Hex(64) + "-d", "dist/assets/index-" + m.Token(8) + ".js", "/tmp/tmp." + m.Token(10),
		".git/objects/pack/pack-" + m.Hex(40) + ".pack", "/nix/store/" + strings.ToLower(m.Token(32)) + "-hello-2.12/bin/hello",
		"/home/dev/.claude/projects/shop/" + m.UUID() + ".jsonl", "d" + strings.ToLower(m.Token(13)) + ".cloudfront.example",
		"target/debug/deps/libre_types-" + m.Hex(16) + ".rlib", "target/debug/deps/hf_hub-" + m.Hex(16) + ".d", "asia-southeast1-docker.pkg.example",
		"toolu_01" + m.Token(22),
		`psql "password=$PW"`, `curl -d "password=$(cat file)" a.example`, `jq '{"password": null}'`, "grep -r password= src", "make bypass=cache",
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
		if got := Mask(text, nil, secretstest.NewFinder()); !strings.Contains(got, "terraform destroy") {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestMaskTakesTimeInProportion(t *testing.T) {
	f := secretstest.NewFinder()
	for _, piece := range []string{`"`, `\"`, `'"`, `" \`, "#", "mysql -p", "re_a1-", "a=b ", "--password "} {
		began := time.Now()
		if Mask(`a -b "`+strings.Repeat(piece, 1<<20/len(piece)), nil, f); time.Since(began) > 10*time.Second {
			t.Errorf("a megabyte of %q took %v", piece, time.Since(began))
		}
	}
}

func BenchmarkMaskShortTexts(b *testing.B) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	x := indexOf(m.Token(30), m.Token(40))
	for name, text := range map[string]string{
		"path": "/home/dev/shop/node_modules/typescript/lib/typescript.js", "hashed": "/home/dev/.cache/go-build/3f/" + m.Hex(64) + "-d",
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

func TestMask(t *testing.T) {
	m := secretstest.NewMaker()
	known, fresh := m.Token(30), m.Token(30)
	text := "echo " + secretstest.Base64(known) + " | TOKEN=" + fresh + " send " + fresh + " -H 'Authorization: Basic " + secretstest.Base64("dev:"+m.Token(16)) + "'"
	want := strings.ReplaceAll("echo @ | TOKEN=@ send @ -H 'Authorization: Basic @'", "@", Marker)
	if got := Mask(text, indexOf(known), secretstest.NewFinder()); got != want {
		t.Errorf("got %q", got)
	}
}
