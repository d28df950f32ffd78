package payload

import (
	"fmt"
	"strings"

	"vigil/correlate/hook/toolcall"
)

const (
	// PatchTool is the tool with which Codex edits files.
	PatchTool = "apply_patch"
	// maxPatched bounds the files of one patch.
	maxPatched = 1 << 12
)

// FromCodex finishes an event of Codex's, whose payloads are otherwise Claude Code's.
func (e *Event) FromCodex() (err error) {
	// Codex runs a call that its hook asks about, and takes a new input only together with permission.
	e.CanAsk, e.Fixed = false, true
	if e.Tool != PatchTool {
		return nil
	}
	e.Failed = e.Failed || strings.HasPrefix(e.Text, "Exit code: ") && !strings.HasPrefix(e.Text, "Exit code: 0")
	e.files, err = parsePatch(e.Input.Value("command", "input"))
	return err
}

// patched is what a patch does to one file.
type patched struct {
	file     string
	whole    bool
	old, new strings.Builder
}

// parsePatch reads the text of an apply_patch call. It passes over what it does not
// know, as the client's own reader is lenient too.
func parsePatch(patch string) (files []*patched, err error) {
	current := &patched{}
	for line := range strings.Lines(patch) {
		verb, file, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch verb {
		case "*** Add File", "*** Delete File", "*** Update File":
			current = &patched{file: strings.TrimSpace(file), whole: verb != "*** Update File"}
			files = append(files, current)
		case "*** Move to":
			current.whole = true // it is left with nothing
			current = &patched{file: strings.TrimSpace(file)}
			files = append(files, current)
		default:
			if line[0] == ' ' || line[0] == '-' {
				current.old.WriteString(line[1:])
			}
			if line[0] == ' ' || line[0] == '+' {
				current.new.WriteString(line[1:])
			}
		}
		if len(files) > maxPatched {
			return nil, fmt.Errorf("the patch has more than %d files", maxPatched)
		}
	}
	return files, nil
}

// edit is the input of a tool that changes one file.
type edit struct {
	File string `json:"file_path"`
	New  string `json:"new_string"`
	Old  string `json:"old_string"`
}

// Parts returns the event as calls that each write one file, if it is a patch.
// Any other event is its own only part.
func (e Event) Parts() []toolcall.Event {
	if len(e.files) == 0 {
		return []toolcall.Event{e.Event}
	}
	parts := make([]toolcall.Event, len(e.files))
	for i, f := range e.files {
		parts[i] = e.Event
		parts[i].Whole = f.whole
		parts[i].Input = toolcall.InputOf(edit{f.file, f.new.String(), f.old.String()})
	}
	return parts
}
