package state

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"vigil/e2e/boxtest"
	"vigil/e2e/space"
	"vigil/graph/graphtest"
)

const (
	first, second, sentinel = "7001", "7002", "7003"
	// The rules that docs/teams.md gives for a box's user.
	graphRules    = "~vigil:* &vigil:team -@all +graph.query +graph.ro_query +ping +hello +publish +subscribe"
	sentinelRules = "allchannels -@all +ping +hello +subscribe +sentinel|get-master-addr-by-name +sentinel|sentinels"
)

// site is a primary, a replica and a Sentinel in a network of their own, all behind TLS and ACLs.
type site struct {
	t                   *testing.T
	network             *space.Space
	dir, cert, password string
	servers             map[string]*exec.Cmd
}

func newSite(t *testing.T) *site {
	network, err := space.New(unix.CLONE_NEWNET)
	boxtest.Must(t, err)
	t.Cleanup(network.Close)
	boxtest.Must(t, network.Do(func() error { return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}) }))
	public, private, err := ed25519.GenerateKey(nil)
	boxtest.Must(t, err)
	self := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	self.Subject.CommonName = "graph.example"
	cert, err := x509.CreateCertificate(rand.Reader, self, self, public, private)
	boxtest.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	boxtest.Must(t, err)
	s := &site{t: t, network: network, dir: t.TempDir(), password: rand.Text(), servers: map[string]*exec.Cmd{}}
	s.cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	boxtest.Must(t, os.WriteFile(filepath.Join(s.dir, "tls.pem"), []byte(s.cert), 0o600))

	admin := rand.Text()
	graph := fmt.Sprintf("loadmodule %s/falkordb.so THREAD_COUNT 2\nrdbcompression no\nrepl-diskless-sync-delay 0\nrequirepass %s\nmasterauth %[2]s\nuser box on >%s %s\n",
		graphtest.Lib(t), admin, s.password, graphRules)
	s.serve(first, graph)
	s.serve(second, graph+"replicaof 127.0.0.1 "+first)
	s.awaitLog(second, "sync: Finished with success")
	s.serve(sentinel, fmt.Sprintf("sentinel monitor vigil 127.0.0.1 %s 1\nsentinel auth-pass vigil %s\nsentinel down-after-milliseconds vigil 2000\n"+
		"sentinel failover-timeout vigil 3000\nuser box on >%s %s", first, admin, s.password, sentinelRules), "--sentinel")
	s.awaitLog(sentinel, "+slave")
	return s
}

func (s *site) serve(port, settings string, flags ...string) {
	boxtest.Must(s.t, os.WriteFile(filepath.Join(s.dir, port+".conf"), fmt.Appendf(nil, "port 0\nbind 127.0.0.1\ntls-port %s\ntls-replication yes\nlogfile %[1]s.log\ndbfilename %[1]s.rdb\n"+
		"tls-cert-file tls.pem\ntls-key-file tls.pem\ntls-ca-cert-file tls.pem\n%s\n", port, settings), 0o600))
	s.run(port, flags...)
}

func (s *site) run(port string, flags ...string) {
	cmd := exec.Command(filepath.Join(graphtest.Lib(s.t), "redis-server"), append([]string{port + ".conf"}, flags...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	boxtest.Must(s.t, s.network.Do(cmd.Start))
	s.servers[port] = cmd
	s.t.Cleanup(func() { s.kill(port) })
}

func (s *site) kill(port string) {
	_ = s.servers[port].Process.Kill() // it may have been killed before
	_ = s.servers[port].Wait()
}

func (s *site) awaitLog(port, text string) {
	s.t.Helper()
	boxtest.Eventually(s.t, port+" logs "+text, func() bool {
		log, _ := os.ReadFile(filepath.Join(s.dir, port+".log"))
		return strings.Contains(string(log), text)
	})
}

// admit makes a box, with the team's files and with the site's ports on its loopback.
func (s *site) admit(key string) *boxtest.Machine {
	m := boxtest.New(s.t)
	for port := range s.servers {
		listener, err := m.Box.Listen("127.0.0.1:" + port)
		boxtest.Must(s.t, err)
		s.t.Cleanup(func() { boxtest.Must(s.t, listener.Close()) })
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				go s.relay(near, listener.Addr().String())
			}
		}()
	}
	m.Root("mkdir -p /etc/vigil")
	put(m, "/etc/vigil/team.key", key)
	put(m, "/etc/vigil/graph.password", s.password)
	put(m, "/etc/vigil/tls.pem", s.cert)
	return m
}

func (s *site) relay(near net.Conn, address string) {
	defer near.Close()
	far, err := s.network.Dial(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near) // however it ends, both sides are closed
	}()
	_, _ = io.Copy(near, far)
}

func TestTeamSharesThroughAFailover(t *testing.T) {
	t.Parallel()
	boxtest.Stage(t) // the site needs root too
	s, key := newSite(t), boxtest.NewSecret()
	flags := []string{
		"--graph", "rediss://box@127.0.0.1:" + sentinel + "?master_name=vigil", "--graph-ca", "/etc/vigil/tls.pem", "--graph-cert", "/etc/vigil/tls.pem",
	}
	one, two := s.admit(key), s.admit(boxtest.NewSecret())
	one.StartDaemon(flags...)
	joining := byHand + " '" + strings.Join(flags, "' '") + "'"
	refused(two, joining, "has another key")
	put(two, "/etc/vigil/team.key", key)
	refused(two, joining+" --graph-password-file /etc/vigil/team.key", "WRONGPASS")
	two.StartDaemon(flags...)

	shared := func(from, to *boxtest.Machine, secret string) {
		t.Helper()
		boxtest.Eventually(to.T, "the other box knows the secret", func() bool { return !leaks(to, secret) })
		guards(from, secret)
	}
	before := learn(one)
	shared(one, two, before)

	// Nothing answers until the Sentinel is back, and promotes the replica.
	s.kill(sentinel)
	s.kill(first)
	during := learn(two)
	two.KillDaemon()
	startAiling(two, "graph-down", flags...)
	guards(two, before, during)
	if !leaks(one, during) {
		t.Error("the secret is stopped without having been shared")
	}
	s.run(sentinel, "--sentinel")
	s.awaitLog(sentinel, "+switch-master")
	shared(two, one, during)

	s.kill(sentinel)
	boxtest.Must(t, s.servers[second].Process.Signal(syscall.SIGTERM)) // it saves, and ends
	boxtest.Must(t, s.servers[second].Wait())
	snapshot, err := os.ReadFile(filepath.Join(s.dir, second+".rdb"))
	if err != nil || !strings.Contains(string(snapshot), "SESSION_TOKEN") {
		t.Errorf("the snapshot lacks the secrets' names: %v", err)
	}
	for _, private := range []string{key, before, s.password} {
		if strings.Contains(string(snapshot)+one.Box.Daemon.Log()+two.Box.Daemon.Log(), private) {
			t.Error("the graph or a log holds a key, a secret or a password")
		}
	}
}
