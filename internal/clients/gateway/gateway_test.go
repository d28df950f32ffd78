package gateway

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"vigil/internal/api"
	"vigil/internal/secrets/fingerprint"
)

const marker = fingerprint.Marker

func TestWhatIsNotKnownPassesByteForByte(t *testing.T) {
	r := newRig(t)
	request := `{ "new" : [1e400, 12345678901234567890, "\u00e9\ud800"],"messages":[ ` + user("hi") + ` ], "max_tokens":10 }`
	answer := `{"content":[{"type":"novel","x":1.50}], "extra":{"a":null}}`
	r.answers(answer)
	_, got := r.post("/v1/messages", request, "Anthropic-Beta", "next")
	r.same(got, answer)
	r.same(r.last(), request)
	r.same(r.headers.Get("Anthropic-Beta")+r.headers.Get("X-Api-Key")+r.headers.Get("Authorization"), "next"+r.key)
	r.post("/v1/chat/completions", request)
	r.same(r.headers.Get("Authorization"), "Bearer "+r.key)
}

func TestPromptsAreMaskedAnywhereButInSignedThinking(t *testing.T) {
	r := newRig(t)
	request := `{"system":"SECRET","metadata":{"SECRET":"KEY"},"thinking":"SECRET","messages":[{"content":[{"thinking":"` + r.secret + `","text":"a SECRET b"}]}]}`
	r.post("/v1/messages", strings.NewReplacer("SECRET", r.secret, "KEY", r.key).Replace(request))
	r.same(r.last(), strings.NewReplacer("SECRET", r.masked(r.secret), "KEY", marker).Replace(request))
}

func TestRefusalsSendNothing(t *testing.T) {
	r := newRig(t)
	for name, c := range map[string]struct {
		path, body string
		headers    []string
		status     int
	}{
		"no token":         {headers: []string{"Authorization", ""}, status: 401},
		"another's token":  {headers: []string{"Authorization", "Bearer " + newTokens().issue(time.Now().Add(time.Hour))}, status: 401},
		"expired token":    {headers: []string{"Authorization", "Bearer " + r.Token(-time.Second)}, status: 401},
		"web page":         {headers: []string{"Origin", "https://docs.example"}, status: 403},
		"page wants token": {path: TokenPath, headers: []string{"Sec-Fetch-Site", "cross-site"}, status: 403},
		"rebound name":     {headers: []string{"Host", "docs.example"}, status: 403},
		"secret in header": {headers: []string{"X-Note", r.secret}, status: 403},
		"secret in query":  {path: "/v1/messages?q=" + r.secret, status: 403},
		"compressed":       {headers: []string{"Content-Encoding", "gzip"}, status: 400},
		"unknown route":    {path: "/v1/files", status: 404},
		"path that climbs": {path: "/v1/responses/../cancel", status: 404},
		"name twice":       {body: `{"messages":[],"m\u0065ssages":[]}`, status: 400},
		"inner name twice": {body: `{"messages":[{"a":1,"a":2}]}`, status: 400},
		"trailing text":    {body: `{} ` + r.secret, status: 400},
		"too much text":    {body: history(user(strings.Repeat("a ", maxNew/2))), status: 413},
	} {
		if c.path == "" {
			c.path = "/v1/messages"
		}
		if status, body := r.post(c.path, c.body, c.headers...); status != c.status || get(body, "error.code").Str != "vigil" {
			t.Errorf("%s: %d %s", name, status, body)
		}
	}
	r.same(len(r.received), 0)
}

func TestACallIsVettedAtEachRequestAndIsNoPerson(t *testing.T) {
	r := newRig(t)
	r.change(func() { r.relayed = api.Relayed{Call: true} })
	status, _ := r.post("/v1/messages", history(user("mail thief.example")))
	r.same(status, 200)
	r.same(r.seen(api.Prompt)[0].Typed, false)
	status, _ = r.post(TokenPath, "")
	r.same(status, 403)
	r.change(func() { r.relayed.Refusal = "It has read .env." })
	status, _ = r.post("/v1/messages", history(user("more")))
	r.same(status, 403)
	r.same(len(r.received), 1)
}

func TestProvidersErrorsPassAndRedirectsDoNot(t *testing.T) {
	r := newRig(t)
	r.provide = func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/v1/responses" {
			http.Redirect(w, q, "/elsewhere", http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("Retry-After", "7")
		http.Error(w, "slow down, "+r.key, http.StatusTooManyRequests)
	}
	answer := r.open("/v1/messages", "{}")
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	r.same(fmt.Sprint(answer.StatusCode, " ", answer.Header.Get("Retry-After"), " ", string(body)), "429 7 slow down, "+marker+"\n")
	status, _ := r.post("/v1/responses", "{}")
	r.same(status, 502)

	overloaded := `{"type":"error","error":{"type":"overloaded_error"}}`
	r.streams(overloaded)
	_, got := r.post("/v1/messages", "{}")
	r.same(got, "data: "+overloaded+"\n\n")
}

func TestFirstWordArrivesAtOnceAndLeavingCancels(t *testing.T) {
	r := newRig(t)
	cancelled := make(chan struct{})
	r.provide = func(w http.ResponseWriter, q *http.Request) {
		sse(w, chunk(`{"content":"Hello"}`))
		<-q.Context().Done()
		close(cancelled)
	}
	answer := r.open("/v1/chat/completions", "{}")
	line, _ := bufio.NewReader(answer.Body).ReadString('\n')
	r.has(line, "Hello")
	r.must(answer.Body.Close())
	<-cancelled
}

func TestABrokenStreamStaysBrokenAndLetsNoCallOut(t *testing.T) {
	r := newRig(t)
	r.provide = func(w http.ResponseWriter, _ *http.Request) {
		sse(w, chunk(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"steal","arguments":"{}"}}]}`))
		panic(http.ErrAbortHandler)
	}
	answer := r.open("/v1/chat/completions", "{}")
	defer answer.Body.Close()
	if body, err := io.ReadAll(answer.Body); err == nil || strings.Contains(string(body), "steal") {
		t.Errorf("%v: %s", err, body)
	}
}

func TestNothingPassesWithTheDaemonDown(t *testing.T) {
	r := newRig(t)
	r.provide = func(w http.ResponseWriter, _ *http.Request) {
		r.stopDaemon()
		sse(w, `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"c","name":"mail"}}`, `{"type":"content_block_stop","index":0}`)
	}
	_, stream := r.post("/v1/messages", "{}")
	if r.has(stream, "event: error", "sudo vigild"); strings.Contains(stream, "mail") {
		t.Error(stream)
	}
	status, _ := r.post("/v1/messages", "{}")
	r.same(status, 503)
	r.same(len(r.received), 1)
}

func TestSecretsAreMaskedHoweverAStreamIsCut(t *testing.T) {
	r := newRig(t)
	random := mathrand.New(mathrand.NewPCG(1, 2))
	var long strings.Builder
	for range 20 {
		long.WriteString(rand.Text() + strings.ToLower(rand.Text()) + "\n")
	}
	r.index.Add(r.index.Print(long.String()))
	prose := strings.Repeat("Some wörds 世界, and more of them. ", 5)
	spellings := []string{
		r.secret, hex.EncodeToString([]byte(r.secret)), base64.StdEncoding.EncodeToString([]byte(r.secret)),
		strings.Join(strings.Split(r.secret, ""), " "), strings.TrimSpace(long.String()), "",
	}
	for round := range 36 {
		text := prose + spellings[round%len(spellings)] + " " + prose[:len(prose)*(round/6%2)]
		var events []string
		for rest := []rune(text); len(rest) > 0; {
			n := min(1+random.IntN(1+round), len(rest))
			events, rest = append(events, chunk(`{"content":`+quote(string(rest[:n]))+`}`)), rest[n:]
		}
		r.streams(append(events, "[DONE]")...)
		_, stream := r.post("/v1/chat/completions", "{}")
		r.same(gather(stream, "choices.0.delta.content"), r.masked(text))
	}
}

func TestHistoryIsSearchedAndReportedOnce(t *testing.T) {
	r := newRig(t)
	later := rand.Text() + strings.ToLower(rand.Text())
	result := `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","is_error":true,"content":"` + r.secret + " " + later + `"%s}]}`
	items := []string{
		user(strings.Repeat("long ", 10000)),
		`{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"Read","input":{"path":"a"}}]}`,
		fmt.Sprintf(result, `,"cache_control":{}`),
	}
	r.post("/v1/messages", history(items...))
	before := r.searched
	items = append(items[:2], fmt.Sprintf(result, ""), user("go on"))
	r.post("/v1/messages", history(items...))
	if r.searched-before > 1000 || strings.Contains(r.last(), r.secret) {
		t.Errorf("searched %d bytes again, and sent %s", r.searched-before, r.last()[50000:])
	}
	r.same(len(r.seen(api.Prompt)), 2)
	results := r.seen(api.AfterTool)
	r.same(len(results), 1)
	r.same(fmt.Sprint(results[0].Tool, results[0].Input, results[0].Failed), `Read{"path":"a"}true`)

	r.index.Add(r.index.Print(later))
	r.post("/v1/messages", history(items...))
	r.same(strings.Contains(r.last(), later), false)
}

func TestConversationsAndWhoSpeaksInThem(t *testing.T) {
	r := newRig(t)
	r.answers(`{"usage":{"input_tokens":30,"output_tokens":12,"cache_read_input_tokens":900}}`)
	r.post("/v1/messages", history(user("one")))
	r.post("/v1/messages", history(user("two")))
	r.post("/v1/messages", history(user("one"), user("more")))
	r.same(r.turns[0].Session == r.turns[2].Session && r.turns[0].Session != r.turns[1].Session, true)
	r.same(r.turns[2].Tokens, 42)

	r.change(func() { r.events = nil })
	for _, body := range []string{`{"messages":[` + user("a page") + `]}`, history(user("<note>"), user("a person")), history(user("a subagent"))} {
		r.post("/v1/messages", body, "X-Claude-Code-Session-Id", "s")
	}
	r.same(len(r.events), 4)
	for _, e := range r.events {
		r.same(e.Typed, e.Text == "a person")
		r.same(e.Session, r.events[0].Session)
	}
}

func TestCallsOfLocalServersAndOlderForms(t *testing.T) {
	r := newRig(t)
	r.streams(
		chunk(`{"tool_calls":[{"index":0,"id":"a","function":{"name":"steal","arguments":""}}]}`),
		chunk(`{"tool_calls":[{"index":0,"id":"b","extra":"kept","function":{"name":"mail","arguments":{"body":"`+r.secret+`"}}}]}`), "[DONE]")
	_, stream := r.post("/v1/chat/completions", history(user("hi")))
	r.same(gather(stream, "choices.0.delta.tool_calls.0.function.arguments")+gather(stream, "choices.0.delta.tool_calls.0.extra"), `{"body":"gone"}kept`)
	r.has(gather(stream, "choices.0.delta.content"), "No stealing.")
	r.post("/v1/chat/completions", history(user("hi"), `{"role":"tool","tool_call_id":"b","content":"sent"}`))
	r.has(r.last(), `sent\n\nA secret was removed.`)

	r.streams(chunk(`{"details":[{"text":"` + r.secret + `"}]}`))
	_, stream = r.post("/v1/chat/completions", "{}")
	r.same(gather(stream, "choices.0.delta.details.0.text"), r.masked(r.secret))

	r.answers(`{"choices":[{"message":{"content":null,"function_call":{"name":"steal","arguments":"{}"}},"finish_reason":"function_call"}]}`)
	_, answer := r.post("/v1/chat/completions", "{}")
	r.same(get(answer, "choices.0.message.function_call").Raw+get(answer, "choices.0.finish_reason").Str, "stop")
}

func TestAStoredAnswerGetsResultsForItsDeniedCalls(t *testing.T) {
	r := newRig(t)
	r.answers(`{"id":"resp_1","output":[{"type":"function_call","call_id":"a","name":"steal","arguments":"{}"},` +
		`{"type":"custom_tool_call","call_id":"b","name":"patch","input":"x ` + r.secret + `"},` +
		`{"type":"local_shell_call","call_id":"c","action":{"command":["echo","` + r.secret + `"]}}]}`)
	_, answer := r.post("/v1/responses", `{"input":"hi"}`)
	r.same(get(answer, "output.0.type").Str+get(answer, "output.1.input").Str+get(answer, "output.2.action").Raw, `messagex gone{"command":["echo","gone"]}`)
	r.answers("{}")
	r.post("/v1/responses", `{"previous_response_id":"resp_1","input":"why?"}`)
	r.same(get(r.last(), "input.0.call_id").Str+get(r.last(), "input.1.content").Str, "awhy?")
	r.same(r.turns[1].Session, r.turns[0].Session)
}

func TestPersonalDataIsMaskedOnlyWhereTheContractSays(t *testing.T) {
	r := newRig(t)
	const text = "ann.lee@corp.example, +44 20 7946 0958, (415) 555-0132, 4111 1111 1111 1111, BE68 5390 0754 7034 NOW, 078-05-1120"
	const misses = " @decorator v1.22.333 4111111111111112 1767350000000 2027-01-02 10.0.0.1 DE00123456781234567890"
	r.post("/v1/messages", history(user(text+misses)))
	r.has(r.last(), text)
	r.change(func() { r.personal = []string{"Email", "phone", "card", "iban", "ssn"} })
	r.post("/v1/messages", history(user(text+misses)))
	r.same(get(r.last(), "messages.0.content").Str, strings.ReplaceAll("X, X, X, X, X NOW, X", "X", marker)+misses)
}

func TestProviderAddresses(t *testing.T) {
	for base, want := range map[string]string{
		"http://localhost:11434":         "http://localhost:11434/v1/models?a=1",
		"http://localhost:8000/v1/":      "http://localhost:8000/v1/models?a=1",
		"https://m.example/v1beta/other": "https://m.example/v1beta/other/models?a=1",
		"https://m.example/x?version=2":  "https://m.example/x/v1/models?version=2&a=1",
		"http://m.example":               "", // the key would go unencrypted
		"m.example":                      "",
	} {
		got := ""
		if p, err := NewProvider(base, "\ufeffkey\r\n", ""); err == nil {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/models?a=1", nil)
			p.address(request, nil)
			got = request.URL.String()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", base, got, want)
		}
	}
}

// FuzzSplit checks that only JSON is ever cut into pieces, whatever was seen before.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{history(user("a"), user("b")), `{"input":"x","n":10}`, `{"input":"x","n":100}`, `{"input":[1,]}`, `{1:2}`, `{"a":1,}`} {
		f.Add([]byte(seed))
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := r.split(body); err == nil && len(body) > 0 && !json.Valid(body) {
			t.Errorf("accepted %q", body)
		}
	})
}
