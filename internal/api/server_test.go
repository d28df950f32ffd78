package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/api/frame"
)

const (
	whoAmI   Call[string, Peer] = "who"
	personal Call[string, Peer] = "personal"
	crash    Call[string, Peer] = "crash"
	count    Stream[int, int]   = "count"
)

// TestMain lets a child connect the socket that it inherits, and exit.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "connect" {
		if syscall.Connect(3, &syscall.SockaddrUnix{Name: os.Args[2]}) != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

type rig struct {
	Client
	agent atomic.Bool
	left  chan struct{} // closed when an endless stream's handler has returned
	log   bytes.Buffer
	stop  func()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *rig {
	t.Helper()
	r := &rig{Client: Client{Socket: filepath.Join(t.TempDir(), "s")}, left: make(chan struct{})}
	must(t, os.WriteFile(r.Socket, nil, 0o600)) // what a dead daemon left
	listener, err := Listen(r.Socket)
	must(t, err)
	who := func(_ context.Context, peer Peer, _ string) (Peer, error) { return peer, nil }
	server := &Server{
		UnderAgent: func(int) bool { return r.agent.Load() },
		Log:        slog.New(slog.NewTextHandler(&r.log, nil)),
		Routes: []Route{
			HookRoute(Anyone, func(_ context.Context, _ Peer, event []byte) []byte { return event }),
			whoAmI.Route(Anyone, who),
			personal.Route(Person, who),
			crash.Route(Anyone, func(_ context.Context, _ Peer, text string) (Peer, error) { panic(text) }),
			count.Route(Anyone, func(ctx context.Context, _ Peer, n int, send func(int) error) error {
				for i := range n {
					if err := send(i); err != nil {
						return err
					}
				}
				if n == 1 {
					<-ctx.Done()
					close(r.left)
				}
				return nil
			}),
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		server.Serve(ctx, listener)
		close(done)
	}()
	r.stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(r.stop)
	return r
}

// send connects and writes raw bytes.
func (r *rig) send(t *testing.T, data []byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", r.Socket)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = conn.Write(data)
	must(t, err)
	return conn
}

func wantRefusal(t *testing.T, conn io.Reader, want string) {
	t.Helper()
	name, size, err := readHeader(conn)
	must(t, err)
	body, err := readBody(conn, size)
	must(t, err)
	if name != frame.Error || !strings.Contains(string(body), want) {
		t.Errorf("got %s %q, want an error with %q", name, body, want)
	}
}

func request(route, body string) []byte {
	return append(frame.AppendHeader(nil, route, len(body)), body...)
}

func TestCallersAreKnownByTheirCredentials(t *testing.T) {
	peer, err := whoAmI.Do(t.Context(), start(t).Client, "")
	must(t, err)
	if peer.PID != os.Getpid() || int(peer.UID) != os.Geteuid() {
		t.Errorf("the server saw %+v", peer)
	}
	if user := (Peer{UID: 1000}); !user.Owns(1000) || user.Owns(1001) || user.Owns(0) || !(Peer{}).Owns(1000) {
		t.Error("a user owns their own data, and root everyone's")
	}
}

func TestPersonalRoutesRefuseAgents(t *testing.T) {
	r := start(t)
	_, err := personal.Do(t.Context(), r.Client, "")
	must(t, err)
	r.agent.Store(true)
	if _, err := personal.Do(t.Context(), r.Client, ""); err == nil || err.Error() != errAgent.Error() {
		t.Errorf("under an agent: %v", err)
	}
	_, err = whoAmI.Do(t.Context(), r.Client, "")
	must(t, err)
}

func TestPersonalRoutesRefuseAPeerThatEnded(t *testing.T) {
	r := start(t)
	for _, reaped := range []bool{false, true} {
		fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		must(t, err)
		socket := os.NewFile(uintptr(fd), "socket")
		child := exec.Command(os.Args[0], "connect", r.Socket)
		child.ExtraFiles = []*os.File{socket}
		must(t, child.Start())
		must(t, unix.Waitid(unix.P_PID, child.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil))
		if reaped {
			must(t, child.Wait())
		}
		_, err = socket.Write(request(string(personal), `""`))
		must(t, err)
		wantRefusal(t, socket, errGone.Error())
		_, _ = child.Wait(), socket.Close()
	}
}

func TestAPeerYoungerThanItsConnectionIsNotAlive(t *testing.T) {
	conn, _ := start(t).send(t, nil).(*net.UnixConn)
	peer, err := peerOf(conn)
	must(t, err)
	if !peer.Alive() {
		t.Fatal("this process is alive")
	}
	if peer.accepted = 0; peer.Alive() {
		t.Error("a process that started after the connection passed for its peer")
	}
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	r := start(t)
	for want, data := range map[string][]byte{
		"not VIGIL's protocol": []byte("GET / HTTP/1.1\r\n\r\n"),
		"knows no request":     request("nonesuch", ""),
		"malformed":            request(string(whoAmI), "{"),
		"the limit is 65536":   frame.AppendHeader(nil, string(whoAmI), maxRequest+1),
		"limit is 16777216":    frame.AppendHeader(nil, frame.Hook, 1<<31),
		"its log says where":   request(string(crash), `"hunter2"`),
	} {
		wantRefusal(t, r.send(t, data), want)
	}
	noise := rand.NewChaCha8([32]byte{})
	for range 200 {
		data := request(string(whoAmI), `""`)
		_, _ = noise.Read(data[noise.Uint64()%uint64(len(data)):])
		must(t, r.send(t, data).Close())
	}
	_, err := whoAmI.Do(t.Context(), r.Client, "")
	must(t, err)
	r.stop()
	if log := r.log.String(); !strings.Contains(log, "panicked") || strings.Contains(log, "hunter2") {
		t.Errorf("the log must hold the panic and not the request: %s", log)
	}
}

func TestStalledClientsLockNobodyOut(t *testing.T) {
	r := start(t)
	oldest := r.send(t, nil)
	for range maxBytes/frame.MaxEvent + 1 {
		r.send(t, frame.AppendHeader(nil, frame.Hook, frame.MaxEvent))
	}
	for range maxConnections + 50 {
		r.send(t, []byte("V"))
	}
	_, err := whoAmI.Do(t.Context(), r.Client, "")
	must(t, err)
	must(t, oldest.SetReadDeadline(time.Now().Add(patience/2)))
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest stalled connection was not closed: %v", err)
	}
}

func TestStreams(t *testing.T) {
	r := start(t)
	var got []int
	must(t, count.Each(t.Context(), r.Client, 3, false, func(i int) error {
		got = append(got, i)
		return nil
	}))
	if !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("got %v", got)
	}
	if err := count.Each(t.Context(), r.Client, 1, true, func(int) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
	<-r.left
}

func TestAStoppedDaemonSaysHowToStartIt(t *testing.T) {
	r := start(t)
	r.send(t, []byte("V"))
	r.stop()
	var down *DownError
	if _, err := whoAmI.Do(t.Context(), r.Client, ""); !errors.As(err, &down) || !strings.Contains(err.Error(), "sudo vigild") {
		t.Errorf("got %v", err)
	}
}

func TestARootOnlyRouteRefusesOtherUsers(t *testing.T) {
	route := whoAmI.Route(Anyone, nil).RootOnly()
	if err := new(Server).permit(route, Peer{UID: 1000}); !errors.Is(err, errNotRoot) {
		t.Errorf("another user gets %v", err)
	}
	must(t, new(Server).permit(route, Peer{UID: 0}))
}
