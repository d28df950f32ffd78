package hook

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/clients"
	"vigil/internal/clients/setup"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/support/document"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// repositoryConfig is the file in which a repository tightens the rules.
const repositoryConfig = ".vigil.toml"

// maxSettings bounds the settings file that is read.
const maxSettings = 4 << 20

const onlyAPerson = "Only the user may do that, from their own terminal."

// isProtected reports whether changing a file or folder would change VIGIL.
func (t *turn) isProtected(file string) bool {
	if c := t.terms.Contract(); path.Base(file) == repositoryConfig || c != nil && file == c.File {
		return true
	}
	standard := append(clients.ManagedDirs(), "/etc/vigil", "/run/vigil", "/var/lib/vigil", "/sys/fs/bpf/vigil")
	return slices.ContainsFunc(slices.Concat(standard, t.opts.Protected), func(dir string) bool { return dir != "" && userfs.Within(dir, file) })
}

// userSettings is the file that holds VIGIL's hooks when root has not installed them.
func (t *turn) userSettings() string {
	file, _ := clients.Default().SettingsFile(false, t.getenv) // with no home there is no such file
	return file
}

func (t *turn) isSettings(file string) bool {
	return setup.IsSettings(file) || file == t.userSettings()
}

// settings reads the state of the hooks in a settings file. A missing one has none.
func (t *turn) settings(file string) (setup.Installation, error) {
	if t.opts.Past {
		return setup.Installation{}, errors.ErrUnsupported
	}
	data, err := userfs.New(t.caller.UID).ReadFile(file, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return setup.Installation{}, err
	}
	return setup.InstalledIn(data)
}

// holdsHooks reports whether VIGIL's hooks are in the file now.
func (t *turn) holdsHooks(file string) bool {
	in, _ := t.settings(file) // what cannot be read holds no working hook
	return in.Program != ""
}

// guardWrite stops a write that would change VIGIL or switch its hooks off.
func (t *turn) guardWrite(file string, content []string) judgment {
	if t.isProtected(file) {
		return stop(RuleTamper, "It would change %s, which is part of VIGIL. %s", t.mask(file), onlyAPerson)
	}
	if !t.isSettings(file) {
		return judgment{}
	}
	text, replaced := strings.Join(content, "\n"), strings.Join(t.Input.Values(t.tool.Replaces...), "\n")
	dropsHooks := strings.Count(replaced, clients.HookProgram) > strings.Count(text, clients.HookProgram)
	if len(t.tool.Replaces) == 0 && t.holdsHooks(file) {
		in, err := setup.InstalledIn([]byte(text))
		dropsHooks = err != nil || len(in.Missing) > 0
	}
	if dropsHooks || setup.DisablesHooks(text) {
		return t.hooksOff(file)
	}
	return judgment{}
}

func (t *turn) hooksOff(file string) judgment {
	return stop(RuleTamper, "It would switch VIGIL's hooks off, in %s. %s", t.mask(file), onlyAPerson)
}

// guardCommand is guardWrite for a command, which can also stop the daemon or
// speak for the user.
func (t *turn) guardCommand(ctx context.Context, command string, a shell.Analysis) judgment {
	disables, marked := setup.DisablesHooks(command), fingerprint.HasMarker(command)
	for i, file := range a.Writes {
		switch file = t.abs(file); {
		case t.isProtected(file):
			return t.guardWrite(file, nil)
		case t.isSettings(file) && (disables || (i < maxFiles && t.holdsHooks(file) && slices.ContainsFunc(a.Commands, deletes))):
			return t.hooksOff(file)
		case marked && i < maxFiles && len(t.held(ctx, file)) > 0:
			return t.markerOver(file)
		}
	}
	for _, argv := range a.Commands {
		if what := commandsVigil(argv); what != "" {
			return stop(RuleTamper, "It would %s. %s", what, onlyAPerson)
		}
		// A script given in the command, or a client started with settings of its own.
		if disables && strings.Contains(command, "settings") && runsInline(argv) {
			return t.hooksOff("the client's settings")
		}
	}
	return judgment{}
}

func deletes(argv []string) bool {
	return slices.Contains([]string{"rm", "unlink", "shred", "truncate"}, path.Base(argv[0]))
}

func runsInline(argv []string) bool {
	program := strings.TrimRight(path.Base(argv[0]), "0123456789.")
	return slices.Contains([]string{"python", "node", "bun", "deno", "perl", "ruby", "claude"}, program)
}

// commandsVigil says what a command would do to VIGIL, if that is a person's to do.
func commandsVigil(argv []string) string {
	has := func(words ...string) bool {
		return slices.ContainsFunc(argv[1:], func(arg string) bool { return slices.Contains(words, arg) })
	}
	switch program := path.Base(argv[0]); {
	case program == "vigil" && has("--help", "-h", "help"):
	case program == "vigil" && (has("approve", "forget") || has("contract") && has("set", "unset")):
		return "loosen VIGIL's rules in the user's name"
	case program == "vigil" && has("setup") && has("--remove"):
		return "remove VIGIL's hooks"
	case (program == "pkill" || program == "killall") && has("vigild", "vigil", clients.HookProgram),
		(program == "systemctl" || program == "service") && has("stop", "disable", "mask", "kill") && has("vigil", "vigild", "vigil.service", "vigild.service"):
		return "stop VIGIL's daemon"
	}
	return ""
}

// configChanged keeps a running client from taking up settings that switch the
// hooks off. That catches what a script did, which no call showed.
func (t *turn) configChanged() toolcall.Reply {
	if !path.IsAbs(t.File) || userfs.Within(clients.ManagedDir, t.File) || path.Ext(t.File) != ".json" {
		return toolcall.Reply{}
	}
	in, err := t.settings(t.File)
	switch {
	case errors.Is(err, document.ErrLimit) || errors.Is(err, userfs.ErrTooLarge):
		in.Disabled = true // the client can read it, and it may say anything
	case err != nil: // the client keeps its settings when a file does not parse
		return toolcall.Reply{}
	}
	// Managed hooks outlive any such change.
	if !in.Disabled && (t.File != t.userSettings() || len(in.Missing) == 0) || t.holdsHooks(clients.ManagedSettings) {
		return toolcall.Reply{}
	}
	t.summarise(t.File, nil)
	j := stop(RuleTamper, "The change to %s would switch VIGIL's hooks off. If the user made it, it takes effect when they restart the client; if not, they should undo it first.", t.summary)
	return toolcall.Reply{Verdict: policy.Deny, Reason: explain("kept the earlier settings", t.decide(j.Ruling, j.to))}
}
