package toolcall

import (
	_ "embed"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/net/hosts"

	"github.com/pelletier/go-toml/v2"
)

//go:embed tools.toml
var builtinTools []byte

// WebSearch is the destination of a search engine's queries.
const WebSearch = "web-search"

// Kind is what a tool does with its arguments.
type Kind string

// The kinds of tool.
const (
	Local Kind = "local" // keeps them on the machine, or hands them to the model
	Read  Kind = "read"  // shows a local file
	Write Kind = "write" // writes a local file
	Shell Kind = "shell" // runs a command
	Fetch Kind = "fetch" // sends them to the URL among them, and nowhere else
	Send  Kind = "send"  // sends them to its own service, and perhaps on from there
)

// CanSend reports whether data can leave the machine through such a tool.
func (k Kind) CanSend() bool { return k == Shell || k == Fetch || k == Send }

// Tool says what the tools with matching names do. Its lists name arguments.
type Tool struct {
	// Match holds path.Match patterns for the tool's name.
	Match []string `toml:"match"`
	Kind  Kind     `toml:"kind"`
	// Host is where a sending tool's arguments go. It defaults to "mcp:SERVER".
	Host string `toml:"host"`
	// Trusted is set when a fetching or sending tool's results are the user's own.
	Trusted bool `toml:"trusted"`

	Destination []string `toml:"destination"` // pick the destination
	Code        []string `toml:"code"`        // are code; a shell tool's command
	Private     []string `toml:"private"`     // are not sent
	File        []string `toml:"file"`        // name the file read, written or uploaded
	Content     []string `toml:"content"`     // hold the text written
	Replaces    []string `toml:"replaces"`    // hold the text that an edit replaces

	// Keeps names the other top-level arguments that stay on the machine, for a tool that neither fetches nor
	// sends. Any argument that the entry does not name then counts as sent. Without Keeps, all of them stay.
	Keeps []string `toml:"keeps"`
	// Fetches names such a tool's top-level arguments that are sent to the URL in them.
	Fetches []string `toml:"fetches"`
	// SendsWhen holds the values of arguments with which the tool is of kind Send.
	SendsWhen map[string]string `toml:"sends_when"`
}

// Tables is the tool table, as embedded and as a configuration extends it.
type Tables struct {
	Destination []string `toml:"destination"`
	Code        []string `toml:"code"`
	Option      []string `toml:"option"`
	Credential  []string `toml:"credential"`
	Tools       []Tool   `toml:"tool"`
}

// Validate reports the first mistake in the tables.
func (t Tables) Validate() error {
	for _, tool := range t.Tools {
		if len(tool.Match) == 0 {
			return errors.New(`a tool has no "match"`)
		}
		for _, pattern := range tool.Match {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf("tool pattern %q: %w", pattern, err)
			}
		}
		switch name := tool.Match[0]; {
		case tool.Kind == "":
			return fmt.Errorf("tool %q has no kind", name)
		case !slices.Contains([]Kind{Local, Read, Write, Shell, Fetch, Send}, tool.Kind):
			return fmt.Errorf("tool kind %q is none of local, read, write, shell, fetch and send", tool.Kind)
		case tool.Kind == Shell && len(tool.Code) == 0:
			return fmt.Errorf("shell tool %q must name its command's argument in code", name)
		case tool.Kind == Write && (len(tool.File) == 0 || len(tool.Content) == 0):
			return fmt.Errorf("write tool %q must name its arguments in file and content", name)
		}
	}
	return nil
}

// Tools answers what a tool does. It is safe for concurrent use.
type Tools struct {
	tools                     []Tool
	named                     map[string]Tool // what Lookup gives for the names that the table spells out
	destination, code, option map[string]bool
	credential                []string
}

// NewTools returns the embedded table, with extra's entries taking precedence.
func NewTools(extra Tables) (*Tools, error) {
	if err := extra.Validate(); err != nil {
		return nil, err
	}
	var builtin Tables
	if err := toml.Unmarshal(builtinTools, &builtin); err != nil {
		return nil, fmt.Errorf("embedded tool table: %w", err)
	}
	t := &Tools{
		named:       map[string]Tool{},
		tools:       slices.Concat(extra.Tools, builtin.Tools),
		destination: fieldSet(slices.Concat(extra.Destination, builtin.Destination)),
		code:        fieldSet(slices.Concat(extra.Code, builtin.Code)),
		option:      fieldSet(slices.Concat(extra.Option, builtin.Option)),
		credential:  slices.Concat(extra.Credential, builtin.Credential),
	}
	for _, tool := range t.tools {
		for _, name := range tool.Match {
			t.named[name] = t.Lookup(name)
		}
	}
	return t, nil
}

// Lookup returns the entry for a tool, with its Host filled in. A tool that the
// table does not know can send.
func (t *Tools) Lookup(name string) Tool {
	if tool, ok := t.named[name]; ok {
		return tool
	}
	tool := Tool{Kind: Send}
	if i := slices.IndexFunc(t.tools, func(tool Tool) bool { return tool.matches(name) }); i >= 0 {
		tool = t.tools[i]
	}
	if tool.Host == "" {
		tool.Host = "tool:" + name
		if rest, ok := strings.CutPrefix(name, "mcp__"); ok {
			server, _, _ := strings.Cut(rest, "__")
			tool.Host = "mcp:" + server
		}
	}
	tool.Host = hosts.Normal(tool.Host)
	return tool
}

// ForCall returns the entry as it applies to a call with this input.
func (t *Tools) ForCall(name string, in Input) Tool {
	tool := t.Lookup(name)
	for argument, value := range tool.SendsWhen {
		if slices.Contains(in.Values(argument), value) {
			tool.Kind = Send
		}
	}
	if tool.Kind == Shell && slices.ContainsFunc(tool.Fetches, in.Has) && !slices.ContainsFunc(tool.Code, in.Has) {
		if sender, ok := tool.Sender(in); ok {
			return sender
		}
	}
	return tool
}

// Sender returns the entry by which to judge the arguments that a local, read, write or shell
// tool does not keep on the machine: all others are Private in it. It reports whether there are any.
func (tool Tool) Sender(in Input) (sender Tool, ok bool) {
	if tool.Kind == Fetch || tool.Kind == Send {
		return Tool{}, false
	}
	sender = Tool{Match: tool.Match, Kind: Fetch, Host: tool.Host, Trusted: tool.Trusted, Destination: tool.Destination}
	for _, argument := range in.Arguments {
		switch {
		case slices.Contains(tool.Fetches, argument):
			ok = true
		case tool.keeps(argument):
			if !slices.Contains(sender.Private, argument) {
				sender.Private = append(sender.Private, argument)
			}
		default: // there is no telling where it goes, so a URL beside it vouches for nothing
			sender.Kind, ok = Send, true
		}
	}
	return sender, ok
}

func (tool Tool) keeps(argument string) bool {
	named := [][]string{tool.Keeps, tool.Code, tool.Private, tool.File, tool.Content, tool.Replaces}
	return tool.Keeps == nil || slices.ContainsFunc(named, func(names []string) bool { return slices.Contains(names, argument) })
}

// CanSend reports whether text can leave the machine through a call with this input.
func (tool Tool) CanSend(in Input) bool {
	sender, ok := tool.Sender(in)
	return tool.Kind.CanSend() || ok && slices.ContainsFunc(in.Leaves, func(leaf Leaf) bool {
		return leaf.Kind == String && !slices.Contains(sender.Private, in.Arguments[leaf.Argument])
	})
}

func (tool Tool) matches(name string) bool {
	return slices.ContainsFunc(tool.Match, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // Validate has checked the pattern
		return ok
	})
}

// Picks reports whether the tool's field of this name picks the destination.
func (t *Tools) Picks(tool Tool, field string) bool {
	return slices.Contains(tool.Destination, field) || t.destination[foldField(field)]
}

// IsCode reports whether the tool's field of this name is code.
func (t *Tools) IsCode(tool Tool, field string) bool {
	return slices.Contains(tool.Code, field) || t.code[foldField(field)]
}

// IsOption reports whether a leaf only sets how a tool works.
func (t *Tools) IsOption(leaf Leaf) bool {
	const longest = 16
	return len(leaf.Text) <= longest && t.option[foldField(leaf.Field)]
}

// IsCredential reports whether a field of this name is meant to hold a token.
func (t *Tools) IsCredential(field string) bool {
	field = foldField(field)
	return slices.ContainsFunc(t.credential, func(word string) bool { return strings.Contains(field, foldField(word)) })
}

func fieldSet(fields []string) map[string]bool {
	set := make(map[string]bool, len(fields))
	for _, field := range fields {
		set[foldField(field)] = true
	}
	return set
}

// foldField makes "webhook_url", "webhook-url" and "webhookUrl" one name.
func foldField(field string) string {
	if len(field) > MaxField {
		return ""
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(field), "_", ""), "-", "")
}

// IsSavedResult reports whether the path is where Claude Code keeps a result that
// was too long to show, which may be any tool's.
func IsSavedResult(file string) bool { return filepath.Base(filepath.Dir(file)) == "tool-results" }
