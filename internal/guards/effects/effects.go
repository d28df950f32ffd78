// Package effects reads what a call would do beyond reading and editing local files, for the guards that go by that.
package effects

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"vigil/internal/support/userfs"
	"vigil/policy"
)

//go:embed effects.toml
var builtin []byte

// Table is the embedded table. It is safe for concurrent use.
type Table struct {
	table struct {
		Reading      []string
		AccessFiles  []string `toml:"access_files"`
		AccessValues []string `toml:"access_values"`
		Effect       []effect
	}
	commands map[string][]command // by program
}

type effect struct {
	Name                              policy.Effect
	Verbs, Nouns, Asks, SQL, Commands []string
}

type command struct {
	effect   policy.Effect
	patterns []string
}

// Load returns the table.
func Load() (*Table, error) {
	t := &Table{commands: map[string][]command{}}
	if err := toml.Unmarshal(builtin, &t.table); err != nil {
		return nil, fmt.Errorf("embedded table of effects: %w", err)
	}
	for _, e := range t.table.Effect {
		for _, line := range e.Commands {
			words := strings.Fields(line)
			t.commands[words[0]] = append(t.commands[words[0]], command{e.Name, words[1:]})
		}
	}
	return t, nil
}

// ofCommand gives the effects of one simple command.
func (t *Table) ofCommand(argv []string) (effects []policy.Effect) {
	for _, c := range t.commands[path.Base(argv[0])] {
		if !slices.ContainsFunc(c.patterns, func(pattern string) bool {
			pattern, barred := strings.CutPrefix(pattern, "!")
			return barred == slices.ContainsFunc(argv[1:], func(arg string) bool { return policy.Fits(pattern, arg) })
		}) {
			effects = append(effects, c.effect)
		}
	}
	return effects
}

// ofWrite gives the effects of writing a local file.
func (t *Table) ofWrite(file string) []policy.Effect {
	if userfs.Matches(t.table.AccessFiles, file) {
		return []policy.Effect{policy.Permissions}
	}
	return nil
}

// ofTool gives the effects of a tool that talks to a service, from its name, the
// arguments that are code, and its other values. A name that says nothing may change anything.
func (t *Table) ofTool(name string, code, values []string) (effects []policy.Effect) {
	for _, text := range code {
		for statement := range strings.SplitSeq(text, ";") {
			for first := range strings.FieldsSeq(statement) {
				effects = append(effects, t.find(func(e effect) []string { return e.SQL }, strings.ToLower(first))...)
				break
			}
		}
	}
	words := nameWords(name)
	named := []policy.Effect{policy.Change}
	for _, word := range words {
		if slices.Contains(t.table.Reading, word) {
			return effects
		}
		if found := t.find(func(e effect) []string { return e.Verbs }, word); found != nil {
			named = found
			break
		}
	}
	// "send_money" pays, and "add_collaborator" changes permissions; "update_issue" sends no new one.
	nouns := t.find(func(e effect) []string { return e.Nouns }, words...)
	if !slices.Contains(words, "create") && !slices.Contains(words, "add") {
		nouns = slices.DeleteFunc(nouns, func(e policy.Effect) bool { return e == policy.Send })
	}
	if len(nouns) > 0 && (named[0] == policy.Change || named[0] == policy.Send) {
		named = nouns[:1]
	}
	if slices.ContainsFunc(values, func(v string) bool { return slices.Contains(t.table.AccessValues, strings.ToLower(v)) }) {
		named = append(named, policy.Permissions)
	}
	return append(effects, named...)
}

// find gives the effects in whose list one of the words is.
func (t *Table) find(list func(effect) []string, words ...string) (found []policy.Effect) {
	for _, e := range t.table.Effect {
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list(e), word) }) {
			found = append(found, e.Name)
		}
	}
	return found
}

// nameWords splits a tool's own name, in snake, kebab or camel case.
func nameWords(name string) []string {
	if at := strings.LastIndex(name, "__"); at >= 0 {
		name = name[at:]
	}
	var spaced strings.Builder
	last := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
