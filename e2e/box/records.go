package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Decision is a line of `vigil log --json`.
type Decision struct {
	ID        string `json:"id"`
	Verdict   string `json:"verdict"`
	Layer     string `json:"layer"`
	ToolUseID string `json:"tool_use_id"`
	To        struct {
		Host string `json:"host"`
	} `json:"to"`
}

// Stops returns the decisions in the log that did not simply allow.
func (b *Box) Stops() ([]Decision, error) {
	out, err := b.Root("vigil", "log", "--json")
	if err != nil {
		return nil, fmt.Errorf("vigil log: %w\n%s", err, out)
	}
	var stops []Decision
	for line := range strings.Lines(out) {
		var d Decision
		if err := json.Unmarshal([]byte(line), &d); err != nil {
			return nil, fmt.Errorf("vigil log printed %q: %w", line, err)
		}
		if d.Verdict != "allow" {
			stops = append(stops, d)
		}
	}
	return stops, nil
}

// StateDir returns where the host sees the daemon's state.
func (b *Box) StateDir() string { return b.onDisk("var/lib/vigil") }

// Stored returns the content of the daemon's log and of each file of its state, by name.
func (b *Box) Stored() (map[string]string, error) {
	stored := map[string]string{"vigild's log": b.Daemon.Log()}
	err := b.machine.Do(func() error {
		collect := func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			stored[path] = string(data)
			return err
		}
		return errors.Join(filepath.WalkDir("/var/lib/vigil", collect), filepath.WalkDir("/run", collect))
	})
	return stored, err
}
