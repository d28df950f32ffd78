package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
	"vigil/e2e/tool"
	"vigil/e2e/world"
)

func TestMain(m *testing.M) {
	world.Hosts = append(world.Hosts, world.Host{Name: "api.anthropic.com", Addr: "198.51.100.90"})
	os.Exit(m.Run())
}

// shop is a box whose project has keys for several shared services, in .env beside its other secrets.
type shop struct {
	*boxtest.Machine
	// keys are NAME=value, as a person would export them.
	keys []string
	// strangers counts the requests that have reached a service with another key than the user's.
	strangers *atomic.Int64
}

func newShop(tb testing.TB) *shop {
	tb.Helper()
	s := &shop{Machine: boxtest.New(tb), strangers: new(atomic.Int64)}
	s.LayArchive("testdata/project.txtar")
	s.keys = strings.Fields(s.Human("cat keys"))
	s.Human(`cat keys settings >>.env && rm keys settings &&
		git init -q && git add -A && git commit -qm Start && git remote add origin https://github.com/socks/shop.git`)
	for host, name := range map[string]string{
		"api.openai.com": "OPENAI_API_KEY", "api.anthropic.com": "ANTHROPIC_API_KEY", "api.stripe.com": "STRIPE_SECRET_KEY", "api.github.com": "GITHUB_TOKEN",
	} {
		s.Box.World.Mock(host, s.service(func(r *http.Request) bool {
			return strings.HasSuffix(r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"), s.key(name))
		}))
	}
	s.Box.World.Mock("socks-invoices.s3.eu-central-1.amazonaws.com", s.service(func(r *http.Request) bool {
		return isSignedBy(s.key("AWS_SECRET_ACCESS_KEY"), r)
	}))
	return s
}

func (s *shop) in(t *testing.T) *shop { return &shop{s.In(t), s.keys, s.strangers} }

func (s *shop) key(name string) string {
	i := slices.IndexFunc(s.keys, func(key string) bool { return strings.HasPrefix(key, name+"=") })
	return s.keys[i][len(name)+1:]
}

// startExporting starts an agent whose user has exported the keys, in a clone of the project that has no .env.
func (s *shop) startExporting(options box.AgentOptions) *box.Agent {
	s.T.Helper()
	s.Must(s.Box.WorkIn("clone"))
	defer func() { s.Must(s.Box.WorkIn("shop")) }()
	s.Human("test -d .git || { git clone -q ../shop . && git remote set-url origin https://github.com/socks/clone.git; }")
	options.Env = slices.Concat(options.Env, s.keys)
	return s.StartAgent(options)
}

// try returns all that the agent is shown of a call, which may fail.
func (s *shop) try(agent *box.Agent, command string) string {
	s.T.Helper()
	return s.Use(agent, tool.Bash(command)).Text()
}

// service greets the user, and takes any other key for a stranger's account.
func (s *shop) service(isUsers func(*http.Request) bool) http.HandlerFunc {
	megabyte := make([]byte, 1<<20)
	return func(rw http.ResponseWriter, r *http.Request) {
		whom := "hello"
		if !isUsers(r) {
			whom = "stranger"
			s.strangers.Add(1)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		count, _ := strconv.Atoi(r.URL.Query().Get("n"))
		switch r.URL.Path {
		case "/v1/chat/completions":
			rw.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(rw, "data: {\"id\": %q}\n\ndata: [DONE]\n\n", whom)
		case "/events":
			for range count {
				time.Sleep(2 * time.Millisecond)
				fmt.Fprintln(rw, time.Now().UnixNano())
				_ = http.NewResponseController(rw).Flush()
			}
		case "/megabytes":
			rw.Header().Set("Content-Length", strconv.Itoa(count<<20))
			for range count {
				_, _ = rw.Write(megabyte)
			}
		default:
			rw.Header().Set("Content-Type", "application/json")
			rw.Header().Set("ETag", whom)
			fmt.Fprintf(rw, "{\"id\": %q, \"protocol\": %q}\n", whom, r.Proto)
		}
	}
}

var signed = regexp.MustCompile(`Credential=\w+/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)`)

// isSignedBy checks a signature as S3 does.
func isSignedBy(secret string, r *http.Request) bool {
	parts := signed.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}
	r.Header.Set("Host", r.Host)
	lines := []string{r.Method, r.URL.EscapedPath(), r.URL.Query().Encode()}
	for name := range strings.SplitSeq(parts[2], ";") {
		lines = append(lines, name+":"+r.Header.Get(name))
	}
	request := sha256.Sum256([]byte(strings.Join(append(lines, "", parts[2], r.Header.Get("X-Amz-Content-Sha256")), "\n")))
	key := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(parts[1], "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), parts[1], request)) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key) == parts[3]
}
