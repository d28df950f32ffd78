// Package mod is VIGIL's mod for Claude Code: the TypeScript that the client loads, and its answers while
// there is no daemon.
package mod

import (
	"embed"
	"io/fs"
	"strings"

	"vigil/internal/support/lenientjson"
)

//go:embed all:plugins
var plugins embed.FS

// Uncovered says what the settings hooks alone leave out, be they root's or a user's.
const Uncovered = "Secrets in prompts, @ mentions and the client's reminders reach the model, a restored secret stays in the transcript, " +
	"and questions do not show in the client. Unless root installed the hooks, secrets in failed commands reach the model too, " +
	"and an edit that quotes a stand-in fails."

// Marketplace is the name under which a client's settings list the mod's folder.
const Marketplace = "vigil"

// Plugins returns the ids of the mod's parts. The client keeps a plugin from hearing its own dialogs, so a second guards those.
func Plugins() []string { return []string{"vigil@" + Marketplace, "vigil-dialog@" + Marketplace} }

// Config is what the mod needs to know of an installation. plugins/vigil/hooks/config.ts declares the same.
type Config struct {
	// Link and Offline are the commands that reach the daemon, and that answer in its place.
	Link    []string `json:"link"`
	Offline []string `json:"offline"`
	// Managed is set when root's settings name the mod. The client then runs it after their hooks, and before users' own mods.
	Managed bool `json:"managed"`
}

const configFile = "vigil/hooks/config.ts"

// Files returns the content of the mod's folder, by relative path.
func Files(config Config) map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(plugins, "plugins", func(name string, entry fs.DirEntry, _ error) error { // what is embedded can be read
		if !entry.IsDir() {
			files[strings.TrimPrefix(name, "plugins/")], _ = plugins.ReadFile(name)
		}
		return nil
	})
	files[configFile] = []byte("export const config = " + string(lenientjson.MustMarshal(config)) + ";\n")
	return files
}
