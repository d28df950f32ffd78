package correlate

import (
	"testing"

	"vigil/internal/support/procs"
)

func TestWhoseHookMakesItAnAgent(t *testing.T) {
	for want, parents := range map[bool][]procs.Image{
		true: {{Exe: "/usr/bin/node", Argv: []string{"node", "/opt/agent/cli.js"}}},
		false: {
			{Exe: "/usr/bin/bash", Argv: []string{"bash"}},
			{Exe: "/usr/share/code/code", Argv: []string{"/proc/self/exe --type=utility --utility-sub-type=node.mojom.NodeService"}},
			{Exe: "/home/dev/.vscode-server/node", Argv: []string{"node", "out/bootstrap-fork", "--type=extensionHost"}},
		},
	} {
		for _, parent := range parents {
			if mayBeAgent(parent) != want {
				t.Errorf("%v: want %v", parent.Argv, want)
			}
		}
	}
}
