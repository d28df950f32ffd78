package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"vigil/internal/api"
)

// link is a running `vigil-hook --mod`, seen from its client.
type link struct {
	*exec.Cmd
	end     *os.File
	replies *json.Decoder
	stderr  strings.Builder
}

func startLink(t testing.TB, socket string) *link {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	theirs := os.NewFile(uintptr(ends[1]), "link")
	l := &link{Cmd: exec.CommandContext(t.Context(), filepath.Join(bin, "vigil-hook"), "--mod", "--socket", socket)}
	l.end = os.NewFile(uintptr(ends[0]), "link")
	l.Stdin, l.Stdout, l.Stderr, l.replies = theirs, theirs, &l.stderr, json.NewDecoder(bufio.NewReader(l.end))
	must(t, errors.Join(l.Start(), theirs.Close()))
	return l
}

func (l *link) send(t testing.TB, line string) {
	_, err := l.end.WriteString(line + "\n")
	must(t, err)
}

func (l *link) next(t testing.TB) (reply api.ModReply) {
	t.Helper()
	must(t, l.replies.Decode(&reply))
	return reply
}

func (l *link) wantEnd(t *testing.T, status int, complaint string) {
	t.Helper()
	if _ = l.Wait(); l.ProcessState.ExitCode() != status || !strings.Contains(l.stderr.String(), complaint) {
		t.Errorf("got status %d and %q, want %d and %q", l.ProcessState.ExitCode(), l.stderr.String(), status, complaint)
	}
}

// serveMod serves a daemon that masks nothing, and has a question for whoever follows.
func serveMod(t testing.TB, refusal error) (socket string) {
	return serveRoutes(t,
		api.ModRoute(func(context.Context, api.Peer) (func(), error) { return func() {}, refusal }),
		api.Mask.Route(api.Self, func(_ context.Context, _ api.Peer, m api.Masking) (api.Masked, error) {
			return api.Masked{Texts: m.Texts}, nil
		}),
		api.FollowQuestions.Route(api.Self, func(ctx context.Context, _ api.Peer, _ api.None, send func(api.QuestionEvent) error) error {
			err := send(api.QuestionEvent{})
			<-ctx.Done()
			return err
		}),
		api.Status.Route(api.Anyone, func(context.Context, api.Peer, api.None) (api.State, error) { return api.State{}, nil }),
	)
}

func TestALinkCarriesRequestsBesideAStream(t *testing.T) {
	l := startLink(t, serveMod(t, nil))
	l.next(t)
	long := strings.Repeat("a", 5<<20)
	for _, c := range []struct {
		request string
		id      int
		has     string
	}{
		{`{"id":1,"route":"follow-questions","body":{}}`, 1, "{}"},
		{`{"id":2,"route":"mask","body":{"texts":["` + long + `"]}}`, 2, long},
		{`{"id":3,"route":"status","body":{}}`, 3, "no request"},
		{`{"id":4,"route":"mask","body":[]}`, 4, "malformed"},
		{`{"id":1}`, 1, ""},
	} {
		l.send(t, c.request)
		if got := l.next(t); got.ID != c.id || !strings.Contains(string(got.Item)+string(got.Body)+got.Error, c.has) {
			t.Errorf("%.60s: got %.200v", c.request, got)
		}
	}
	must(t, l.end.Close())
	l.wantEnd(t, 0, "")
}

// A call that got hold of the client's end, as pidfd_getfd would give it, is still not the client.
func TestALinkTakesOnlyTheClientsBytes(t *testing.T) {
	l := startLink(t, serveMod(t, nil))
	l.next(t)
	thief := exec.Command("echo", `{"id":1,"route":"mask","body":{}}`)
	thief.Stdout = l.end
	must(t, thief.Run())
	l.wantEnd(t, exitFailed, "another process")

	piped := exec.Command(filepath.Join(bin, "vigil-hook"), "--mod")
	piped.Stdin = strings.NewReader("")
	if got := run(t, piped); got.status != exitFailed || !strings.Contains(got.stderr, "who writes") {
		t.Errorf("with a pipe: %+v", got)
	}
}

// The mod masks less well offline, so nothing that a call can bring about may send it there.
func TestOnlyAnAbsentDaemonSendsTheModOffline(t *testing.T) {
	startLink(t, filepath.Join(t.TempDir(), "s")).wantEnd(t, exitOffline, "sudo vigild")
	startLink(t, serveMod(t, api.ErrNoAgent)).wantEnd(t, exitOffline, "a tool call started")
	startLink(t, serveMod(t, errors.New("too busy"))).wantEnd(t, exitFailed, "too busy")
}

// BenchmarkLink times one small request, without the daemon's work on it.
func BenchmarkLink(b *testing.B) {
	l := startLink(b, serveMod(b, nil))
	l.next(b)
	for b.Loop() {
		l.send(b, `{"id":1,"route":"mask","body":{"texts":["ok"]}}`)
		l.next(b)
	}
}
