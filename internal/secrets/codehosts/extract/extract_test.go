package extract

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func used(f File) string {
	var names []string
	for _, host := range Hosts(f) {
		if host.Used {
			names = append(names, host.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestHosts(t *testing.T) {
	for _, test := range []struct{ path, text, want string }{
		{"a.ts", "fetch('HTTPS://API.Maps.example:8443/v1') // https://no.example", "api.maps.example"},
		{"a.ts", "/* see\n 'https://no.example' */ glob('src/*'); get(`https://a.example${path}`)", "a.example"},
		{"a.ts", "get(`https://${region}.api.maps.example/`, 'https://' + sub + '.b.example/x')", "*.api.maps.example *.b.example"},
		{"a.ts", "get(`https://api.${zone}.maps.example/`, `https://${host}/v1`, `https://api.${domain}`)", "*.maps.example"},
		{"a.js", "get(`https://${\n own ? own.trim() : \"a.example\"\n}/v1`, 'https://' + (own || 'b.example'), `https://c.example/${'user.name'}`)", "c.example a.example b.example"},
		{"a.tsx", `<a href="https://no.example"><svg xmlns="http://www.w3.org/2000/svg"/>`, ""},
		{"a.js", `throw new Error("Read https://no.example/help"); exec("curl -s https://a.example")`, "a.example"},
		{"a.js", `nodemailer({host: process.env.SMTP_HOST || "smtp.mail.example"}); const host = config.app`, "smtp.mail.example"},
		{"a.js", `get("http://localhost:3000", "http://127.0.0.1", "http://db:5432", "https://www.example.com", "http://10.0.0.7/")`, "10.0.0.7"},
		{"a.py", "\"\"\"Calls\n'https://no.example'.\"\"\"\nget(f'https://{r}.a.example', 'https://b.example/#x')\n# 'https://no.example'", "*.a.example b.example"},
		{"a.py", "HTTPSConnection('a.example')\nos.getenv('DB_HOST', 'db.corp.internal')\nopen('setup.py')", "a.example db.corp.internal"},
		{"a.py", "connect('postgresql+asyncpg://app:pw@db.corp.example/app')", "db.corp.example"},
		{"a.go", "net.Dial(\"tcp\", \"a.example:443\")\nID string `xml:\"http://no.example/ns id\"`\nSprintf(\"https://%s.b.example\")", "*.b.example a.example"},
		{"a.py", `app.config["DOCS_URL"] = "https://a.example"; link = "https://b.example"; API = "c.example"; server = "app.py"`, "a.example b.example c.example"},
		{"a.rb", `smtp_settings = {address: "smtp.mail.example"}; get("https://#{shop}.a.example")`, "*.a.example smtp.mail.example"},
		{"config/db.yml", "# host: no.example\nhost: db.corp.example\nurl: https://a.example # https://no.example\n", "a.example db.corp.example"},
		{"package.json", `{"$schema": "https://no.example", "homepage": "https://no.example", "proxy": "https://a.example"}`, "a.example"},
		{".env.example", "MAPS_URL=https://a.example\nSMTP_HOST=b.example\n", "a.example b.example"},
		{"app.properties", "db.url=jdbc:postgresql://db.corp.example/app", "db.corp.example"},
		{"Makefile", "ping:\n\tcurl https://a.example\n\techo see https://no.example", "a.example"},
		{"bin/deploy", "#!/bin/sh\ncurl https://a.example", "a.example"},
		{"LICENSE", "https://no.example", ""},
		{"README.md", "curl https://no.example", ""},
		{"a.test.js", "get('https://no.example')", ""},
		{"pnpm-lock.yaml", "tarball: https://no.example/a.tgz", ""},
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(test.text)
		for variant, text := range map[string]string{
			"plain": test.text, "CRLF": strings.ReplaceAll(test.text, "\n", "\r\n"), "BOM": "\ufeff" + test.text, "UTF-16": utf16,
		} {
			if got := used(File{Path: test.path, Data: []byte(text)}); got != test.want {
				t.Errorf("%s, %s: %s\n got %q, want %q", test.path, variant, test.text, got, test.want)
			}
		}
	}
}

func TestAListOfLinksCountsOnlyIfChosen(t *testing.T) {
	var data []byte
	for i := range maxUsed + 1 {
		data = fmt.Appendf(data, "'https://h%d.example',\n", i)
	}
	if got := used(File{Path: "a.js", Data: data}); got != "" {
		t.Errorf("got %q", got)
	}
	if got := strings.Fields(used(File{Path: "tests/a.js", Form: Chosen, Data: data})); len(got) != maxUsed+1 {
		t.Errorf("got %q", got)
	}
}

func TestHostileTextIsReadInTime(t *testing.T) {
	for _, piece := range []string{"://", "a.", "://${", "/*", `host="a.io" `, "x\x9c"} {
		began := time.Now()
		for _, form := range []Form{InProject, LooseObject, Pack} {
			Hosts(File{Path: "a.js", Form: form, Data: []byte(strings.Repeat(piece, 1<<18/len(piece)))})
		}
		if took := time.Since(began); took > 10*time.Second {
			t.Errorf("%q took %v", piece, took)
		}
	}
}
