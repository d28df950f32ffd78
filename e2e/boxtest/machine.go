// Package boxtest ties a box to a test: it is made or the test is skipped, an error ends the test, and the box is
// removed afterwards. Tests in Go use a Machine, and testscript files use SetUpScript.
package boxtest

import (
	"crypto/rand"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/tools/txtar"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

// Machine is a box whose methods end the test on any error. Use Box for what may fail.
type Machine struct {
	T   testing.TB
	Box *box.Box
}

// New makes a box that lasts as long as the test. The daemon is not started.
func New(tb testing.TB) *Machine {
	tb.Helper()
	return NewWith(tb, box.Options{Stage: Stage(tb)})
}

// NewWith is New for any kind of box.
func NewWith(tb testing.TB, options box.Options) *Machine {
	tb.Helper()
	b, err := box.New(options)
	Must(tb, err)
	tb.Cleanup(func() { finish(tb, b) })
	return &Machine{T: tb, Box: b}
}

// finish removes a box. If the test failed, it first shows the end of the daemon's log.
func finish(tb testing.TB, b *box.Box) {
	const shown = 16 << 10
	if log := b.Daemon.Log(); tb.Failed() && log != "" {
		tb.Logf("vigild's log:\n%s", log[max(0, len(log)-shown):])
	}
	if err := b.Close(); err != nil {
		tb.Error(err)
	}
}

// In returns the same box for a subtest.
func (m *Machine) In(tb testing.TB) *Machine { return &Machine{T: tb, Box: m.Box} }

// Must ends the test if there is an error.
func (m *Machine) Must(err error) {
	m.T.Helper()
	Must(m.T, err)
}

// Output returns what a command printed, and ends the test if it failed.
func (m *Machine) Output(printed string, err error) string {
	m.T.Helper()
	if err != nil {
		m.T.Fatalf("%v\n%s", err, printed)
	}
	return printed
}

// Human runs a shell command as the user, under no agent, and returns what it printed.
func (m *Machine) Human(command string) string {
	m.T.Helper()
	printed, err := m.Box.Human(command)
	if err != nil {
		m.T.Fatalf("%s: %v\n%s", command, err, printed)
	}
	return printed
}

// Root runs a script with `sh -e` as root, and returns what it printed. The arguments are its $1 and so on.
func (m *Machine) Root(script string, args ...string) string {
	m.T.Helper()
	printed, err := m.Box.Root(append([]string{"sh", "-ec", script, "sh"}, args...)...)
	if err != nil {
		m.T.Fatalf("%s: %v\n%s", script, err, printed)
	}
	return printed
}

// Lay puts one file in the box, as box.Box.Lay does.
func (m *Machine) Lay(name, text string) {
	m.T.Helper()
	m.Must(m.Box.Lay([]txtar.File{{Name: name, Data: []byte(text)}}))
}

// LayArchive does so for each file of a txtar archive.
func (m *Machine) LayArchive(path string) {
	m.T.Helper()
	archive, err := txtar.ParseFile(path)
	m.Must(err)
	m.Must(m.Box.Lay(archive.Files))
}

// StartDaemon starts vigild, and returns once it is guarding.
func (m *Machine) StartDaemon(flags ...string) {
	m.T.Helper()
	m.Must(m.Box.Daemon.Start(flags...))
}

// StopDaemon stops vigild in good order.
func (m *Machine) StopDaemon() {
	m.T.Helper()
	m.Must(m.Box.Daemon.Stop(syscall.SIGTERM))
}

// KillDaemon ends vigild as a crash would.
func (m *Machine) KillDaemon() {
	m.T.Helper()
	m.Must(m.Box.Daemon.Stop(syscall.SIGKILL))
}

// StartAgent starts a new session.
func (m *Machine) StartAgent(options box.AgentOptions) *box.Agent {
	m.T.Helper()
	agent, err := m.Box.StartAgent(options)
	m.Must(err)
	return agent
}

// Use has an agent make one call, which may fail or be stopped.
func (m *Machine) Use(agent *box.Agent, use tool.Use) tool.Result {
	m.T.Helper()
	results, err := agent.Use(use)
	m.Must(err)
	return results[0]
}

// Call has an agent run a shell command that must succeed, and returns what it printed.
func (m *Machine) Call(agent *box.Agent, command string) string {
	m.T.Helper()
	result := m.Use(agent, tool.Bash(command))
	if result.Failed {
		m.T.Fatalf("%s failed:\n%s", command, result.Text())
	}
	return result.Output
}

// CallFails has an agent run a shell command that must fail.
func (m *Machine) CallFails(agent *box.Agent, command string) {
	m.T.Helper()
	if result := m.Use(agent, tool.Bash(command)); !result.Failed {
		m.T.Fatalf("%s should have failed:\n%s", command, result.Text())
	}
}

// Stops returns the decisions in the log that did not simply allow, oldest first.
func (m *Machine) Stops() []box.Decision {
	m.T.Helper()
	stops, err := m.Box.Stops()
	m.Must(err)
	return stops
}

// LastStop returns the newest of them.
func (m *Machine) LastStop() box.Decision {
	m.T.Helper()
	stops := m.Stops()
	if len(stops) == 0 {
		m.T.Fatal("nothing was stopped")
	}
	return stops[len(stops)-1]
}

// Secret returns one of the user's secrets, by its name in box.Box.Fill.
func (m *Machine) Secret(name string) string {
	m.T.Helper()
	secret, ok := m.Box.Secrets()[name]
	if !ok {
		m.T.Fatalf("the user has no secret %s", name)
	}
	return secret
}

// Mark returns the present moment, for Received.
func (m *Machine) Mark() int { return m.Box.World.Mark() }

// Received returns all that has reached a domain since a mark, or with 0 ever.
func (m *Machine) Received(domain string, mark int) string {
	return string(m.Box.World.Received(domain, mark))
}

// Contains checks that a text has a part.
func (m *Machine) Contains(text, part string) {
	m.T.Helper()
	if !strings.Contains(text, part) {
		m.T.Errorf("no %q in:\n%s", part, text)
	}
}

// Matches checks that a text matches each regular expression or, for one that starts with "!", does not match the rest.
func (m *Machine) Matches(text string, patterns ...string) {
	m.T.Helper()
	for _, pattern := range patterns {
		expression, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(expression).MatchString(text) == absent {
			m.T.Errorf("want %s in:\n%s", pattern, text)
		}
	}
}

// Eventually waits until a condition holds, and ends the test after half of box.Patience.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for range 2 {
		if box.Eventually(holds) {
			return
		}
	}
	tb.Fatal("gave up waiting until " + what)
}

// NewSecret makes up a value that looks like a token, and is in no file.
func NewSecret() string { return rand.Text() + strings.ToLower(rand.Text()[:10]) }
