package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"vigil/graph"
	"vigil/internal/net/broker/relay"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/secretstest"
	"vigil/internal/secrets/standin"
	"vigil/policy"
)

func TestMain(m *testing.M) {
	relay.ServeIfWorker()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a broker with a real worker and the real engine, between a client and one server that answers for every host.
// It stands in for the kernel, the correlator and the store.
type rig struct {
	*Broker
	testing.TB
	finder *detect.Finder
	index  *fingerprint.Index
	server *httptest.Server
	// roots is the person's own bundle.
	roots  string
	client *http.Client

	mu    sync.Mutex
	terms *Terms
	// to is where connections were meant to go, and handling what becomes of them.
	to       netip.AddrPort
	proxy    bool
	handling relay.Handling
	answer   http.HandlerFunc
	sources  []policy.Source
	files    map[string][]detect.Found
	tracked  []string
	// exposed are the ids of the sources that the call has read.
	exposed      []string
	onlyMayCarry bool
	approved     []string
	received     strings.Builder
	outcomes     []policy.Outcome
	failures     []policy.Brokering
}

// The project's remote.
const remote = "github.com/acme/shop"

func newRig(t testing.TB) *rig {
	t.Helper()
	r := &rig{TB: t, index: fingerprint.NewIndex([]byte("the test's key")), files: map[string][]detect.Found{}, handling: relay.Read}
	var err error
	r.finder, err = detect.NewFinder(detect.Tables{})
	must(t, err)
	r.startServer()
	r.Broker, err = Open(Parts{
		Dir: t.TempDir(), Finder: r.finder, Users: func(uint32) User { return r },
		SecretsIn:  func(_ uint32, path string) []detect.Found { return r.files[path] },
		Resolve:    func(context.Context, string) []netip.Addr { return []netip.Addr{r.to.Addr()} },
		CallServes: func(uint16) (bool, error) { return false, nil },
	})
	must(t, err)
	served := make(chan struct{})
	go func() {
		r.Serve(r)
		close(served)
	}()
	t.Cleanup(func() {
		r.Close()
		<-served
	})
	r.give()
	r.client = r.newClient(false)
	return r
}

func (r *rig) startServer() {
	world, err := openAuthority(r.TempDir())
	must(r, err)
	r.roots = filepath.Join(r.TempDir(), "roots.pem")
	must(r, os.WriteFile(r.roots, encodeCertificate(world.Leaf.Raw), 0o600))
	var leaves sync.Map
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	r.server.Config.ErrorLog, r.server.EnableHTTP2 = log.New(io.Discard, "", 0), true
	r.server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if known, ok := leaves.Load(hello.ServerName); ok {
			return known.(*tls.Certificate), nil //nolint:forcetypeassert // it holds nothing else
		}
		leaf := secretstest.Must(world.leaf(hello.ServerName))
		made := &tls.Certificate{Certificate: [][]byte{leaf.Certificate}, PrivateKey: secretstest.Must(x509.ParsePKCS8PrivateKey(leaf.Key))}
		leaves.Store(hello.ServerName, made)
		return made, nil
	}}
	r.server.StartTLS()
	r.Cleanup(r.server.Close)
	r.to = addressOf(r.server.Listener.Addr())
}

// serve records a request, as far as it arrives.
func (r *rig) serve(rw http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		answer(rw, request)
		return
	}
	head, _ := httputil.DumpRequest(request, false)
	body, err := io.ReadAll(request.Body)
	r.locked(func() {
		r.received.Write(append(head, body...))
		if err == nil {
			r.received.WriteString("\nWHOLE\n")
		}
	})
	_, _ = io.WriteString(rw, "hello from "+request.Host)
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) answerWith(answer http.HandlerFunc) { r.locked(func() { r.answer = answer }) }

// arrived returns what the server has received since it was last asked.
func (r *rig) arrived() (text string) {
	r.locked(func() {
		text = r.received.String()
		r.received.Reset()
	})
	return text
}

// last returns the engine's latest outcome.
func (r *rig) last() (o policy.Outcome) {
	r.locked(func() { o = r.outcomes[len(r.outcomes)-1] })
	return o
}

// learn makes a file a source, whose secrets a person wrote unless byAgent is set.
func (r *rig) learn(path, content string, byAgent bool) {
	found := r.finder.Source(path, []byte(content))
	source := policy.Source{ID: path, Label: filepath.Base(path), Named: found.Hosts, Project: policy.Project{Root: "/shop", Remote: remote}}
	for _, f := range found.Secrets {
		r.index.Add(r.index.Print(f.Value))
		source.Secrets = append(source.Secrets, policy.Secret{ID: r.index.ID(f.Value), Name: f.Name, Homes: f.Homes, ByAgent: byAgent})
	}
	r.locked(func() { r.sources, r.files[path] = append(r.sources, source), found.Secrets })
}

// read exposes the call to a source, as the gate does before it lets more through.
func (r *rig) read(paths ...string) {
	r.locked(func() { r.exposed = append(r.exposed, paths...) })
	r.terms.Revise()
}

// give hands the call stand-ins for exported secrets, and returns them.
func (r *rig) give(variables ...string) (standIns []string) {
	var secrets []Secret
	for _, found := range r.finder.Environ(variables).Secrets {
		r.index.Add(r.index.Print(found.Value))
		secret := policy.Secret{ID: r.index.ID(found.Value), Name: found.Name, Homes: found.Homes}
		r.sources = append(r.sources, policy.Source{ID: policy.SourceVariable.ID(found.Name), Label: "$" + found.Name, Secrets: []policy.Secret{secret}})
		secrets, standIns = append(secrets, Secret{Value: found.Value, Homes: r.HomesOf(found)}), append(standIns, standin.Of(r.index, found.Value))
	}
	terms := r.Terms(uint32(os.Geteuid()), append(variables, "SSL_CERT_FILE="+r.roots, "SSL_CERT_DIR="+r.TempDir()), secrets)
	r.locked(func() { r.terms = terms })
	return standIns
}

func poolOf(t testing.TB, bundle string) *x509.CertPool {
	t.Helper()
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(secretstest.Must(os.ReadFile(bundle))) {
		t.Fatal(bundle, "has no certificate")
	}
	return pool
}

func (r *rig) address() string { return r.listeners[0].Addr().String() }

// newClient returns one that trusts the broker, and all of whose connections go there.
func (r *rig) newClient(http2 bool) *http.Client {
	transport := &http.Transport{
		ForceAttemptHTTP2: http2, TLSClientConfig: &tls.Config{RootCAs: poolOf(r, secretstest.Must(r.terms.Files()).Bundle)},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, r.address())
		},
	}
	r.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// newRequest reads "METHOD HOST/PATH", any headers, and after a blank line the body.
func newRequest(text string) *http.Request {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	request := secretstest.Must(http.NewRequest(method, "https://"+target, strings.NewReader(body)))
	for _, line := range lines[1:] {
		switch name, value, _ := strings.Cut(line, ": "); name {
		case "Host":
			request.Host = value
		case "Basic":
			user, password, _ := strings.Cut(value, ":")
			request.SetBasicAuth(user, password)
		default:
			request.Header.Add(name, value)
		}
	}
	return request
}

func (r *rig) do(request *http.Request) (answer *http.Response, body string) {
	r.Helper()
	answer, err := r.client.Do(request)
	must(r, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(r, err)
	return answer, string(text)
}

// send returns the status and the body of the answer to a request, as newRequest reads it.
func (r *rig) send(text string) (status int, body string) {
	r.Helper()
	answer, body := r.do(newRequest(text)) //nolint:bodyclose // do has closed it
	return answer.StatusCode, body
}

// The methods of User.

func (r *rig) Index() *fingerprint.Index { return r.index }

func (r *rig) Placement(id string) (at graph.Placement) {
	if slices.Contains(r.tracked, id) {
		at.Tracking = graph.Tracked
	}
	return at
}

// all returns the sources, with what has been approved for their project.
func (r *rig) all() (sources []policy.Source, here policy.Workplace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	here = policy.Workplace{Project: policy.Project{Root: "/shop", Remote: remote}, Hosts: &policy.ProjectHosts{Approved: slices.Clone(r.approved)}}
	for _, s := range r.sources {
		here.Hosts.Named = append(here.Hosts.Named, s.Named...)
		s.ProjectHosts = here.Hosts
		sources = append(sources, s)
	}
	return sources, here
}

func (r *rig) PathsOf(id string) (paths []policy.Path) {
	sources, _ := r.all()
	for _, s := range sources {
		if narrowed, holds := s.Narrow(func(secret policy.Secret) bool { return secret.ID == id }); holds {
			paths = append(paths, policy.Path{Source: narrowed, Carries: true})
		}
	}
	return paths
}

// The methods of Gate.

func (r *rig) Arrived(netip.AddrPort) (s Steered, ok bool) {
	r.locked(func() { s = Steered{To: r.to, Proxy: r.proxy, Terms: r.terms} })
	return s, true
}

func (r *rig) Open(context.Context, Steered, string) (handling relay.Handling) {
	r.locked(func() { handling = r.handling })
	return handling
}

func (r *rig) Sources(context.Context, Steered) []policy.Source {
	sources, _ := r.all()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(sources, func(s policy.Source) bool { return !slices.Contains(r.exposed, s.ID) })
}

func (r *rig) Rule(ctx context.Context, s Steered, request policy.Request) Verdict {
	facts := policy.Facts{Layer: policy.LayerBroker, Request: &request, To: []policy.Destination{{Host: request.Host, Shared: request.Shared}}}
	_, facts.Here = r.all()
	var carries bool
	r.locked(func() { carries = !r.onlyMayCarry })
	for _, source := range r.Sources(ctx, s) {
		facts.Paths = append(facts.Paths, policy.Path{Source: source, Carries: carries})
	}
	o := policy.Decide(facts)
	r.locked(func() { r.outcomes = append(r.outcomes, o) })
	if o.Verdict == policy.Deny {
		return Verdict{Refusal: o.Reason}
	}
	return Verdict{Redactions: o.Redactions, Approved: len(o.Excused) > 0}
}

func (r *rig) CannotRead(_ context.Context, _ Steered, why policy.Brokering, isSure bool) {
	if isSure {
		r.locked(func() { r.failures = append(r.failures, why) })
	}
}

func (r *rig) Expose(_ context.Context, _ Steered, paths []policy.Path) error {
	for _, p := range paths {
		r.read(p.Source.ID)
	}
	return nil
}
