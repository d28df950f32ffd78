package keyboard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"vigil/sensor"
)

func TestWhatATmuxCommandCanDo(t *testing.T) {
	for want, commands := range map[effect][]string{
		looks: {"ls", "-L dev ls", "new -d -s dev npm", "new-session -s dev -d", "capture-pane -p -t dev", "kill-session -t dev ; ls", "display -p #{pane_id}"},
		types: {"send-keys -t dev C-c", "ls ; send 2", "paste-buffer", "select-pane -t 1"},
		arranges: {
			"", "attach", "new", "new -s -d", "new -d -A -s dev", "new ; ls -d", "run-shell -d 60 true", "set-hook -g alert-bell x", "bind 1 send 2",
			"ls; source-file x", "-f x ls", "-C ls", "send-keys -K :", "display #(true)", "ls -F #{E:x}", "pipe-pane -I true", "sendk 2",
		},
	} {
		for _, command := range commands {
			if got := readTmux(strings.Fields(command)); got != want {
				t.Errorf("tmux %s: %d, want %d", command, got, want)
			}
		}
	}
}

type kernel struct {
	running []sensor.Followed
	lost    uint64
}

func (k *kernel) Processes() ([]sensor.Followed, error) { return k.running, nil }
func (k *kernel) Health() (sensor.Health, error)        { return sensor.Health{LostFacts: k.lost}, nil }

// serverCalled starts a process whose program has this name.
func serverCalled(t *testing.T, name string) (pid int) {
	path := filepath.Join(t.TempDir(), name)
	program, err := os.ReadFile("/bin/sleep")
	if err == nil {
		err = os.WriteFile(path, program, 0o700)
	}
	cmd := exec.CommandContext(t.Context(), path, "600")
	cmd.Args[0], cmd.Env = "sleep", []string{"KONSOLE_DBUS_SERVICE=:1.7"}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process.Pid
}

func TestWhichContactsCouldHavePressedAButton(t *testing.T) {
	const uid = 1000
	xorg, systemd, postgres := serverCalled(t, "Xorg"), serverCalled(t, "systemd"), serverCalled(t, "postgres")
	display, bus := sensor.Contact{Server: xorg}, sensor.Contact{Server: systemd, Socket: "/run/user/1000/bus"}
	client := sensor.Process{UID: uid, Call: 7, PID: 70, ID: 700}
	leaves := func(p sensor.Process) func(*Log, *kernel) {
		return func(_ *Log, k *kernel) { k.running = []sensor.Followed{{Process: p}} }
	}
	for _, row := range []struct {
		name    string
		contact sensor.Contact
		// ago is how long before the question it was made.
		ago    time.Duration
		before func(*Log, *kernel)
		want   string
	}{
		{"the display", display, 0, nil, "display"},
		{"the display, a moment before", display, justBefore / 2, nil, "display"},
		{"the display, long before", display, time.Minute, nil, ""},
		{"long before, with a child that still runs", display, time.Minute, leaves(sensor.Process{Call: 7, PID: 71}), "display"},
		{"long before, while another call runs", display, time.Minute, leaves(sensor.Process{Call: 8, PID: 80}), ""},
		{"a program that is only called xclip", display, 0, func(l *Log, _ *kernel) {
			l.Executed(client, sensor.Exec{Program: sensor.File{Path: "/tmp/xclip"}, Argv: []string{"xclip"}}, nil)
		}, "display"},
		{"the bus", bus, 0, nil, "bus konsole"},
		{"systemd itself", sensor.Contact{Server: systemd, Socket: "/run/user/1000/systemd/private"}, 0, nil, "bus"},
		{"a key agent that systemd listens for", sensor.Contact{Server: systemd, Socket: "/run/user/1000/gcr/ssh"}, 0, nil, ""},
		{"a database", sensor.Contact{Server: postgres, Socket: "/tmp/.s.PGSQL.5432"}, 0, nil, ""},
		{"a lost event", sensor.Contact{Server: postgres}, 0, func(_ *Log, k *kernel) { k.lost++ }, "bus display konsole"},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				k := new(kernel)
				l := New(k)
				if row.before != nil {
					row.before(l, k)
				}
				l.Note(client, row.contact)
				time.Sleep(row.ago)
				shown := time.Now()
				for route, doubt := range map[string]string{
					"bus": l.DoubtBus(uid, systemd, shown), "display": l.DoubtDisplay(uid, shown), "konsole": l.DoubtKonsole(uid, postgres, shown),
				} {
					if (doubt != "") != strings.Contains(row.want, route) {
						t.Errorf("by the %s: %q", route, doubt)
					}
				}
				if doubt := l.DoubtDisplay(uid+1, shown); doubt != "" && k.lost == 0 {
					t.Errorf("for another user: %q", doubt)
				}
			})
		})
	}
}
