package detect_test

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
	"vigil/policy"
)

// sourceCases are files as people write them. <A> and <B> stand for secrets, and
// homes is what <A> is tied to.
var sourceCases = []struct {
	name, path, text, secrets, homes, hosts string
}{
	{"dotenv", ".env", "PORT=3000\nDB_PASSWORD=postgres\nSERVICE_TOKEN=<A>\nAPI_URL=https://api.pay.example/v1\nDB_HOST=db.example\n# see https://docs.example\n",
		"<A>", "", "api.pay.example db.example"},
	{"messy dotenv", ".env.local", "\ufeffexport deploy_token = \"<A>\" # staging\r\nnot a pair\r\n\r\n  Api_Key='<B>'\r\n", "<A> <B>", "", ""},
	{"unclosed quote", ".env", "NAME=\"shop\nTOKEN=<A>\nOTHER=\"x\"\nSECRET=\"<B>", "<A> <B>", "", ""},
	{"comments", ".env", "TOKEN=<A> # new\n#TOKEN=<B>\n", "<A> <B>", "", ""},
	{"odd name", ".env", "BANANA=<A>\nCLIENT_ID=<B>\nNEXT_PUBLIC_MAPS_KEY=<B>\nGIT_SHA=<HEX>\nTENANT=<UUID>\n", "<A>", "", ""},
	{"settings", ".env", "MODEL=meta-llama/Llama-3.3-70B-Instruct\nPOOL=us-east-1_aB3dE9fGh\nPASSWORD_POLICY=min8-upper1\nTOKEN_EXPIRES_IN=86400000\n" +
		"SSH_KEY=id_ed25519_shop2\nWALLET=0x<HEX>\nGOOGLE_CLIENT=4091-<B>.apps.googleusercontent.com\nBROKERS=a.example:9092,b.example:9092\n", "", "", "a.example b.example"},
	{"uuid as token", ".env", "API_TOKEN=<UUID>\n", "<UUID>", "", ""},
	{"hex secret", ".env", "SESSION_SECRET=<HEX>\n", "<HEX>", "", ""},
	{"chosen password", ".env", "DB_PASSWORD=MyDogRex2019!\nSMTP_PASS=\"orange tiger piano river\"\n", "MyDogRex2019! orange~tiger~piano~river", "", ""},
	{"default in a variable", ".envrc", "use nix\nexport TOKEN=${TOKEN:-<A>}\nexport OTHER_TOKEN=$(pass show shop/2f8e1c)\n", "<A>", "", ""},
	{"url", ".env", "DATABASE_URL=postgres://shop:<A>@db.example:5432,db2.example/shop\nREDIS_URL=redis://:redis@localhost\n",
		"<A>", "db.example db2.example", "db.example db2.example localhost"},
	{"query", ".env", "JDBC=jdbc:mysql://db.example/shop?user=shop&password=<A>&ssl=true\n", "<A>", "db.example", "db.example"},
	{"connection string", ".env", `DB="Server=tcp:db.example,1433;User Id=shop;Password=<A>;"`, "<A>", "db.example", "db.example"},
	{"go dsn", ".env", "DSN=shop:<A>@tcp(db.example:3306)/shop\n", "<A>", "db.example", "db.example"},
	{"webhook", ".env", "ALERT_WEBHOOK=https://chat.example/services/T01/B02/<A>\n", "<A>", "chat.example", "chat.example"},
	{"json in dotenv", ".env", "ACCOUNT='{\n  \"client_id\": \"<B>\",\n  \"client_secret\": \"<A>\"\n}'\n", "<A>", "", ""},
	{"bucket", ".env", "S3_BUCKET=shop\nAWS_REGION=eu-west-1\n", "", "", "shop.s3.*.amazonaws.com shop.s3.amazonaws.com shop.s3.dualstack.*.amazonaws.com"},
	{"fish", "config.fish", "set -gx SHOP_TOKEN <A>\nset -x THEME <B>\n", "<A>", "", ""},
	{"npmrc", ".npmrc", "@shop:registry=https://other.example/\n//packages.corp.example:8443/js/:_authToken=<A>\n//other.example/:_authToken=${TOKEN}\n",
		"<A>", "packages.corp.example", "other.example packages.corp.example"},
	{"npmrc login", ".npmrc", "//packages.corp.example/:_auth=<LOGIN>\n", "<A>", "packages.corp.example", "packages.corp.example"},
	{"pypirc", ".pypirc", "[corp]\nusername: __token__\npassword: <A>\nrepository: https://packages.corp.example/\n[other]\npassword = <B>\n",
		"<A> <B>", "packages.corp.example", "packages.corp.example"},
	{"terraformrc", ".terraformrc", "credentials \"tf.corp.example\" {\n  token = \"<A>\"\n}\n", "<A>", "tf.corp.example", "tf.corp.example"},
	{"tfvars", "prod.tfvars", "region = \"eu-west-1\"\ndb = {\n  password = \"<A>\",\n}\nother_password = var.db_password\n", "<A>", "", ""},
	{"tfstate", "terraform.tfstate", `{"lineage":"<UUID>","outputs":{"db":{"value":"<A>","sensitive":true}},
		"resources":[{"instances":[{"attributes":{"id":"<HEX>","result":"<B>","special":false}}]}]}`, "<A> <B>", "", ""},
	{"docker", ".docker/config.json", `{"auths":{"https://images.corp.example/v1/":{"auth":"<LOGIN>"},"other.example":{}},"credsStore":"desktop"}`,
		"<A>", "images.corp.example", "images.corp.example"},
	{"broken json", "secrets.json", "{\n // ours\n \"apiKey\": \"<A>\",\n}", "<A>", "", ""},
	{"broken json on one line", "config.json", `{"auths":{"a.example":{"auth":"<LOGIN>"},},"token":"<B>"}`, "<A> <B>", "a.example", "a.example"},
	{"gh", "gh/hosts.yml", "forge.example:\n  users:\n    dev:\n      oauth_token: <A>\n  oauth_token: <A>\n  user: dev\n", "<A>", "forge.example", "forge.example"},
	{"kubeconfig", ".kube/config", `apiVersion: v1
clusters:
- {name: prod, cluster: {server: "https://prod.example:6443"}}
- {name: lab, cluster: {server: "https://192.0.2.1"}}
contexts:
- {name: p, context: {cluster: prod, user: me}}
- {name: l, context: {cluster: lab, user: you}}
users:
- {name: me, user: {token: <A>}}
- {name: you, user: {token: <B>}}
`, "<A> <B>", "prod.example", "192.0.2.1 prod.example"},
	{"kubernetes secret", "s.yaml", "kind: ConfigMap\ndata: {build: <B>}\n---\nkind: Secret\ndata: {thing: <A64>, password: cG9zdGdyZXM=}\n", "<A>", "", ""},
	{"compose", "compose.yml", "services:\n  app:\n    environment:\n      - API_TOKEN=<A>\n      - {name: DB_PASSWORD, value: <B>}\n", "<A> <B>", "", ""},
	{"broken yaml", "secrets.yml", "a: [\n\tpassword: <A>\n", "<A>", "", ""},
	{"toml", "credentials.toml", "[registries.corp]\nserver = \"https://packages.corp.example\"\ntoken = \"Bearer <A>\"\n", "<A>", "packages.corp.example", "packages.corp.example"},
	{"netrc", ".netrc", "# mine\nmachine Tools.example\n  login dev\n  password <A>\nmacdef init\npassword <HEX>\n\ndefault login x password \"<B>\"\n",
		"<A> <B>", "tools.example", "tools.example"},
	{"pgpass", ".pgpass", "db.example:5432:*:shop:<A>\n*:*:*:postgres:postgres\n", "<A>", "db.example", "db.example"},
	{"git credentials", ".git-credentials", "https://dev:<A>@forge.example\nhttps://<B>@other.example\n", "<A> <B>", "forge.example", "forge.example other.example"},
	{"assigned default", ".envrc", ": \"${TOKEN:=<A>}\"\n: ${OTHER_TOKEN=<B>}\n: ${THIRD_TOKEN:?must be set since v2}\n", "<A> <B>", "", ""},
	{"doubtful names", ".env", "API_KEY_BACKEND=<A>\nSYNC_KEY=<HEX>\nAPI_KEY_ID=<B>\nCAPTCHA_SITE_KEY=<B>\nAUTH_BACKEND=ldap3-over-tls\n", "<A> <HEX>", "", ""},
	{"weak but remote", ".env", "A=postgres://app:Summer2024!@db.example/app\nB=postgres://app:Winter2024!@localhost/app\nC=postgres://app:Spring2024!@db/app\n" +
		"D=postgres://app:shopfront@db.example/app\nE=postgres://app:password123@db.example/app\n", "Summer2024!", "", "db db.example localhost"},
	{"nested", "a.yml", "db_password:\n  production: <A>\n  id: <B>\nbuild:\n  production: <B>\n", "<A>", "", ""},
	{"php", "wp-config.php", "<?php\ndefine( 'DB_PASSWORD', '<A>' );\ndefine('AUTH_KEY', 'put your unique phrase here');\n", "<A>", "", ""},
	{"maven", "settings.xml", "<settings><servers><server><id>corp</id><password><A></password></server><server><id>b</id><password><B></password></server></servers>\n" +
		"<mirrors><mirror><id>corp</id><url>https://packages.corp.example/m2</url></mirror><mirror><id>c</id><url>https://other.example</url></mirror></mirrors></settings>",
		"<A> <B>", "packages.corp.example", "other.example packages.corp.example"},
	{"broken xml", "settings.xml", "<settings><server><password><A></password>\n<!-- <password><B></password>", "<A> <B>", "", ""},
	{"nuget", "NuGet.Config", `<configuration><packageSources><add key="Our feed" value="https://packages.corp.example/v3"/></packageSources><packageSourceCredentials>
		<Our_x0020_feed><add key="ClearTextPassword" value="<A>"/></Our_x0020_feed></packageSourceCredentials></configuration>`, "<A>", "packages.corp.example", "packages.corp.example"},
	{"bundler", ".bundle/config", "---\nBUNDLE_GEMS__MY___CORP__EXAMPLE: \"dev:<A>\"\nBUNDLE_BUILD__PG: \"--with-pg-config=/opt/pg16\"\n", "<A>", "gems.my-corp.example", "gems.my-corp.example"},
	{"bare token", ".vault-token", "<A>\n", "<A>", "", ""},
}

// savings are the ways in which editors save a text.
var savings = []struct {
	how  string
	save func(string) string
}{
	{"as written", func(s string) string { return s }},
	{"on Windows", func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }},
	{"as UTF-16", func(s string) string {
		return "\xff\xfe" + secretstest.EachByte("%c\x00")(strings.TrimPrefix(s, "\ufeff"))
	}},
}

func TestSources(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	a := m.Token(32)
	fill := strings.NewReplacer("<A>", a, "<B>", m.Token(32), "<HEX>", m.Hex(40), "<UUID>", m.UUID(), "<LOGIN>", secretstest.Base64("dev:"+a), "<A64>", secretstest.Base64(a)).Replace
	for _, c := range sourceCases {
		want := strings.Fields(fill(c.secrets))
		for i := range want {
			want[i] = strings.ReplaceAll(want[i], "~", " ")
		}
		for _, saving := range savings {
			how, save := saving.how, saving.save
			got := f.Source("/home/dev/"+c.path, []byte(save(fill(c.text))))
			if !slices.Equal(values(got.Secrets), slices.Compact(slices.Sorted(slices.Values(want)))) || strings.Join(got.Hosts, " ") != c.hosts {
				t.Errorf("%s, %s: got %v, want %q and hosts %q", c.name, how, got, want, c.hosts)
				break
			}
			if i := slices.IndexFunc(got.Secrets, func(s detect.Found) bool { return s.Value == a }); i >= 0 && strings.Join(got.Secrets[i].Homes, " ") != c.homes {
				t.Errorf("%s, %s: homes are %v, want %q", c.name, how, got.Secrets[i].Homes, c.homes)
				break
			}
		}
	}
}

func TestWeakValuesAndPlaceholdersAreNoSecrets(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, value := range []string{
		"", "postgres", "root", "x7Kp2", "password123", "P@ssw0rd!", "Passw0rd", "Summer2024!", "shop2024", "myapp123", "12345678", "1234567890123456", "qwerty123", "1qaz2wsx",
		"minioadmin", "sunshine", "elephant", "shop_db_pw", "replace-me", "your-key-here", "YOUR_API_KEY", "changeme", "<your token>", "<TOKEN_GOES_HERE>",
		"${DB_PASSWORD}", "$DB_PASSWORD", "{{ vault_db_pw }}", "${{ secrets.TOKEN }}", "%TOKEN_1X%", "xxxxxxxxxxxxxxxx", "sk_live_" + strings.Repeat("X", 24),
		"sk-ant-api03-...", "sk-...", "********", "dev-secret-key-change-in-production", "super-secret-jwt-token-with-at-least-32-characters-long",
		"abc123def456ghi789", "a1b2c3d4e5f6g7h8", "0123456789abcdef0123456789abcdef", "ghp_" + lex.LowerLetters + "0123456789", "00000000-0000-0000-0000-000000000000",
		"AKIA" + m.From(lex.UpperLetters, 9) + "EXAMPLE", "/run/secrets/db_password", "./keys/" + m.Hex(12) + ".json", "op://vault/item/" + m.Hex(8),
		"ENC[AES256_GCM,data:" + m.Token(30) + "]", "$2b$12$" + m.Token(53), "pk_live_" + m.Token(24), "true", lex.Marker, "get this from the team lead",
		m.JWT(`{"role":"anon"}`), "django-insecure-" + m.Token(40), "test_token_12345", "s3cr3t-k3y", "mysecretpassword", "sk-your-openai-key", "notasecret",
	} {
		text := "DB_PASSWORD=" + value + "\nAPI_KEY=\"" + value + "\"\nJWT_SECRET=" + value + "\nOTHER=" + value + "\n"
		if got := slices.Concat(f.Source(".env.example", []byte(text)).Secrets, f.Output(text), f.Environ([]string{"API_TOKEN=" + value}).Secrets); got != nil {
			t.Errorf("%q counts as a secret: %v", value, got)
		}
	}
}

// A real secret that reads as weak by chance would go unguarded.
func TestGeneratedValuesAreSecrets(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	const draws = 2000
	for _, kind := range []struct {
		name, alphabet string
		size, misses   int
	}{
		{"base62", secretstest.Base62, 36, 0}, {"base62", secretstest.Base62, 20, 2}, {"base62", secretstest.Base62, 12, 20}, {"base62", secretstest.Base62, 8, 80},
		{"base64", secretstest.Base62 + "+/", 40, 0}, {"base64url", secretstest.Base62 + "-_", 43, 0}, {"hex", secretstest.HexChars, 32, 0}, {"hex", secretstest.HexChars, 16, 20},
		{"base36", lex.LowerLetters + lex.Digits, 32, 1}, {"base32", lex.UpperLetters + "234567", 32, 1}, {"letters", lex.LowerLetters, 16, 20},
		{"symbols", secretstest.Base62 + "!@#$%^&*()-_=+", 20, 10},
	} {
		var missed []string
		for range draws {
			value := m.From(kind.alphabet, kind.size)
			found := values(f.Source(".env", []byte("DB_PASSWORD='"+value+"'")).Secrets)
			if len(found) != 1 || indexOf(found[0]).Find(value) == nil {
				missed = append(missed, value)
			}
		}
		t.Logf("%s, %d characters: %d of %d missed", kind.name, kind.size, len(missed), draws)
		if len(missed) > kind.misses {
			t.Errorf("%s, %d characters: missed %d, such as %q", kind.name, kind.size, len(missed), missed[:min(len(missed), 12)])
		}
	}
}

func TestPasswordInURL(t *testing.T) {
	m := secretstest.NewMaker()
	password := m.Token(6) + "#/" + m.Token(6) + "?"
	for _, spelled := range []string{password, url.QueryEscape(password)} {
		got := secretstest.NewFinder().Source(".env", []byte("DB=postgres://shop:"+spelled+"@[2001:db8::1]:5432/shop"))
		if !slices.Equal(values(got.Secrets), []string{password}) || !slices.Equal(got.Hosts, []string{"2001:db8::1"}) {
			t.Errorf("%q: %v", spelled, got)
		}
	}
}

func TestPrivateKeys(t *testing.T) {
	f := secretstest.NewFinder()
	for kind, key := range secretstest.NewKeys() {
		escaped := string(secretstest.Must(json.Marshal(key.PEM)))
		for form, text := range map[string]string{
			"file":       key.PEM,
			"one line":   strings.ReplaceAll(key.PEM, "\n", " "),
			"no breaks":  strings.ReplaceAll(key.PEM, "\n", ""),
			"json":       `{"type":"service_account","private_key":` + escaped + `}`,
			"json twice": string(secretstest.Must(json.Marshal(escaped))),
			"dotenv":     "A=1\nSIGNING_KEY=\"" + key.PEM + "\"\nB=2\n",
			"escaped":    "SIGNING_KEY=" + escaped,
			"read tool":  secretstest.Numbered(key.PEM, "%6d→%s\n"),
			"cat -n":     secretstest.Numbered(key.PEM, "%6d\t%s\n"),
			"grep -n":    secretstest.Numbered(key.PEM, "%d:%s\n"),
			"bundle":     key.Public + key.PEM + key.Public,
		} {
			for how, got := range map[string][]detect.Found{"Source": f.Source(".env", []byte(text)).Secrets, "Output": f.Output(text), "Issued": f.Issued(text)} {
				if !slices.Equal(values(got), []string{key.Body}) {
					t.Errorf("%s, %s: %s gave %q from %q", kind, form, how, values(got), text)
				}
			}
		}
		config := "apiVersion: v1\nusers:\n- user:\n    client-certificate-data: " + secretstest.Base64(key.Public) + "\n    client-key-data: " + secretstest.Base64(key.PEM)
		if got := f.Source("config", []byte(config)).Secrets; !slices.Equal(values(got), []string{key.Body}) {
			t.Errorf("%s in a kubeconfig: %q", kind, values(got))
		}
		header, _, _ := strings.Cut(key.PEM, "\n")
		for _, text := range []string{key.Public, header, header + "\n...\n" + strings.Replace(header, "BEGIN", "END", 1), `if s == "` + header + `" {` + "\n" + key.Public} {
			if got := append(f.Source(".env", []byte(text)).Secrets, f.Output(text)...); got != nil {
				t.Errorf("%s: %q in %q", kind, values(got), text)
			}
		}
	}
}

func TestALineOfAKeyIsNoName(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	lines := strings.Split(secretstest.NewKeys()["pkcs8 rsa"].PEM, "\n")
	for _, name := range []string{"/TikPSK2ih", "/aToken", "+Secret"} {
		lines[2], lines[3] = m.Token(64-len(name))+name, m.Token(64)
		body := strings.Join(lines[1:len(lines)-2], "")
		text := []byte(strings.Join(lines, " "))
		for how, got := range map[string][]detect.Found{"Source": f.Source(".env", text).Secrets, "File": f.File("notes", text)} {
			if !slices.Equal(values(got), []string{body}) {
				t.Errorf("%s after %s: %q", how, name, values(got))
			}
		}
	}
}

func TestEnviron(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	ordinary := []string{
		"PATH=/nix/store/" + m.From(lex.LowerLetters+lex.Digits, 32) + "-go/bin:/usr/bin", "PWD=/home/dev/" + m.Hex(12), "OLDPWD=/tmp/" + m.Token(10),
		"SSH_AUTH_SOCK=/tmp/ssh-" + m.Token(12) + "/agent.1", "DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus,guid=" + m.Hex(32),
		"XAUTHORITY=/run/user/1000/xauth_" + m.Token(6), "XDG_ACTIVATION_TOKEN=" + m.UUID(), "INVOCATION_ID=" + m.Hex(32), "TERM_SESSION_ID=" + m.UUID(),
		"STARSHIP_SESSION_KEY=" + m.Token(16), "ATUIN_SESSION=" + m.Hex(32), "GPG_KEY=" + strings.ToUpper(m.Hex(40)), "PYTHON_SHA256=" + m.Hex(64),
		"VSCODE_GIT_IPC_AUTH_TOKEN=" + m.Token(32), "DIRENV_DIFF=" + m.Token(200), "GITHUB_SHA=" + m.Hex(40), "CI_PIPELINE_ID=1234567890123",
		"CLAUDE_CODE_SESSION_ID=" + m.UUID(), "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_MODEL=claude-sonnet-4-5-20250929", "MAX_THINKING_TOKENS=31999",
		"https_proxy=http://box:" + m.Hex(32) + "@localhost:3128", "GIT_ASKPASS=/usr/share/code/askpass.sh", "PASSWORD_STORE_DIR=/home/dev/.pass",
		"GIT_CONFIG_KEY_0=credential.interactive", "GIT_AUTHOR_NAME=Dev", "EMPTY=", "no equals sign",
	}
	if got := f.Environ(ordinary).Secrets; got != nil {
		t.Errorf("ordinary variables gave %v", got)
	}
	shared := m.Token(30)
	got := f.Environ(append(ordinary, "DEPLOY_TOKEN="+shared, "DEPLOY_URL=https://deploy.example/", "ALIAS_TOKEN="+shared, "X=ghp_"+m.Token(36),
		"PGPASSWORD="+m.Token(14), "PGHOST=db.example", "QUEUE=amqp://u:"+m.Token(20)+"@mq.example"))
	var lines []string
	for _, s := range got.Secrets {
		lines = append(lines, s.Name+" "+strings.Join(s.Homes[:min(len(s.Homes), 1)], ""))
	}
	want := []string{"DEPLOY_TOKEN deploy.example", "ALIAS_TOKEN ", "X api.github.com", "PGPASSWORD db.example", "QUEUE mq.example"}
	if !slices.Equal(lines, want) {
		t.Errorf("got %q, want %q", lines, want)
	}
}

func TestIssuersGiveHomes(t *testing.T) {
	m := secretstest.NewMaker()
	f := secretstest.Must(detect.NewFinder(detect.Tables{Issuers: []detect.Issuer{{Name: "Corp", Prefixes: []string{"corp_"}, Homes: []string{"*.API.corp.example"}}}}))
	for _, c := range []struct{ path, text, homes, strangers string }{
		{".env", "X=ghp_" + m.Token(36), "api.github.com", "gitlab.com dev.github.io"},
		{".env", "OPENAI_API_KEY=sk-ant-api03-" + m.Token(40), "api.anthropic.com", "api.openai.com"},
		{".env", "openaiApiKey=" + m.Token(40), "api.openai.com", "openai.com.thief.example"},
		{".env", "AZURE_OPENAI_API_KEY=" + m.Hex(32), "", "api.openai.com"},
		{".env", "CLERK_SECRET_KEY=sk_live_" + m.Token(40), "api.clerk.com", "api.stripe.com"},
		{".env", "HIGH_TOKEN=" + m.Token(40), "", "api.github.com"},
		{".env", "X=corp_" + m.Token(30), "eu.api.corp.example", "corp.example"},
		{".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"sk-ant-oat01-` + m.Token(90) + `","expiresAt":1}}`, "api.anthropic.com", ""},
		{".config/gcloud/application_default_credentials.json", `{"refresh_token":"` + m.Token(90) + `"}`, "oauth2.googleapis.com", "loot.storage.googleapis.com"},
		{".aws/credentials", "[default]\nsecret = " + m.Token(40), "sts.amazonaws.com sqs.eu-west-1.amazonaws.com s3.us-east-1.amazonaws.com",
			"loot.s3.amazonaws.com sts.s3.amazonaws.com sqs.s3-us-west-2.amazonaws.com a.execute-api.us-east-1.amazonaws.com a.elb.us-east-1.amazonaws.com"},
	} {
		found := f.Source("/home/dev/"+c.path, []byte(c.text)).Secrets
		if len(found) != 1 {
			t.Errorf("%q gave %v", c.text, found)
			continue
		}
		for _, host := range strings.Fields(c.homes + " " + c.strangers) {
			if got := (policy.Destination{Host: host}).Among(found[0].Homes); got != slices.Contains(strings.Fields(c.homes), host) {
				t.Errorf("%q at home at %s: %v", c.text, host, got)
			}
		}
	}
}

func TestPublic(t *testing.T) {
	f := secretstest.Must(detect.NewFinder(detect.Tables{Public: []string{"forge.example"}}))
	for host, want := range map[string]bool{
		"github.com": true, "API.GitHub.com.": true, "hooks.slack.com": true, "s3.eu-west-1.amazonaws.com": true, "forge.example": true,
		"notgithub.com": false, "github.com.corp.example": false, "api.stripe.com": false, "com": false, "": false,
	} {
		if f.Public(host) != want {
			t.Errorf("Public(%q) = %v", host, !want)
		}
	}
}

func TestTablesAreValidated(t *testing.T) {
	if err := detect.BuiltinTables().Validate(); err != nil {
		t.Error(err)
	}
	home := func(host string) detect.Tables {
		return detect.Tables{Issuers: []detect.Issuer{{Name: "Corp", Keys: []string{"CORP"}, Homes: []string{host}}}}
	}
	f := secretstest.Must(detect.NewFinder(detect.Tables{Public: []string{"forge.example"}}))
	for quoted, tables := range map[string]detect.Tables{
		`"*.github.io"`: home("*.github.io"), `"*.com"`: home("*.com"), `"*"`: home("*"), `"https://a.example"`: home("https://a.example"),
		`"Corp"`: {Issuers: []detect.Issuer{{Name: "Corp"}}}, `"s"`: {Issuers: []detect.Issuer{{Name: "Corp", Prefixes: []string{"s"}}}},
		`"a b"`: {Public: []string{"a b"}}, `"["`: {Quiet: []string{"["}},
	} {
		if err := f.SetTables(tables); err == nil || !strings.Contains(err.Error(), quoted) || !f.Public("forge.example") {
			t.Errorf("%s: error = %v", quoted, err)
		}
	}
}
