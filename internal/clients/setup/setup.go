// Package setup puts VIGIL's hooks and its mod into the clients' settings, takes them out, and reads what state they are in.
package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"vigil/internal/clients"
	"vigil/internal/support/atomicfile"
	"vigil/internal/support/document"
	"vigil/internal/support/lenientjson"
	"vigil/internal/support/shell"
)

type hookEntry struct {
	Name      string   `json:"name,omitzero"`
	Type      string   `json:"type"`
	Command   string   `json:"command"`
	Args      []string `json:"args,omitzero"` // even an empty list means that no shell is started
	Timeout   int      `json:"timeout"`
	OnFailure string   `json:"onFailure,omitzero"`
}

// A hook with waitFlag waits while a person is asked. patienceFactor makes the usual timeout one that outlasts a question.
const (
	waitFlag       = "--wait"
	patienceFactor = 12
)

// entryFor is the hook for one event. Only Claude Code can start it without a shell.
func entryFor(c clients.Client, event, hook string, args []string) (hookEntry, error) {
	entry := hookEntry{Type: "command", Timeout: c.Timeout}
	if clients.IsAboutTool(event) {
		entry.Timeout, args = patienceFactor*c.Timeout, append([]string{waitFlag}, args...)
	}
	if c.Name == clients.ClaudeCode {
		entry.Command, entry.Args = hook, append([]string{}, args...)
		if event == clients.EventPreTool {
			entry.OnFailure = "block"
		}
		return entry, nil
	}
	if c.Name == clients.GeminiCLI {
		entry.Name = clients.HookProgram
	}
	var err error
	entry.Command, err = shell.Exec(slices.Concat([]string{hook, "--client", c.Name}, args))
	return entry, err
}

// Install makes the settings file run the program at the absolute path hook, with
// args, on every event that VIGIL needs, and gives Claude Code the mod. All else in
// the file stays. It reports whether anything changed.
func Install(c clients.Client, file, hook string, args []string) (changed bool, err error) {
	if !filepath.IsAbs(hook) || filepath.Base(hook) != clients.HookProgram {
		return false, fmt.Errorf("the hook must be an absolute path to %s, not %q", clients.HookProgram, hook)
	}
	wanted := map[string]jsontext.Value{}
	for _, event := range c.Events {
		entry, err := entryFor(c, event, hook, args)
		if err != nil {
			return false, fmt.Errorf("the hook's command: %w", err)
		}
		wanted[event] = lenientjson.MustMarshal(object{{"hooks", lenientjson.MustMarshal([]hookEntry{entry})}})
	}
	if changed, err = editFiles(c, file, wanted); err != nil || c.Name != clients.ClaudeCode {
		return changed, err
	}
	written, err := writeMod(file, hook, args)
	return changed || written, err
}

// Remove takes VIGIL's hooks and mod out of the settings file, and reports whether there
// were any. All else in the file stays.
func Remove(c clients.Client, file string) (changed bool, err error) {
	if changed, err = editFiles(c, file, nil); err != nil || c.Name != clients.ClaudeCode {
		return changed, err
	}
	return changed, os.RemoveAll(ModDir(file))
}

func editFiles(c clients.Client, file string, wanted map[string]jsontext.Value) (bool, error) {
	changed, err := editHooks(c, file, wanted)
	if err != nil || c.Name != clients.Codex || file != c.Managed {
		return changed, err
	}
	required, err := requireHooks(file, wanted != nil)
	return changed || required, err
}

// hooksOn is the managed setting that keeps Gemini CLI's hooks from being switched off all at once.
const hooksOn = `{"enabled":true}`

// editHooks drops VIGIL's hooks from each event that it uses, adds the wanted
// groups, and saves the file if that made a difference.
func editHooks(c clients.Client, file string, wanted map[string]jsontext.Value) (bool, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	settings, hooks, err := parseSettings(c, data)
	if err != nil {
		return false, fmt.Errorf("%s is left as it is: %w", file, err)
	}
	before, hooksBefore := slices.Clone(settings), slices.Clone(hooks)
	for _, event := range c.Events {
		groups, _, err := splitGroups(hooks.get(event))
		if err != nil {
			return false, fmt.Errorf("%s is left as it is: hooks.%s: %w", file, event, err)
		}
		if wanted != nil {
			groups = append(groups, wanted[event])
		}
		hooks.set(event, lenientjson.MustMarshal(groups), len(groups) > 0)
	}
	if !same(hooksBefore, hooks) {
		settings.set("hooks", lenientjson.MustMarshal(hooks), len(hooks) > 0)
	}
	if c.Name == clients.ClaudeCode {
		if err := listMod(&settings, ModDir(file), wanted != nil); err != nil {
			return false, fmt.Errorf("%s is left as it is: %w", file, err)
		}
	}
	if same(before, settings) {
		return false, nil
	}
	if config := settings.get("hooksConfig"); c.Name == clients.GeminiCLI && file == c.Managed && (config.Kind() == 'n' || string(lenientjson.MustMarshal(config)) == hooksOn) {
		settings.set("hooksConfig", jsontext.Value(hooksOn), wanted != nil)
	}
	if data = lenientjson.TrimBOM(data); len(before) > 0 && !jsontext.Value(data).IsValid(lenientjson.Options()) {
		return true, patchFile(file, data, before.changes("", settings))
	}
	if len(settings) == 0 && (file == c.Managed || c.Name == clients.Codex || filepath.Base(file) == filepath.Base(clients.ManagedSettings)) {
		return true, os.Remove(file)
	}
	out := jsontext.Value(lenientjson.MustMarshal(settings))
	if err := out.Indent(jsontext.WithIndent("  ")); err != nil {
		return false, err
	}
	return true, replaceFile(file, append(out, '\n'))
}

// patchFile edits settings that have comments, and keeps those. parseSettings has checked their size.
func patchFile(file string, data []byte, changes []change) error {
	settings, err := hujson.Parse(data)
	if err == nil {
		err = settings.Patch(lenientjson.MustMarshal(changes))
	}
	if err != nil {
		return fmt.Errorf("%s is left as it is: %w", file, err)
	}
	return replaceFile(file, settings.Pack())
}

func parseSettings(c clients.Client, data []byte) (settings, hooks object, err error) {
	if data = lenientjson.TrimBOM(data); len(bytes.TrimSpace(data)) == 0 {
		return nil, nil, nil
	}
	if c.Name == clients.GeminiCLI { // it allows comments
		data, err = document.StandardJSON(data)
	} else {
		err = document.CheckJSON(data)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := lenientjson.Unmarshal(data, &settings); err != nil {
		if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(int(bad.ByteOffset), len(data))], []byte("\n")), err)
		}
		return nil, nil, err
	}
	if err := lenientjson.Unmarshal(settings.get("hooks"), &hooks); err != nil {
		return nil, nil, fmt.Errorf("hooks: %w", err)
	}
	return settings, hooks, nil
}

// splitGroups parts an event's groups of hooks into everyone else's, and the
// program that VIGIL's own hook runs, if there is one.
func splitGroups(raw jsontext.Value) (others []jsontext.Value, program string, err error) {
	var groups []object
	if err := lenientjson.Unmarshal(raw, &groups); err != nil {
		return nil, "", err
	}
	for _, group := range groups {
		var entries []jsontext.Value
		if err := lenientjson.Unmarshal(group.get("hooks"), &entries); err != nil {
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
			if started, _ := clients.HookOf(entry.Command); started != "" {
				entry.Command = started
			}
			if filepath.Base(entry.Command) != clients.HookProgram {
				return false
			}
			program = entry.Command
			return true
		})
		if len(entries) < all {
			if len(entries) == 0 {
				continue
			}
			group.set("hooks", lenientjson.MustMarshal(entries), true)
		}
		others = append(others, lenientjson.MustMarshal(group))
	}
	return others, program, nil
}

// replaceFile writes settings that everyone can read, unless the file exists and says otherwise. A client that cannot read
// root's settings runs without them, and says nothing.
func replaceFile(file string, data []byte) error {
	if err := atomicfile.MakeDir(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return atomicfile.Replace(file, data, 0o644)
}
