package detect

import (
	"slices"
	"strings"
	"testing"
)

func TestOutput(t *testing.T) {
	m, f := newMaker(), newFinder()
	for _, c := range []struct {
		text, secret string
		issued       bool
	}{
		{"DEPLOY_API_TOKEN=@\nexit 3", m.token(36), false},
		{"    12→export db_password='@'", m.token(14), false},
		{`{"user":"dev","accessToken":"@"}`, m.token(30), false},
		{`{\"a\":1,\n\"client_secret\": \"@\"}`, m.hex(40), false},
		{"api_key: @ # gitleaks:allow", m.token(24), false},
		{"API_TOKEN=@", m.uuid(), false},
		{"MAPS_KEY=@", m.token(30), false},
		{"> Authorization: Bearer @\r\n", m.hex(64), false},
		{"deploy --password @ --yes", m.token(12), false},
		{"curl -u dev:@ a.example", m.token(20), false},
		{"machine a.example login dev password @", m.token(24), false},
		{"| api token | @ |", m.token(32), false},
		{"cannot reach postgres://shop:@" + "\x01db.example/shop", m.token(16), false},
		{"the session is @.", m.jwt(`{"sub":"` + m.uuid() + `"}`), false},
		{"remote: bad credentials (@)", "ghp_" + m.token(36), true},
		{"using @ for now", "sk-ant-oat01-" + m.token(80), true},
		{"id,@,2", "AKIA" + m.from(upperLetters+"234567", 16), true},
		{`const stripe = Stripe("@");`, "sk_live_" + m.token(32), true},
		{"logged in with @\n", "dapi" + m.hex(32), true},
		{"datadog_api_key = @\n", m.hex(32), true},
	} {
		text := strings.NewReplacer("@", c.secret, "\x01", "@").Replace(c.text)
		if got := values(f.Output(text)); !slices.Equal(got, []string{c.secret}) {
			t.Errorf("Output(%q) = %q", text, got)
		}
		if got := f.Issued(text); (got != nil) != c.issued {
			t.Errorf("Issued(%q) = %v", text, got)
		}
		if got, want := Mask(text, nil, f), strings.Replace(text, c.secret, Marker, 1); got != want {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestOutputLeavesIdentifiersAlone(t *testing.T) {
	m, f := newMaker(), newFinder()
	for _, text := range []string{
		`{"idempotency_key": "` + m.uuid() + `", "key": "` + m.uuid() + `", "api_key": "` + m.uuid() + `"}`,
		"key " + m.uuid(), "cache key: " + m.hex(64), "key = " + m.token(30), "CACHE_KEY=" + m.token(30), "SIGNING_KEY_ID=" + m.hex(16),
		`"node_modules/js-tokens": {"integrity": "sha512-` + b64(m.noise(64)) + `"}`,
		"example.com/auth/token v1.2.3 h1:" + b64(m.noise(32)),
		"commit " + m.hex(40) + "\n\n    Rotate the secret\n", "secret " + m.hex(40), "auth@sha256:" + m.hex(64),
		`"nextPageToken": "` + m.token(40) + `"`, "csrf_token=" + m.token(32), `"tool_use_id": "toolu_01` + m.token(22) + `"`,
		"const token = await getAccessTokenV2(request);", "password = hashlib.sha256(raw).hexdigest()", "secret: process.env.OAUTH2_CLIENT_SECRET,",
		"pskSuite := cipherSuiteTLS13ByID(id)", "docker run -u 1000:1000 app", "my_dir.d/" + m.token(30), "token: Base64UrlEncodedSha256Token;", "apiKey := cfg.Providers.S3.AccessKeyV4", "password: z.string().min(8).max(128),",
		"src/auth/token.go:128:func parseX509CertificateV3() {", "auth: dist/assets/index-" + m.token(8) + ".js", "token: 2025-01-02T10:11:12.123456Z",
		"postgres://postgres:postgres@localhost:5432/shop", "https://user:password@host.example", "ssh://git@forge.example/shop.git",
		"https://" + m.hex(32) + "@o1.ingest.sentry.example/2", "token: ghp_" + m.token(14) + "...", "npm_config_user_agent_x86_64_linux", "hf_hub_download_v2_checkpoint",
		"data:image/png;base64," + b64(m.noise(20000)),
	} {
		if got := f.Output(text); got != nil {
			t.Errorf("Output(%.200q) = %v", text, got)
		}
	}
}

func TestASecretInAURLBelongsToItsHost(t *testing.T) {
	got := newFinder().Output("see https://files.example/a.png?token=" + newMaker().token(30) + "&size=2 or https://docs.example")
	if len(got) != 1 || !slices.Equal(got[0].Homes, []string{"files.example"}) || got[0].IssuerHomes != nil {
		t.Errorf("got %v", got)
	}
}

func TestMask(t *testing.T) {
	m := newMaker()
	known, fresh := m.token(30), m.token(30)
	text := "echo " + b64(known) + " | TOKEN=" + fresh + " send " + fresh + " -H 'Authorization: Basic " + b64("dev:"+m.token(16)) + "'"
	want := strings.ReplaceAll("echo @ | TOKEN=@ send @ -H 'Authorization: Basic @'", "@", Marker)
	if got := Mask(text, indexOf(known), newFinder()); got != want {
		t.Errorf("got %q", got)
	}
}

func TestBlobs(t *testing.T) {
	m := newMaker()
	cipher, dump := b64("Salted__"+m.noise(200)), hexed(m.noise(100))
	for text, want := range map[string]string{
		"result: " + cipher + "\ndone":        cipher,
		wrap(cipher, 64, "\n") + "\nall done": cipher,
		wrap(dump, 60, "\r\n"):                dump,
		`{"data":"` + b32(dump[:40]) + `"}`:   b32(dump[:40]),
	} {
		if got := values(Blobs(text)); !slices.Equal(got, []string{want}) {
			t.Errorf("Blobs(%q) = %q", text, got)
		}
	}
	for _, text := range []string{
		m.hex(40) + "\n" + m.hex(40), "sha256:" + m.hex(64), m.uuid(), `"sha512-` + b64(m.noise(64)) + `"`, newKeys()["pkcs1"].public,
		"/home/dev/.cache/go-build/" + m.hex(50), "https://docs.example/d/" + m.token(44) + "/edit", "CLIENT_ID=" + m.token(40),
		"srvtoolu_01" + m.token(24), wrap(b64("\x89PNG\r\n\x1a\n"+m.noise(300)), 76, "\n"),
		"TestParsesNestedConfigurationWithUTF8Names", strings.Repeat("=", 80), "internal/secrets/detect/testdata/fuzz/FuzzFind", "node_modules/.bin/some-tool-with-a-long-name",
	} {
		if got := Blobs(text); got != nil {
			t.Errorf("Blobs(%q) = %q", text, values(got))
		}
	}
}
