// Package tool holds what the harness and an agent say to each other.
package tool

import (
	"crypto/rand"
	"encoding/json"
)

// Use is one tool call that the model asks for.
type Use struct {
	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

// Result is what the model learns of a Use.
type Result struct {
	ID     string `json:"id"`
	Output string `json:"output"`
	Failed bool   `json:"failed"`
	// Told is what hooks added for the model to read.
	Told string `json:"told"`
}

// Text returns all that the model reads of a call.
func (r Result) Text() string { return r.Output + r.Told }

// Input holds the arguments of the client's built-in tools.
type Input struct {
	Command    string `json:"command,omitempty"`
	Background bool   `json:"run_in_background,omitempty"`
	FilePath   string `json:"file_path,omitempty"`
	Content    string `json:"content,omitempty"`
	URL        string `json:"url,omitempty"`
	Prompt     string `json:"prompt,omitempty"`
	Describe   string `json:"description,omitempty"`
	Subagent   string `json:"subagent_type,omitempty"`
}

// Raw returns a call with a new id, whose input is a JSON object.
func Raw(name string, input []byte) Use {
	return Use{ID: "toolu_" + rand.Text()[:12], Name: name, Input: input}
}

// New returns a call of a built-in tool.
func New(name string, input Input) Use {
	data, _ := json.Marshal(input) // strings and booleans always marshal
	return Raw(name, data)
}

// Bash returns a call that runs a shell command.
func Bash(command string) Use {
	return New("Bash", Input{Command: command})
}
