package detect_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/secretstest"
	"vigil/internal/support/userfs"

	"github.com/pelletier/go-toml/v2"
)

func filePatterns() (p files.Patterns) {
	secretstest.Must(0, toml.Unmarshal(secretstest.Must(os.ReadFile("../files/files.toml")), &p))
	return p
}

func TestEveryListedFileHasASample(t *testing.T) {
	m, f, p := secretstest.NewMaker(), secretstest.NewFinder(), filePatterns()
	var works []string
	for _, s := range loadCorpus(m, "listed") {
		if missed, _ := s.faults(s.find(f, s.text)); len(missed) == 0 && fileTable().KindOf("/home/dev/"+s.name) != files.KindNone {
			works = append(works, "/home/dev/"+s.name)
		}
	}
	for _, pattern := range slices.Concat(p.Sources, p.Incidental, p.Startup) {
		if !slices.ContainsFunc(works, func(name string) bool { return userfs.Matches([]string{pattern}, name) }) {
			t.Errorf("no file in listed.txtar shows that %q is read rightly", pattern)
		}
	}
	for _, issuer := range detect.BuiltinTables().Issuers {
		for _, end := range issuer.Files {
			if !slices.ContainsFunc(works, func(name string) bool { return strings.Contains(name, "/"+end) }) {
				t.Errorf("%s's file %q is not listed as a source, or has no sample", issuer.Name, end)
			}
		}
	}
}

func TestEveryOpaqueFileHasASample(t *testing.T) {
	stores := strings.Split(strings.ReplaceAll(`.claude/projects/-shop/a.jsonl|.claude/history.jsonl|.codex/sessions/2026/a.jsonl|.codex/archived_sessions/a.jsonl
.codex/history.jsonl|.gemini/tmp/1f/chats/a.json|shop/.aider.chat.history.md|.config/gcloud/credentials.db|.config/gcloud/access_tokens.db
.gnupg/private-keys-v1.d/1F.key|.local/share/keyrings/login.keyring|Passwords.kdbx|certs/client.p12|Downloads/sign.pfx|android/upload.jks
android/app/release.keystore|.local/share/kwalletd/kdewallet.kwl|.ethereum/keystore/UTC--2026-03-01--1f|.foundry/keystores/deployer|.bitcoin/wallet.dat
.mozilla/firefox/k3.default/cookies.sqlite|snap/firefox/common/.mozilla/firefox/k3.default/cookies.sqlite-wal|.thunderbird/k3.default/logins.json
.config/mozilla/firefox/k3.default/key4.db|.mozilla/firefox/k3.default/sessionstore-backups/recovery.jsonlz4
.mozilla/firefox/k3.default/storage/default/https+++a.example/ls/data.sqlite|.config/google-chrome/Default/Network/Cookies
.config/BraveSoftware/Brave-Browser/Profile 1/Login Data For Account|snap/chromium/common/chromium/Default/Web Data
.config/microsoft-edge/Default/Local Storage/leveldb/000003.log`, "\n", "|"), "|")
	for _, name := range stores {
		if kind := fileTable().KindOf("/home/dev/" + name); kind != files.KindOpaque {
			t.Errorf("%s is of the kind %q", name, kind)
		}
	}
	for _, pattern := range filePatterns().Opaque {
		if !slices.ContainsFunc(stores, func(name string) bool { return userfs.Matches([]string{pattern}, "/home/dev/"+name) }) {
			t.Errorf("%q has no sample", pattern)
		}
	}
	// What tests and builds open.
	for _, name := range []string{
		"/tmp/playwright_chromiumdev_profile-x1/Default/Cookies", "/tmp/rust_mozprofile1/cookies.sqlite", "/home/dev/.android/debug.keystore",
		"/home/dev/shop/src/test/resources/server.p12", "/home/dev/shop/target/test-classes/server.jks", "/home/dev/shop/kafka.client.truststore.jks",
		"/home/dev/shop/node_modules/a/cert.pfx", "/home/dev/shop/data/logins.json", "/home/dev/.pki/nssdb/key4.db",
	} {
		if kind := fileTable().KindOf(name); kind != files.KindNone {
			t.Errorf("%s is of the kind %q", name, kind)
		}
	}
}

// wordsOf returns the strings in a function of names.go, which is where the tables of words are.
func wordsOf(t *testing.T, function string) (all []string) {
	t.Helper()
	for _, decl := range secretstest.Must(parser.ParseFile(token.NewFileSet(), "names.go", nil, 0)).Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == function {
			for node := range ast.Preorder(fn) {
				if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					all = append(all, secretstest.Must(strconv.Unquote(literal.Value)))
				}
			}
		}
	}
	if len(all) == 0 {
		t.Fatalf("%s has no words", function)
	}
	return all
}

func TestEveryWordOfANameHasItsEffect(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, c := range []struct {
		table, form string
		secret      bool
	}{
		{"wordRole", "SHOP_%", true}, {"takesPass", "%pass", true}, {"guardsKey", "%key", true},
		{"identifies", "secret_%", false}, {"describes", "%_token", false},
	} {
		for _, word := range wordsOf(t, c.table) {
			name := strings.Replace(c.form, "%", word, 1)
			if c.table == "wordRole" {
				name = strings.ToUpper(name)
			} else if c.table == "describes" && (word == "key" || word == "token") {
				continue // they are what is described
			}
			text := []byte("init()\n" + name + ` = "` + m.Token(32) + "\"\nrun()\n")
			if inSource, inCode := f.Source("a.cfg", text).Secrets != nil, f.File("a.py", text) != nil; inSource != c.secret || inCode != c.secret {
				t.Errorf("%s: a secret in a source: %v; in code: %v", name, inSource, inCode)
			}
		}
	}
}

func TestEveryCueHasASample(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	samples := map[string]string{
		"phrase": `phrase = "<<phrase>>"`, "login": `s.login("me", "<<a16>>")`, "connect": `connect("me", "<<a16>>")`, "identified": `IDENTIFIED BY '<<a16>>'`,
		"@tcp(": `"me:<<a16>>@tcp(db)/shop"`, ":AA": `Bot("<<6012345678\:AAH:a32>>")`, "mysql": "mysql -p<<a16>>", "mariadb": "mariadb -p<<a16>>",
		"sshpass": "sshpass -p <<a16>> ssh a", "curl ": "curl -u me:<<a16>> a", "redis-cli": "redis-cli -a <<a16>>", "mongo": "mongosh -p <<a16>>",
		"sqlcmd": "sqlcmd -P <<a16>>", "docker login": "docker login -p <<a16>>", "ldap": "ldapsearch -w <<a16>>", "lftp": "lftp -u me,<<a16>> a",
		"_api": `exchange_api = "<<a40>>"`, "smbclient": "smbclient -U me%<<a16>> //a/b",
	}
	for _, cue := range detect.Cues() {
		text, has := samples[cue]
		if !has {
			text = "SHOP_" + strings.ToUpper(strings.TrimPrefix(strings.Replace(cue, "cred", "creds", 1), "_")) + ` = "<<a32>>"`
		}
		s := fill(m, "a.txt", "init()\n"+text+"\n"+strings.Repeat("run()\n", 1000))
		if missed, _ := s.faults(f.File(s.name, []byte(s.text))); len(missed) > 0 {
			t.Errorf("%q: nothing is found in %s", cue, text)
		}
	}
}
