package setup

import (
	"slices"
	"testing"

	"vigil/internal/clients"
	"vigil/internal/support/document/documenttest"
)

const geminiHook = ` \u vigil-hook --client gemini-cli`

// No shape costs much, or hides a command from us that the client would start.
func TestHostileSettings(t *testing.T) {
	documenttest.Each(t, func(s documenttest.Shape) {
		DisablesHooks(s.Text + geminiHook)
		text := map[string]string{".json": `{"a":` + s.Text + `,"command":"planted"}`, ".toml": "command = 'planted'\n" + s.Text}[s.Ext]
		if commands, complete := clients.CommandsIn("a"+s.Ext, []byte(text)); text != "" && complete && !slices.Contains(commands, "planted") {
			t.Errorf("%s, %d bytes: the command is hidden", s.Name, len(s.Text))
		}
	})
}
