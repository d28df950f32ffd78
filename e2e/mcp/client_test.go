// Package mcp tests `vigil mcp` and its proxy with the official client and a real daemon.
package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
)

// The versions of the protocol with sessions, and without.
const (
	sessions  = "2025-11-25"
	stateless = "2026-07-28"
)

const (
	everything = "node /opt/rig/mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
	standIn    = `VIGIL0\w+`
	marker     = `\[REDACTED-BY-VIGIL\]`
)

type args = map[string]any

// labBox is a box with a daemon, the lab server, and a file of credentials for it.
type labBox struct {
	*boxtest.Machine
	// credential is in no other file.
	credential string
}

func newLabBox(tb testing.TB) labBox {
	tb.Helper()
	s := labBox{Machine: boxtest.New(tb), credential: boxtest.NewSecret()}
	self, err := os.ReadFile("/proc/self/exe")
	s.Must(err)
	s.Must(os.WriteFile(s.path(lab), self, 0o755))
	s.Lay("home/lab.env", "\ufeff# The lab\r\n\r\nexport LAB_TOKEN="+s.credential+"\r\nLAB_URL=https://tools.example\r\n")
	s.Lay(".vigil.toml", "[tools]\nask = [\"mcp__lab__confirm*\"]\n")
	s.StartDaemon()
	return s
}

// run runs a subtest in the same box.
func (s labBox) run(name string, test func(labBox)) {
	s.T.(*testing.T).Run(name, func(t *testing.T) {
		s.Machine = s.In(t)
		s.Human("rm -f " + received)
		test(s)
	})
}

// path returns where this process sees a file of the box.
func (s labBox) path(name string) string { return filepath.Join(s.Box.StateDir(), "../../..", name) }

func (s labBox) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

// client is the official one, connected to a command in the box.
type client struct {
	labBox
	session *sdk.ClientSession
	stderr  string
}

// open starts a command as the user, with FIFOs for its streams.
func (s labBox) open(command string) (_ *sdk.IOTransport, stderr string) {
	s.T.Helper()
	name := "/tmp/" + rand.Text()
	for _, fifo := range []string{s.path(name + ".in"), s.path(name + ".out")} {
		s.Must(errors.Join(syscall.Mkfifo(fifo, 0o600), os.Chown(fifo, box.UID, box.UID)))
	}
	// Pipes stand between, as a client's would: a FIFO is a file to the gate.
	s.Human(fmt.Sprintf("(cat %[1]s.in | %[2]s 2>%[1]s.err | cat >%[1]s.out) >/dev/null 2>&1 &", name, command))
	in, err := os.OpenFile(s.path(name+".in"), os.O_WRONLY, 0)
	s.Must(err)
	out, err := os.Open(s.path(name + ".out"))
	s.Must(err)
	return &sdk.IOTransport{Reader: out, Writer: in}, name + ".err"
}

func (s labBox) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), box.Patience())
	s.T.Cleanup(cancel)
	return ctx
}

func (s labBox) connect(version, command string, options *sdk.ClientOptions) client {
	s.T.Helper()
	transport, stderr := s.open(command)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).
		Connect(s.context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		s.T.Fatalf("%s: %v\n%s", command, err, s.read(stderr))
	}
	s.T.Cleanup(func() {
		_ = session.Close()
		if printed := s.read(stderr); s.T.Failed() && printed != "" {
			s.T.Logf("%s printed:\n%s", command, printed)
		}
	})
	return client{s, session, stderr}
}

// call returns a result's text, after "failed: " or "error: " if it is not a success.
func (c client) call(name string, arguments args) string {
	if arguments == nil {
		arguments = args{} // the client would send null
	}
	result, err := c.session.CallTool(c.context(), &sdk.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return "error: " + err.Error()
	}
	var text strings.Builder
	if result.IsError {
		text.WriteString("failed: ")
	}
	for _, content := range result.Content {
		if content, ok := content.(*sdk.TextContent); ok {
			text.WriteString(content.Text + "\n")
		}
	}
	return text.String()
}

// descriptions lists the tools, a line each.
func (c client) descriptions() string {
	c.T.Helper()
	var text strings.Builder
	for tool, err := range c.session.Tools(c.context(), nil) {
		c.Must(err)
		text.WriteString(tool.Name + ": " + tool.Description + "\n")
	}
	return text.String()
}

// journal collects what a client's handlers are told.
type journal struct {
	mu   sync.Mutex
	text string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text += line + "\n"
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text
}

// person answers each of VIGIL's questions the same way, and accepts any other.
func person(allows bool, asked *journal) *sdk.ClientOptions {
	return &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		asked.add(r.Params.Message)
		if !strings.HasPrefix(r.Params.Message, "VIGIL") {
			return &sdk.ElicitResult{Action: "decline"}, nil
		}
		return &sdk.ElicitResult{Action: "accept", Content: args{"allow": allows}}, nil
	}}
}
