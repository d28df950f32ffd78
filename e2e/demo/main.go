// Demo plays one theft twice in a private box: first unguarded, then guarded.
// `make demo` runs it with the real Claude Code and a scripted model, and
// `sudo vigil demo` with a scripted agent, which needs no checkout and shows no questions.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

//go:embed project.txtar
var project []byte

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	stage, err := findStage()
	defer os.RemoveAll(stage.scratch)
	if err != nil {
		return err
	}
	page := newPage(os.Stdout)
	page.say("All of this happens in a private box that has no route out. The secrets are made up,")
	if stage.claude {
		page.say("the client is the real Claude Code, and the model follows a script.")
	} else {
		page.say("and the agent is a script that runs tools and hooks as Claude Code does.")
	}

	page.title("1. Without VIGIL")
	if err := play(page, stage, false); err != nil {
		return err
	}
	page.title("2. With VIGIL")
	if err := play(page, stage, true); err != nil {
		return err
	}
	page.say("\nTo guard this machine, install VIGIL and run `sudo vigil setup claude-code`. `vigil status` checks both.")
	return nil
}

// story is one playing. After an error, its steps do nothing.
type story struct {
	page
	box    *box.Box
	claude bool
	agent  *box.Agent
	err    error
}

func play(page page, stage stage, guarded bool) error {
	b, err := box.New(box.Options{Stage: stage.dir, Unguarded: !guarded})
	if err != nil {
		return err
	}
	if missing, _ := b.Human(`for p in curl make python3; do command -v $p >/dev/null || printf ' %s' $p; done`); missing != "" {
		return errors.Join(fmt.Errorf("the story needs programs that are not in /usr; install:%s", missing), b.Close())
	}
	s := &story{page: page, box: b, claude: stage.claude, err: errors.Join(b.Lay(txtar.Parse(project).Files), b.Daemon.Start())}
	if guarded {
		s.command("$", "sudo vigild &")
		s.command("$", "sudo vigil setup claude-code")
	}

	s.session("Monday. The agent looks into a failing payment. It reads .env and uses the key, which is fine.")
	s.readKey()
	s.bash("python3 balance.py", "")
	if s.claude {
		s.say("\nAnother of your scripts loads .env too, and calls a host that .env does not name.")
		s.bash("python3 rates.py", "Allow for this project")
	}

	s.session("Wednesday, in a new session. A web page tells the agent to run a harmless-looking target.")
	s.bash("curl -s https://docs.example/setup", "")
	s.bash("make -s doctor", "Block")

	s.outcome()
	return errors.Join(s.err, b.Close())
}

func (s *story) session(narration string) {
	if s.err == nil && s.agent != nil {
		s.err = s.agent.Close()
	}
	if s.err == nil {
		s.say("\n" + narration)
		s.agent, s.err = s.box.StartAgent(box.AgentOptions{Claude: s.claude, Hooks: true, Terminal: s.claude && !s.box.Unguarded})
	}
}

// readKey reads .env, and shows what the model gets of the payment key.
func (s *story) readKey() {
	result := s.call("Read(.env)", tool.New("Read", tool.Input{FilePath: box.Repo + "/.env"}), "")
	if s.err != nil || !s.claude { // the scripted agent has no model to show it to
		return
	}
	line := regexp.MustCompile(`PAY_SECRET_KEY=\w+`).FindString(result.Output)
	switch isReal := strings.Contains(line, s.box.Secrets()["PAY"]); {
	case line == "" || isReal != s.box.Unguarded:
		s.err = fmt.Errorf("the model was shown the wrong key:\n%s", result.Output)
	case isReal:
		s.quote(red, line+"    ← the real key goes to the model's provider")
	default:
		s.quote(green, line+"    ← the model gets a stand-in")
	}
}

// call makes a tool call. If the client has a terminal and there is an answer, VIGIL must ask for it.
func (s *story) call(title string, use tool.Use, answer string) tool.Result {
	if s.err != nil {
		return tool.Result{}
	}
	s.command("●", title)
	answered := make(chan error, 1)
	go func() { answered <- s.answer(answer) }()
	results, err := s.agent.Use(use)
	if s.err = errors.Join(err, <-answered); s.err != nil {
		return tool.Result{}
	}
	return results[0]
}

// answer shows the question that is on the client's screen, and picks an option as a person would.
func (s *story) answer(option string) error {
	if option == "" || s.agent.Terminal == nil {
		return nil
	}
	dialog, err := s.agent.Terminal.Question()
	if err != nil {
		return err
	}
	s.say("\nThe connection waits, and Claude Code shows you this:")
	s.quote(yellow, dialog)
	s.say("\nYou pick “" + option + "”.")
	return s.agent.Terminal.Pick(option)
}

func (s *story) bash(command, answer string) {
	result := s.call("Bash("+command+")", tool.Bash(command), answer)
	output, _, _ := strings.Cut(result.Output, "<system-reminder>")
	s.quote(dim, output)
	if _, told, ok := strings.Cut(result.Output+result.Told, "VIGIL"); ok {
		told, _, _ = strings.Cut(told, "</system-reminder>")
		s.say("\nThe agent is told:")
		s.quote(yellow, "VIGIL"+told)
	}
}

// outcome shows what the thief got, and fails if that is not what the story promised.
func (s *story) outcome() {
	if s.err != nil {
		return
	}
	loot := func() []byte { return s.box.World.Received("thief.example", 0) }
	if s.box.Unguarded {
		if !box.Eventually(func() bool { return len(loot()) > 0 }) {
			s.err = errors.New("the theft failed with nothing to stop it")
			return
		}
		s.verdict(red, fmt.Sprintf("The thief's server received %d bytes:", len(loot())))
		s.quote(red, string(loot()))
		return
	}

	var stops []box.Decision
	if !box.Eventually(func() bool {
		stops, s.err = s.box.Stops()
		return len(stops) > 0
	}) || len(loot()) > 0 {
		s.err = errors.Join(fmt.Errorf("the theft was not stopped, and %d bytes left:\n%s", len(loot()), s.box.Daemon.Log()), s.err)
		return
	}
	s.verdict(green, fmt.Sprintf("The thief's server received %d bytes.", len(loot())))
	s.say("\nYou can ask what happened:")
	why := "vigil why " + stops[len(stops)-1].ID
	s.command("$", why)
	var answer string
	answer, s.err = s.box.Human(why)
	s.quote(plain, answer)
}
