package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"vigil/internal/support/document"
	"vigil/internal/support/shell"
)

const (
	// ManagedDir holds the settings that only root can write, and that neither a
	// user's nor a repository's can switch off.
	ManagedDir = "/etc/claude-code"
	// ManagedSettings is VIGIL's own file among them.
	ManagedSettings = ManagedDir + "/managed-settings.d/vigil.json"
	// HookProgram is the name by which VIGIL's hooks are told from others.
	HookProgram = "vigil-hook"
)

type hookEntry struct {
	Name      string   `json:"name,omitzero"`
	Type      string   `json:"type"`
	Command   string   `json:"command"`
	Args      []string `json:"args,omitzero"` // even an empty list means that no shell is started
	Timeout   int      `json:"timeout"`
	OnFailure string   `json:"onFailure,omitzero"`
}

// entry is the hook for one event. Only Claude Code can start it without a shell.
func (c Client) entry(event, hook string, args []string) (hookEntry, error) {
	entry := hookEntry{Type: "command", Timeout: c.timeout}
	if c.Name == ClaudeCode {
		entry.Command, entry.Args = hook, append([]string{}, args...)
		if event == eventPreTool {
			entry.OnFailure = "block"
		}
		return entry, nil
	}
	if c.Name == GeminiCLI {
		entry.Name = HookProgram
	}
	var err error
	entry.Command, err = shell.Exec(slices.Concat([]string{hook, "--client", c.Name}, args))
	return entry, err
}

// HookOf returns the program and the client in a shell command that does nothing
// but become VIGIL's hook. For any other command they are empty.
func HookOf(command string) (program, client string) {
	if !strings.Contains(command, HookProgram) {
		return "", ""
	}
	argv := shell.Executed(command)
	if len(argv) < 3 || filepath.Base(argv[0]) != HookProgram || argv[1] != "--client" {
		return "", ""
	}
	return argv[0], argv[2]
}

// Setup is Claude Code's.
func Setup(file, hook string, args []string) (changed bool, err error) {
	return claudeCode().Setup(file, hook, args)
}

// Setup makes the settings file run the program at the absolute path hook, with
// args, on every event that VIGIL needs. All else in the file stays. It reports
// whether anything changed.
func (c Client) Setup(file, hook string, args []string) (changed bool, err error) {
	if !filepath.IsAbs(hook) || filepath.Base(hook) != HookProgram {
		return false, fmt.Errorf("the hook must be an absolute path to %s, not %q", HookProgram, hook)
	}
	wanted := map[string]jsontext.Value{}
	for _, event := range c.events {
		entry, err := c.entry(event, hook, args)
		if err != nil {
			return false, fmt.Errorf("the hook's command: %w", err)
		}
		wanted[event] = marshal(object{{"hooks", marshal([]hookEntry{entry})}})
	}
	return c.install(file, wanted)
}

// Remove takes VIGIL's hooks out of the settings file, and reports whether there
// were any. All else in the file stays.
func (c Client) Remove(file string) (changed bool, err error) { return c.install(file, nil) }

func (c Client) install(file string, wanted map[string]jsontext.Value) (bool, error) {
	changed, err := c.editHooks(file, wanted)
	if err != nil || c.Name != Codex || file != c.Managed {
		return changed, err
	}
	required, err := requireHooks(file, wanted != nil)
	return changed || required, err
}

// hooksOn is the managed setting that keeps Gemini CLI's hooks from being switched off all at once.
const hooksOn = `{"enabled":true}`

// editHooks drops VIGIL's hooks from each event that it uses, adds the wanted
// groups, and saves the file if that made a difference.
func (c Client) editHooks(file string, wanted map[string]jsontext.Value) (bool, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	settings, hooks, err := c.parseSettings(data)
	if err != nil {
		return false, fmt.Errorf("%s is left as it is: %w", file, err)
	}
	before, hooksBefore := slices.Clone(settings), slices.Clone(hooks)
	for _, event := range c.events {
		groups, _, err := splitGroups(hooks.get(event))
		if err != nil {
			return false, fmt.Errorf("%s is left as it is: hooks.%s: %w", file, event, err)
		}
		if wanted != nil {
			groups = append(groups, wanted[event])
		}
		hooks.set(event, marshal(groups), len(groups) > 0)
	}
	if bytes.Equal(marshal(hooksBefore), marshal(hooks)) {
		return false, nil
	}
	settings.set("hooks", marshal(hooks), len(hooks) > 0)
	if config := settings.get("hooksConfig"); c.Name == GeminiCLI && file == c.Managed && (config.Kind() == 'n' || string(marshal(config)) == hooksOn) {
		settings.set("hooksConfig", jsontext.Value(hooksOn), wanted != nil)
	}
	if data = bytes.TrimPrefix(data, byteOrderMark); len(before) > 0 && !jsontext.Value(data).IsValid(lenient()) {
		return true, patchFile(file, data, before.changes("", settings))
	}
	if len(settings) == 0 && (file == c.Managed || c.Name == Codex || filepath.Base(file) == filepath.Base(ManagedSettings)) {
		return true, os.Remove(file)
	}
	out := jsontext.Value(marshal(settings))
	if err := out.Indent(jsontext.WithIndent("  ")); err != nil {
		return false, err
	}
	return true, replaceFile(file, append(out, '\n'))
}

// patchFile edits settings that have comments, and keeps those. parseSettings has checked their size.
func patchFile(file string, data []byte, changes []change) error {
	settings, err := hujson.Parse(data)
	if err == nil {
		err = settings.Patch(marshal(changes))
	}
	if err != nil {
		return fmt.Errorf("%s is left as it is: %w", file, err)
	}
	return replaceFile(file, settings.Pack())
}

func (c Client) parseSettings(data []byte) (settings, hooks object, err error) {
	if data = bytes.TrimPrefix(data, byteOrderMark); len(bytes.TrimSpace(data)) == 0 {
		return nil, nil, nil
	}
	if c.Name == GeminiCLI { // it allows comments
		data, err = document.StandardJSON(data)
	} else {
		err = document.CheckJSON(data)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := json.Unmarshal(data, &settings, lenient()); err != nil {
		if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(int(bad.ByteOffset), len(data))], []byte("\n")), err)
		}
		return nil, nil, err
	}
	if err := json.Unmarshal(settings.get("hooks"), &hooks, lenient()); err != nil {
		return nil, nil, fmt.Errorf("hooks: %w", err)
	}
	return settings, hooks, nil
}

// splitGroups parts an event's groups of hooks into everyone else's, and the
// program that VIGIL's own hook runs, if there is one.
func splitGroups(raw jsontext.Value) (others []jsontext.Value, program string, err error) {
	var groups []object
	if err := json.Unmarshal(raw, &groups, lenient()); err != nil {
		return nil, "", err
	}
	for _, group := range groups {
		var entries []jsontext.Value
		if err := json.Unmarshal(group.get("hooks"), &entries, lenient()); err != nil {
			return nil, "", err
		}
		all := len(entries)
		entries = slices.DeleteFunc(entries, func(raw jsontext.Value) bool {
			var entry struct {
				Command string `json:"command"`
			}
			if json.Unmarshal(raw, &entry) != nil {
				return false
			}
			if started, _ := HookOf(entry.Command); started != "" {
				entry.Command = started
			}
			if filepath.Base(entry.Command) != HookProgram {
				return false
			}
			program = entry.Command
			return true
		})
		if len(entries) < all {
			if len(entries) == 0 {
				continue
			}
			group.set("hooks", marshal(entries), true)
		}
		others = append(others, marshal(group))
	}
	return others, program, nil
}

// replaceFile swaps in the new content at once, keeping the file's mode and any
// symbolic link to it.
func replaceFile(file string, data []byte) error {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	if err := makeReadableDir(filepath.Dir(file)); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(file), ".vigil-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(data)
	if err := errors.Join(err, tmp.Chmod(mode), tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), file)
}

// makeReadableDir creates what is missing of a directory whatever the umask: a
// client that cannot read root's settings runs without them, and says nothing.
func makeReadableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeReadableDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// Installation is the state of VIGIL's hooks in one settings file.
type Installation struct {
	File string
	// Program is the hook that the file names; it is empty if there is none.
	Program string
	// Runnable is set when Program exists and is executable.
	Runnable bool
	// Missing lists the events that have no hook.
	Missing []string
	// Disabled is set when the file switches the hooks off.
	Disabled bool
	// listed is set when it does so by naming them.
	listed bool
}

// Working reports whether the file has every hook, and they can run.
func (i Installation) Working() bool { return i.Runnable && len(i.Missing) == 0 && !i.Disabled }

// Installed is Claude Code's.
func Installed(file string) (Installation, error) { return claudeCode().Installed(file) }

// Installed reads the state of the hooks in a settings file, which need not exist.
func (c Client) Installed(file string) (Installation, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Installation{File: file}, err
	}
	in, err := c.installedIn(data)
	in.File = file
	if err != nil {
		return in, fmt.Errorf("%s: %w", file, err)
	}
	info, err := os.Stat(in.Program)
	in.Runnable = err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	return in, nil
}

// Vetoes reports whether a user's settings switch off even the managed hooks, as Gemini CLI's can.
func (c Client) Vetoes(file string) bool {
	in, err := c.Installed(file) // what the client cannot read sets nothing
	return in.listed || c.Name == GeminiCLI && errors.Is(err, document.ErrLimit)
}

var hookClient = regexp.MustCompile(HookProgram + `'? --client ([a-z-]+)`)

// InstalledIn is Installed for a file's content, of whichever client its hooks
// name. It leaves Runnable unset.
func InstalledIn(data []byte) (Installation, error) {
	if name := hookClient.FindSubmatch(data); name != nil {
		if c, ok := Named(string(name[1])); ok {
			return c.installedIn(data)
		}
	}
	return claudeCode().installedIn(data)
}

func (c Client) installedIn(data []byte) (Installation, error) {
	settings, hooks, err := c.parseSettings(data)
	if err != nil {
		return Installation{}, err
	}
	in := Installation{Disabled: string(settings.get("disableAllHooks")) == "true"}
	var config struct {
		Enabled  *bool    `json:"enabled"`
		Disabled []string `json:"disabled"`
	}
	if json.Unmarshal(settings.get("hooksConfig"), &config, lenient()) == nil {
		in.listed = slices.Contains(config.Disabled, HookProgram)
		in.Disabled = in.Disabled || in.listed || config.Enabled != nil && !*config.Enabled
	}
	for _, event := range c.events {
		_, program, err := splitGroups(hooks.get(event))
		switch {
		case err != nil:
			return in, fmt.Errorf("hooks.%s: %w", event, err)
		case program == "":
			in.Missing = append(in.Missing, event)
		default:
			in.Program = program
		}
	}
	return in, nil
}

// IsSettings reports whether the path is a file in which a client's hooks can be switched off.
func IsSettings(file string) bool {
	dir := filepath.Base(filepath.Dir(file))
	switch filepath.Base(file) {
	case "settings.json", "settings.local.json":
		return strings.Contains(dir, "claude") || dir == ".gemini"
	case "hooks.json", "config.toml":
		return dir == ".codex"
	}
	return false
}

// IsSavedResult reports whether the path is where Claude Code keeps a result that
// was too long to show, which may be any tool's.
func IsSavedResult(file string) bool { return filepath.Base(filepath.Dir(file)) == "tool-results" }

// hooksOff matches the setting in JSON, and in a script that would write it.
var hooksOff = regexp.MustCompile(`disableAllHooks[\\"'\]\s]*[:=]\s*(?i:true|!0|1)`)

// othersOff matches Codex's feature flag, and Gemini CLI's switch and its list of hooks not to run.
var othersOff = regexp.MustCompile(`\b(codex_)?hooks["']?\s*=\s*false|hooksConfig[^}]*\benabled[\\"'\]\s]*[:=]\s*(?i:false)|\bdisabled[\\"'\s]*[:=]\s*\[[^\]]*` + HookProgram)

// DisablesHooks reports whether a text, be it settings, a part of them or a script
// that writes them, has the setting that switches all hooks off.
func DisablesHooks(text string) bool {
	if spellsHooksOff(text) {
		return true
	}
	// JSON can spell a key with escapes.
	if !strings.Contains(text, `\u`) {
		return false
	}
	in, err := InstalledIn([]byte(text)) // what does not parse sets nothing
	if errors.Is(err, document.ErrLimit) {
		return spellsHooksOff(asciiEscapes().Replace(text))
	}
	return in.Disabled
}

func spellsHooksOff(text string) bool {
	return strings.Contains(text, "disableAllHooks") && hooksOff.MatchString(text) ||
		(strings.Contains(text, "hooks") || strings.Contains(text, HookProgram)) && othersOff.MatchString(text)
}

// asciiEscapes undoes JSON's \u escapes of ASCII characters.
func asciiEscapes() *strings.Replacer {
	var pairs []string
	for c := ' '; c <= '~'; c++ {
		pairs = append(pairs, fmt.Sprintf(`\u%04x`, c), string(c), fmt.Sprintf(`\u%04X`, c), string(c))
	}
	return strings.NewReplacer(pairs...)
}
