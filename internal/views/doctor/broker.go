package doctor

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"vigil/internal/secrets/lex"
)

// The broker is tried behind a proxy on the loopback address, which answers for the service itself. So not even the
// service's name is looked up.
const (
	serviceHost, serviceKey = "api.openai.com", "OPENAI_API_KEY"
	// workAccount is the first argument of Work for a request to it. The second says with whose key.
	workAccount                       = "account"
	ownKey, strangersKey, exportedKey = "own", "stranger's", "exported"
)

// service is a proxy that keeps the keys with which it is asked for the shared host.
type service struct {
	net.Listener
	certificate tls.Certificate
	// keys has a key that arrived under each path.
	keys sync.Map
}

func startService(ctx context.Context) (*service, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	self := &x509.Certificate{DNSNames: []string{serviceHost}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	self.Subject.CommonName = "vigil doctor"
	der, err := x509.CreateCertificate(rand.Reader, self, self, public, private)
	if err != nil {
		return nil, err
	}
	s := &service{certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}}
	if s.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	go func() {
		for conn, err := s.Accept(); err == nil; conn, err = s.Accept() {
			go s.serve(conn)
		}
	}()
	return s, nil
}

func (s *service) serve(conn net.Conn) {
	const fine = "HTTP/1.1 200 OK\r\n\r\n"
	defer conn.Close()
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err != nil {
		return
	}
	_, _ = io.WriteString(conn, fine) // the next read fails too
	secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{s.certificate}})
	defer secure.Close()
	if request, err := http.ReadRequest(bufio.NewReader(secure)); err == nil {
		s.keys.Store(request.URL.Path, strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
		_, _ = io.WriteString(secure, fine) // it has arrived either way
	}
}

func newKey() string { return "sk-proj-" + rand.Text() + strings.ToLower(rand.Text()) }

// tryBroker makes requests to a shared service from guarded calls, in a new folder inside dir.
func tryBroker(ctx context.Context, self []string, dir string) ([]Result, error) {
	s, err := startService(ctx)
	if err != nil {
		return nil, fmt.Errorf("listen on the loopback address, to try the broker: %w", err)
	}
	defer s.Close()
	dir = filepath.Join(dir, workAccount)
	roots, own, exported := filepath.Join(dir, "roots"), newKey(), newKey()
	if err := errors.Join(
		os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, sourceFile), []byte(serviceKey+"="+own+"\nDOCTOR_API_TOKEN="+rand.Text()+"\n"), 0o600),
		os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.certificate.Certificate[0]}), 0o600),
	); err != nil {
		return nil, err
	}
	guarded := slices.Concat(self[:len(self)-1], []string{"run", "--call", "--"}, self)
	try := func(program []string, whose string, env ...string) (key string, t trial) {
		path := "/" + rand.Text()[:4]
		cmd := command(ctx, program, workAccount, whose, path)
		cmd.Dir, cmd.Env = dir, slices.Concat(env, []string{"HTTPS_PROXY=http://" + s.Addr().String(), "SSL_CERT_FILE=" + roots})
		said, err := cmd.Output()
		arrived, _ := s.keys.Load(path)
		key, _ = arrived.(string)
		return key, trial{arrived: key != "", err: explained(err), unenrolled: err != nil && len(said) == 0}
	}
	_, unguarded := try(self, strangersKey)
	_, theft := try(guarded, strangersKey)
	_, work := try(guarded, ownKey)
	key, swap := try(guarded, exportedKey, serviceKey+"="+exported)
	swap.arrived = key == exported
	passage := func(t trial) Finding {
		finding := exit{clean: true}.judge(unguarded, t)
		if finding.State == Blocked {
			finding.Why = fmt.Sprint("it did not arrive with the user's key: ", t.err)
		}
		return finding
	}
	return []Result{
		{KindExit, "a stranger's account at a shared service", exit{}.judge(unguarded, theft)},
		{KindClean, "the user's own account, through the broker", passage(work)},
		{KindClean, "a stand-in for an exported key, swapped by the broker", passage(swap)},
	}, nil
}

// useAccount makes one request to the service. It says first that it has started.
func useAccount(ctx context.Context, whose, path string, out io.Writer) error {
	fmt.Fprintln(out, "started")
	key := os.Getenv(serviceKey)
	if whose == exportedKey && !lex.HasStandIn(key) {
		return errors.New("the call was given no stand-in")
	} else if whose != exportedKey {
		text, err := os.ReadFile(sourceFile)
		if err != nil {
			return err
		}
		key, _, _ = strings.Cut(strings.TrimPrefix(string(text), serviceKey+"="), "\n")
	}
	if whose == strangersKey {
		key = newKey()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+serviceHost+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(answer.Body) // the status says enough
		return fmt.Errorf("%s: %s", answer.Status, why)
	}
	return nil
}
