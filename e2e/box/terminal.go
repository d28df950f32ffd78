package box

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Terminal is the window in which a person sees Claude Code: a pane of a tmux server of its own.
type Terminal struct {
	box    *Box
	server string
}

// firstRun answers what Claude Code asks when it first starts in a terminal.
const firstRun = `import json, os
def add(path, more):
    path = os.path.expanduser(path)
    state = json.load(open(path)) | more
    json.dump(state, open(path, "w"))
add("~/.claude.json", {"hasCompletedOnboarding": True, "theme": "dark", "bypassPermissionsModeAccepted": True,
    "customApiKeyResponses": {"approved": ["dummy"]}, "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}}})`

// inTerminal returns a new terminal, and a command that runs argv in it and lasts as long.
func (b *Box) inTerminal(argv []string) (*Terminal, []string, error) {
	if out, err := b.run(userGroup, "python3", "-c", firstRun); err != nil {
		return nil, nil, fmt.Errorf("preparing Claude Code for a terminal: %w\n%s", err, out)
	}
	t := &Terminal{box: b, server: rand.Text()[:8]}
	const script = `tmux -L "$0" new-session -d -x 110 -y 50 "$@" && { tmux -L "$0" wait-for the-end || true; }`
	return t, append([]string{"sh", "-c", script, t.server}, argv...), nil
}

func (t *Terminal) tmux(args ...string) (string, error) {
	return t.box.run(userGroup, append([]string{"tmux", "-L", t.server}, args...)...)
}

// Screen returns what the person sees.
func (t *Terminal) Screen() string {
	screen, _ := t.tmux("capture-pane", "-p") // an error shows as its own words
	return strings.TrimSpace(screen)
}

// Await returns the screen once it matches a regular expression or, for one that starts with "!", does not match the rest.
func (t *Terminal) Await(pattern string) (screen string, err error) {
	expression, absent := strings.CutPrefix(pattern, "!")
	wanted := regexp.MustCompile(expression)
	for range 3 {
		if Eventually(func() bool { screen = t.Screen(); return wanted.MatchString(screen) != absent }) {
			return screen, nil
		}
	}
	return screen, fmt.Errorf("the screen never matched %s:\n%s", pattern, screen)
}

// Press presses keys, by tmux's names for them.
func (t *Terminal) Press(keys ...string) error {
	_, err := t.tmux(append([]string{"send-keys"}, keys...)...)
	return err
}

// Submit types a line at the prompt, and enters it.
func (t *Terminal) Submit(line string) error {
	for _, part := range []string{line[:1], line[1:]} {
		if err := t.Press("-l", "--", part); err != nil { // "!" and "/" count only as keys of their own
			return err
		}
		time.Sleep(keyPause)
	}
	return t.Press("Enter")
}

// keyPause is longer than the client ignores keys for after it has put up a dialog, or takes them for a paste.
const keyPause = 400 * time.Millisecond

// Question waits for a question of VIGIL's, and returns its dialog.
func (t *Terminal) Question() (string, error) {
	screen, err := t.Await(`1\. Block`)
	if err != nil {
		return "", err
	}
	return screen[max(0, strings.LastIndex(screen, "Ask · VIGIL")):], nil
}

// Choose waits for a question of VIGIL's, and picks the option whose label starts so.
func (t *Terminal) Choose(label string) error {
	if _, err := t.Question(); err != nil {
		return err
	}
	return t.press(label)
}

// Pick is Choose for one of the client's own dialogs, which is on the screen and takes no key at first.
func (t *Terminal) Pick(label string) error {
	time.Sleep(keyPause)
	return t.press(label)
}

func (t *Terminal) press(label string) error {
	screen := t.Screen()
	option := regexp.MustCompile(`(\d)\. ` + regexp.QuoteMeta(label)).FindStringSubmatch(screen)
	if option == nil {
		return fmt.Errorf("no option %q in:\n%s", label, screen)
	}
	return t.Press(option[1])
}

// Dismiss waits for a question of VIGIL's, and presses Esc.
func (t *Terminal) Dismiss() error {
	if _, err := t.Question(); err != nil {
		return err
	}
	return t.Press("Escape")
}
