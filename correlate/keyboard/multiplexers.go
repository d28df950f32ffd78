package keyboard

import (
	"slices"
	"strings"

	"vigil/internal/support/lazy"
)

// multiplexers reads the arguments of each program that is its own server's client. Agents use them for dev servers,
// so the commands that cannot type must not cost a person their answer. Whatever is not known may do anything.
var multiplexers = map[string]func(args []string) effect{"tmux": readTmux, "screen": readScreen}

// tmuxCommands has the effects of tmux's commands. What the server starts for one joins the call, and is watched with it.
var tmuxCommands = func() map[string]effect {
	commands := map[string]effect{}
	for name := range strings.FieldsSeq(`
		new new-session neww new-window splitw split-window kill-session killw kill-window killp kill-pane
		has has-session ls list-sessions lsw list-windows lsp list-panes lsc list-clients
		capturep capture-pane showb show-buffer loadb load-buffer display display-message
		show show-options showenv show-environment renamew rename-window`) {
		commands[name] = looks
	}
	for name := range strings.FieldsSeq(`send send-keys pasteb paste-buffer selectw select-window selectp select-pane`) {
		commands[name] = types
	}
	return commands
}()

var (
	// tmuxJob matches a format that runs a command, or has a modifier, which can put one together.
	tmuxJob = lazy.Regexp(`#\(|#\{[^}]*:`)
	// tmuxOwnKeys matches the flags of send-keys that address tmux itself, and so its command prompt.
	tmuxOwnKeys = lazy.Regexp(`^-[A-Za-z]*[KXM]`)
)

func readTmux(args []string) effect {
	for len(args) >= 2 && (args[0] == "-L" || args[0] == "-S") {
		args = args[2:]
	}
	if len(args) == 0 {
		return arranges // it attaches, as a keyboard
	}
	worst, startsCommand, sendsKeys := looks, true, false
	for _, arg := range args {
		word, endsCommand := strings.CutSuffix(arg, ";")
		if startsCommand {
			worst, sendsKeys = min(worst, tmuxCommands[word]), strings.HasPrefix(word, "send")
		}
		if tmuxJob().MatchString(word) || sendsKeys && tmuxOwnKeys().MatchString(word) {
			return arranges
		}
		startsCommand = endsCommand
	}
	if attaches(args) {
		return arranges
	}
	return worst
}

// tmuxDetached matches the flags of a new-session that does not attach, and tmuxOrAttach those of one that may after all.
var tmuxDetached, tmuxOrAttach = lazy.Regexp(`^-[EP]*d[EPs]*$`), lazy.Regexp(`^-[A-Za-z]*A`)

// attaches reports whether the client may stay as a session's terminal, which the call could then type at.
func attaches(args []string) bool {
	for i, arg := range args {
		if name := strings.TrimSuffix(arg, ";"); name != "new" && name != "new-session" {
			continue
		}
		flags := args[i+1:]
		end := slices.IndexFunc(flags, tmuxDetached().MatchString)
		if end < 0 || strings.HasSuffix(arg, ";") || !areValueFlags(flags[:end]) || slices.ContainsFunc(flags, tmuxOrAttach().MatchString) {
			return true
		}
	}
	return false
}

// areValueFlags reports whether args are only pairs of a flag of new-session and its value.
func areValueFlags(args []string) bool {
	for pair := range slices.Chunk(args, 2) {
		if len(pair) < 2 || !slices.Contains([]string{"-s", "-n", "-c", "-e", "-x", "-y"}, pair[0]) || strings.HasSuffix(pair[1], ";") {
			return false
		}
	}
	return true
}

// readScreen knows the two forms that connect to other sessions only to see whether they are alive.
func readScreen(args []string) effect {
	if len(args) > 0 && (args[0] == "-dmS" && len(args) > 2 && !strings.HasPrefix(args[2], "-") || args[0] == "-ls" && len(args) == 1) {
		return looks
	}
	return arranges
}

// loadsOwnCode reports whether a call has given a program variables for the dynamic linker that its agent lacks.
func loadsOwnCode(env, agentEnv []string) bool {
	return slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "LD_") && !slices.Contains(agentEnv, entry) })
}
