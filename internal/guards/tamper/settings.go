package tamper

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"vigil/correlate/hook"
	"vigil/internal/clients"
	"vigil/internal/clients/setup"
	"vigil/internal/support/document"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// maxSettings bounds the settings file that is read.
const maxSettings = 4 << 20

// userSettings is the file that holds VIGIL's hooks when root has not installed them.
func userSettings(event *hook.Event) string {
	file, _ := clients.Default().SettingsFile(false, event.Getenv) // with no home there is no such file
	return file
}

func isSettings(event *hook.Event, file string) bool {
	return setup.IsSettings(file) || file == userSettings(event)
}

// installed reads the state of the hooks in a settings file. A missing one has none.
func installed(event *hook.Event, file string) (setup.Installation, error) {
	if event.Past {
		return setup.Installation{}, errors.ErrUnsupported
	}
	data, err := userfs.New(event.Caller.UID).ReadFile(file, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return setup.Installation{}, err
	}
	return setup.InstalledIn(data)
}

// holdsHooks reports whether VIGIL's hooks are in the file now.
func holdsHooks(event *hook.Event, file string) bool {
	in, _ := installed(event, file) // what cannot be read holds no working hook
	return in.Program != ""
}

// orphansMod reports whether the user has a mod of VIGIL's that their settings no longer name.
func orphansMod(change *hook.Event, in setup.Installation) bool {
	dir := setup.ModDir(change.File)
	_, _, err := userfs.New(change.Caller.UID).Stat(dir)
	return err == nil && in.ModDir != dir
}

// ReviewSettings implements [hook.Guard]. It objects to settings that switch the hooks off.
func (*Guard) ReviewSettings(change *hook.Event) hook.Opinion {
	file := change.File
	if !path.IsAbs(file) || userfs.Within(clients.ManagedDir, file) || path.Ext(file) != ".json" {
		return hook.Opinion{}
	}
	in, err := installed(change, file)
	switch {
	case errors.Is(err, document.ErrLimit) || errors.Is(err, userfs.ErrTooLarge):
		in.Disabled = true // the client can read it, and it may say anything
	case err != nil: // the client keeps its settings when a file does not parse
		return hook.Opinion{}
	}
	switchesOff := in.Disabled || in.ModDisabled || file == userSettings(change) && (len(in.Missing) > 0 || orphansMod(change, in))
	if !switchesOff || holdsHooks(change, clients.ManagedSettings) { // managed hooks outlive any such change
		return hook.Opinion{}
	}
	return hook.Opinion{Verdict: policy.Deny, Rule: Rule, Reason: fmt.Sprintf("The change to %s would switch VIGIL's hooks off. "+
		"If the user made it, it takes effect when they restart the client; if not, they should undo it first.", change.Summary)}
}
