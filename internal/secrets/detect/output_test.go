package detect_test

import (
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
)

func TestOutput(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	keyID := "AKIA" + m.From(lex.UpperLetters+"234567", 16)
	for _, c := range []struct {
		text, secret string
		issued       bool
	}{
		{"DEPLOY_API_TOKEN=@\nexit 3", m.Token(36), false},
		{"    12→export db_password='@'", m.Token(14), false},
		{`{"user":"dev","accessToken":"@"}`, m.Token(30), false},
		{`{\"a\":1,\n\"client_secret\": \"@\"}`, m.Hex(40), false},
		{"api_key: @ # gitleaks:allow", m.Token(24), false},
		{"API_TOKEN=@", m.UUID(), false},
		{"MAPS_KEY=@", m.Token(30), false},
		{"> Authorization: Bearer @\r\n", m.Hex(64), false},
		{`<add key="SmtpPassword" value="@" />`, m.Token(24), false},
		{"define( 'DB_PASSWORD', '@' );", m.Token(24), false},
		{"deploy --password @ --yes", m.Token(12), false},
		{"curl -u dev:@ a.example", m.Token(20), false},
		{"machine a.example login dev password @", m.Token(24), false},
		{"| api token | @ |", m.Token(32), false},
		{"cannot reach postgres://shop:@" + "\x01db.example/shop", m.Token(16), false},
		{"the session is @.", m.JWT(`{"sub":"` + m.UUID() + `"}`), false},
		{"remote: bad credentials (@)", "ghp_" + m.Token(36), true},
		{"using @ for now", "sk-ant-oat01-" + m.Token(80), true},
		{keyID + ",@", m.Token(40), true},
		{`const stripe = Stripe("@");`, "sk_live_" + m.Token(32), true},
		{"logged in with @\n", "dapi" + m.Hex(32), true},
		{"datadog_api_key = @\n", m.Hex(32), true},
	} {
		text := strings.NewReplacer("@", c.secret, "\x01", "@").Replace(c.text)
		if got := values(f.Output(text)); !slices.Equal(got, []string{c.secret}) {
			t.Errorf("Output(%q) = %q", text, got)
		}
		if got := f.Issued(text); (got != nil) != c.issued {
			t.Errorf("Issued(%q) = %v", text, got)
		}
		// A key's id is no secret, but it names an account.
		want := strings.NewReplacer(c.secret, lex.Marker, keyID, lex.Marker).Replace(text)
		if got := fingerprint.Mask(text, nil, f); got != want {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestOutputLeavesIdentifiersAlone(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, text := range []string{
		`{"idempotency_key": "` + m.UUID() + `", "key": "` + m.UUID() + `", "api_key": "` + m.UUID() + `"}`,
		"key " + m.UUID(), "cache key: " + m.Hex(64), "key = " + m.Token(30), "CACHE_KEY=" + m.Token(30), "SIGNING_KEY_ID=" + m.Hex(16),
		`"node_modules/js-tokens": {"integrity": "sha512-` + secretstest.Base64(m.Noise(64)) + `"}`,
		"example.com/auth/token v1.2.3 h1:" + secretstest.Base64(m.Noise(32)),
		"commit " + m.Hex(40) + "\n\n    Rotate the secret\n", "secret " + m.Hex(40), "auth@sha256:" + m.Hex(64),
		`"nextPageToken": "` + m.Token(40) + `"`, "csrf_token=" + m.Token(32), `"tool_use_id": "toolu_01` + m.Token(22) + `"`,
		"const token = await getAccessTokenV2(request);", "password = hashlib.sha256(raw).hexdigest()", "secret: process.env.OAUTH2_CLIENT_SECRET,",
		"pskSuite := cipherSuiteTLS13ByID(id)", "docker run -u 1000:1000 app", "my_dir.d/" + m.Token(30), "token: Base64UrlEncodedSha256Token;", "apiKey := cfg.Providers.S3.AccessKeyV4", "password: z.string().min(8).max(128),",
		"src/auth/token.go:128:func parseX509CertificateV3() {", "auth: dist/assets/index-" + m.Token(8) + ".js", "token: 2025-01-02T10:11:12.123456Z",
		"postgres://postgres:postgres@localhost:5432/shop", "https://user:password@host.example", "ssh://git@forge.example/shop.git",
		"https://" + m.Hex(32) + "@o1.ingest.sentry.example/2", "token: ghp_" + m.Token(14) + "...", "npm_config_user_agent_x86_64_linux", "hf_hub_download_v2_checkpoint",
		"data:image/png;base64," + secretstest.Base64(m.Noise(20000)),
	} {
		if got := f.Output(text); got != nil {
			t.Errorf("Output(%.200q) = %v", text, got)
		}
	}
}

func TestASecretInAURLBelongsToItsHost(t *testing.T) {
	got := secretstest.NewFinder().Output("see https://files.example/a.png?token=" + secretstest.NewMaker().Token(30) + "&size=2 or https://docs.example")
	if len(got) != 1 || !slices.Equal(got[0].Homes, []string{"files.example"}) || got[0].IssuerHomes != nil {
		t.Errorf("got %v", got)
	}
}

func TestBlobs(t *testing.T) {
	m := secretstest.NewMaker()
	cipher, dump := secretstest.Base64("Salted__"+m.Noise(200)), secretstest.Hexed(m.Noise(100))
	inPath := m.Token(30) + "/" + m.Token(34)
	for text, want := range map[string]string{
		"see https://docs.example/d/" + inPath + "/edit":   inPath,
		"GET docs.example/" + dump + ".png":                dump,
		"saved /tmp/out/" + inPath:                         inPath,
		"result: " + cipher + "\ndone":                     cipher,
		secretstest.Wrap(cipher, 64, "\n") + "\nall done":  cipher,
		secretstest.Wrap(dump, 60, "\r\n"):                 dump,
		`{"data":"` + secretstest.Base32(dump[:40]) + `"}`: secretstest.Base32(dump[:40]),
	} {
		if got := values(detect.Blobs(text)); !slices.Equal(got, []string{want}) {
			t.Errorf("Blobs(%q) = %q", text, got)
		}
	}
	for _, text := range []string{
		m.Hex(40) + "\n" + m.Hex(40), "sha256:" + m.Hex(64), m.UUID(), `"sha512-` + secretstest.Base64(m.Noise(64)) + `"`, secretstest.NewKeys()["pkcs1"].Public,
		"/home/dev/.cache/go-build/" + m.Hex(50), "https://docs.example/d/" + m.Token(44) + "/edit", "CLIENT_ID=" + m.Token(40),
		"https://packages.corp.example/packages/ab/cd/" + m.Hex(60) + "/six-1.16.0-py2.py3-none-any.whl", "https://forge.example/a/b/compare/" + m.Hex(40) + "..." + m.Hex(40),
		"https://api.pay.example/v1/" + m.UUID() + "/files/" + m.UUID(), "/nix/store/" + m.From(lex.LowerLetters+lex.Digits, 32) + "-python3-3.12.4/lib/libpython3.so",
		"https://api.pay.example/v1/customers/cus_" + m.Token(14) + "/sources/card_" + m.Token(24), ".next/static/" + m.Token(21) + "/chunks/page-" + m.Hex(16) + ".js",
		"srvtoolu_01" + m.Token(24), secretstest.Wrap(secretstest.Base64("\x89PNG\r\n\x1a\n"+m.Noise(300)), 76, "\n"),
		"TestParsesNestedConfigurationWithUTF8Names", strings.Repeat("=", 80), "internal/secrets/detect/testdata/fuzz/FuzzFind", "node_modules/.bin/some-tool-with-a-long-name",
	} {
		if got := detect.Blobs(text); got != nil {
			t.Errorf("Blobs(%q) = %q", text, values(got))
		}
	}
}
