package setup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"vigil/internal/clients"
	"vigil/internal/clients/mod"
	"vigil/internal/support/health"
	"vigil/internal/support/lenientjson"
)

// The keys of Claude Code's settings that list the mod. Unlike CLAUDE_CODE_PLUGIN_DIRS, they add to what a user has.
const (
	marketplacesKey = "extraKnownMarketplaces"
	pluginsKey      = "enabledPlugins"
)

const modFolder = "vigil-mod"

type marketplace struct {
	Source struct {
		Kind string `json:"source"`
		Path string `json:"path"`
	} `json:"source"`
}

func isManaged(file string) bool {
	return filepath.Base(filepath.Dir(file)) == filepath.Base(filepath.Dir(clients.ManagedSettings))
}

// ModDir returns the folder of the mod that goes with a settings file.
func ModDir(file string) string {
	dir, _ := filepath.Abs(filepath.Dir(file)) // with no working folder the settings cannot be read either
	if isManaged(file) {
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, modFolder)
}

// listMod puts the mod in a folder into the settings, or takes it out.
func listMod(settings *object, dir string, wanted bool) error {
	var entry marketplace
	entry.Source.Kind, entry.Source.Path = "directory", dir
	err := settings.setIn(marketplacesKey, mod.Marketplace, lenientjson.MustMarshal(entry), wanted)
	for _, plugin := range mod.Plugins() {
		err = errors.Join(err, settings.setIn(pluginsKey, plugin, jsontext.Value("true"), wanted))
	}
	return err
}

// listedMod returns the folder of the mod if the settings switch all of it on, and whether they switch a part off.
func listedMod(settings object) (dir string, disabled bool) {
	var (
		marketplaces, plugins object
		entry                 marketplace
	)
	// What has another shape lists nothing.
	_ = lenientjson.Unmarshal(settings.get(marketplacesKey), &marketplaces)
	_ = lenientjson.Unmarshal(settings.get(pluginsKey), &plugins)
	_ = lenientjson.Unmarshal(marketplaces.get(mod.Marketplace), &entry)
	dir = entry.Source.Path
	for _, plugin := range mod.Plugins() {
		if state := plugins.get(plugin).Kind(); state != 't' {
			dir, disabled = "", disabled || state == 'f'
		}
	}
	return dir, disabled
}

// Marks returns the words by which settings name VIGIL's hooks and mod.
func Marks() []string { return append(mod.Plugins(), clients.HookProgram, modFolder) }

// ModConfig returns what the mod beside a settings file is told, given the hook's program and its arguments.
func ModConfig(file, hook string, args []string) mod.Config {
	return mod.Config{
		Link:    append([]string{hook, "--mod"}, socketArgs(args)...),
		Offline: []string{filepath.Join(filepath.Dir(hook), "vigil"), "mod-offline", "--"},
		Managed: isManaged(file),
	}
}

// staleModFiles returns the mod's files that are not in its folder as they should be, by their paths.
func staleModFiles(file, hook string, args []string) map[string][]byte {
	stale := map[string][]byte{}
	for name, wanted := range mod.Files(ModConfig(file, hook, args)) {
		path := filepath.Join(ModDir(file), name)
		if data, err := os.ReadFile(path); err != nil || !bytes.Equal(data, wanted) {
			stale[path] = wanted
		}
	}
	return stale
}

func writeMod(file, hook string, args []string) (changed bool, err error) {
	stale := staleModFiles(file, hook, args)
	for path, data := range stale {
		if err := replaceFile(path, data); err != nil {
			return true, err
		}
	}
	return len(stale) > 0, nil
}

// CheckMod returns an error unless a file with Claude Code's hooks also switches on the mod, as this version has it.
func CheckMod(file string) error {
	c := clients.Default()
	hook, err := HookCommand(c, file)
	if err != nil {
		return err
	}
	in, err := Installed(c, file)
	switch {
	case err != nil:
		return err
	case in.ModDir != ModDir(file):
		return fmt.Errorf("%s has the hooks, but not the mod", file)
	case len(staleModFiles(file, hook[0], hook[1:])) > 0:
		return fmt.Errorf("the mod in %s is another version's, or has been changed", ModDir(file))
	}
	return nil
}

// ModWarnings is CheckMod for `vigil status`. file has the client's working hooks, or is empty.
func ModWarnings(c clients.Client, file string) []health.Warning {
	if c.Name != clients.ClaudeCode || file == "" {
		return nil
	}
	err := CheckMod(file)
	if err == nil {
		return nil
	}
	fix := "vigil setup " + c.Name
	if isManaged(file) {
		fix = "sudo " + fix
	}
	return []health.Warning{health.ModMissing.Warnf("%s lacks VIGIL's mod: %v. %s Run `%s`, and restart it.", c.Title, err, mod.Uncovered, fix)}
}
