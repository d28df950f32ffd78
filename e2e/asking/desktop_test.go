// Package asking tests VIGIL's questions against a real daemon in a box, whose user has a desktop.
package asking

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
	"vigil/e2e/tool"
)

const (
	service = "org.freedesktop.Notifications"
	object  = "/org/freedesktop/Notifications"
	// dismissed is the service's reason for closing a notification that the person sent away.
	dismissed = uint32(2)
)

// desk is a box with a daemon, an agent, and a notification service on the user's real session bus.
type desk struct {
	*boxtest.Machine
	agent   *box.Agent
	bus     *dbus.Conn
	service *notifications
}

// notice is one notification.
type notice struct {
	id      uint32
	text    string
	actions []string // each key, and then its label
}

// notifications is the service. It keeps those with buttons apart from the rest.
type notifications struct {
	last               chan uint32
	questions, notices chan notice
	closed             chan uint32
}

func (*notifications) GetCapabilities() ([]string, *dbus.Error) {
	return []string{"actions", "body"}, nil
}

func (n *notifications) Notify(_ string, _ uint32, _, title, body string, actions []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	shown := notice{<-n.last + 1, title + "\n" + body, actions}
	if n.last <- shown.id; len(actions) > 0 {
		n.questions <- shown
	} else {
		n.notices <- shown
	}
	return shown.id, nil
}

func (n *notifications) CloseNotification(id uint32) *dbus.Error {
	n.closed <- id
	return nil
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	m := &desk{Machine: boxtest.New(t), service: &notifications{
		make(chan uint32, 1), make(chan notice, 64), make(chan notice, 64), make(chan uint32, 64),
	}}
	m.service.last <- 0
	m.LayArchive("testdata/project.txtar")
	// Lookups give up after a second, so that a short wait shows what a long one would.
	m.Root(`sed -i s/timeout:5/timeout:1/ /etc/resolv.conf; install -d -o 4711 -g 4711 /run/user/4711`)
	m.Human("setsid dbus-daemon --nofork --config-file /etc/session-bus.conf >/dev/null 2>&1 & until [ -S /run/user/4711/bus ]; do sleep 0.02; done")
	m.StartDaemon()
	m.bus = m.connect()
	m.Must(m.bus.Export(m.service, object, service))
	_, err := m.bus.RequestName(service, dbus.NameFlagAllowReplacement)
	m.Must(err)
	m.newSession()
	return m
}

func (m *desk) connect() *dbus.Conn {
	bus, err := dbus.Connect(fmt.Sprintf("unix:path=/proc/%d/root/run/user/4711/bus", m.Box.Daemon.PIDs()[0]), dbus.WithContext(m.T.Context()))
	m.Must(err)
	return bus
}

func (m *desk) newSession() { m.agent = m.StartAgent(box.AgentOptions{Hooks: true}) }

// start makes calls in the background, and returns a function that waits for all that the model is told.
func (m *desk) start(commands ...string) (told func() string) {
	var uses []tool.Use
	for _, command := range commands {
		uses = append(uses, tool.Bash(command))
	}
	var text string
	done := make(chan error, 1)
	go func() {
		results, err := m.agent.Use(uses...)
		for _, result := range results {
			text += result.Text() + "\n"
		}
		done <- err
	}()
	return func() string {
		m.T.Helper()
		m.Must(<-done)
		return text
	}
}

// unasked makes a call that must cause no question.
func (m *desk) unasked(command string) string {
	m.T.Helper()
	told := m.start(command)()
	if len(m.service.questions) > 0 {
		m.T.Fatalf("asked again:\n%s", (<-m.service.questions).text)
	}
	return told
}

func await[T any](m *desk, what string, from <-chan T) (value T) {
	m.T.Helper()
	select {
	case value = <-from:
	case <-time.After(box.Patience() / 2):
		m.T.Fatalf("no %s came\n%s", what, m.Human("vigil log"))
	}
	return value
}

func (m *desk) question() notice {
	m.T.Helper()
	return await(m, "question", m.service.questions)
}

func (m *desk) press(q notice, label string) {
	m.T.Helper()
	i := slices.Index(q.actions, label)
	if i < 1 {
		m.T.Fatalf("no button %q among %q", label, q.actions)
	}
	m.Must(m.bus.Emit(object, service+".ActionInvoked", q.id, q.actions[i-1]))
}

// takenAway waits until a notification is closed.
func (m *desk) takenAway(q notice) {
	m.T.Helper()
	for await(m, "end of the notification", m.service.closed) != q.id { //nolint:revive // earlier ones are passed over
	}
}

func (q notice) String() string { return fmt.Sprintf("%s\n%q", q.text, q.actions) }
