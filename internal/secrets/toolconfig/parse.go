// Package toolconfig flattens a tool's configuration file, in any of the common formats, to a list of settings.
package toolconfig

import (
	"bytes"
	"errors"
	"strings"

	"vigil/internal/support/document"
)

// Format is the syntax of a configuration file.
type Format string

// The formats.
const (
	Lines  Format = "lines" // "key = value" or "key value", under "[section]" headings
	SSH    Format = "ssh"   // the same, under "Host" headings
	TOML   Format = "toml"
	YAML   Format = "yaml"   // and JSON
	XML    Format = "xml"    // a key is the names of the elements around a text, but for the outermost
	Script Format = "script" // a build script, of which only each "url" is read
)

// Setting is one thing that a program is told. Value may be a secret.
type Setting struct {
	// Key is "section.key" in a file, "$name" for a variable, "--name" or "-n"
	// for a flag. All but the last are in lower case.
	Key, Value string
	// Agent is set when an agent chose it.
	Agent bool
	// Where is the file that holds it, if any.
	Where string
	// Section is the heading above it, in its own letter case.
	Section string
}

// Unreadable is the key of what cannot be parsed, and so could say anything.
const Unreadable = "?"

// Parse flattens a configuration file. Where programs differ in how they read a
// line, it gives every reading, so that none can hide a setting. If the file cannot
// be read to its end, the last setting is Unreadable.
func Parse(format Format, data []byte) []Setting {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	p := parser{keyBytes: keyAllowance + keyFactor*len(data)}
	var (
		tree document.Node
		err  error
	)
	switch format {
	case TOML:
		tree, err = document.ReadTOML(data)
	case YAML:
		tree, err = document.ReadYAML(data)
	case XML:
		err = p.xml(data)
	case Script:
		err = p.script(data)
	case Lines, SSH:
		err = p.lines(format, string(data))
	}
	if errors.Join(err, p.flatten("", tree)) != nil {
		return append(p.settings, Setting{Key: Unreadable, Value: string(data)})
	}
	return p.settings
}

// Each setting's key repeats the headings above it, so a file's keys can be far larger
// than the file. Together they may have keyFactor times its size, and keyAllowance more.
const (
	keyFactor    = 8
	keyAllowance = 1 << 20
	maxSettings  = 1 << 16
)

// parser gathers the settings of one file.
type parser struct {
	settings []Setting
	keyBytes int // how many are left
}

// spend charges for a key, and fails once the file is past a limit.
func (p *parser) spend(key string) error {
	if p.keyBytes -= len(key); p.keyBytes < 0 || len(p.settings) >= maxSettings {
		return document.ErrLimit
	}
	return nil
}

func (p *parser) add(s Setting) error {
	err := p.spend(s.Key)
	if err == nil {
		p.settings = append(p.settings, s)
	}
	return err
}

func (p *parser) flatten(key string, node document.Node) error {
	if node.Kind == document.String || node.Kind == document.Literal {
		return p.add(Setting{Key: key, Value: node.Text})
	}
	for _, child := range node.Children {
		childKey := key
		if node.Kind == document.Mapping {
			childKey = join(key, child.Key)
			if err := p.spend(childKey); err != nil {
				return err
			}
		}
		if err := p.flatten(childKey, child); err != nil {
			return err
		}
	}
	return nil
}

func join(section, key string) string {
	if section != "" {
		key = section + "." + key
	}
	return strings.ToLower(key)
}

// lines reads the formats Lines and SSH.
func (p *parser) lines(format Format, text string) error {
	var section, above string
	for raw := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line := strings.TrimSpace(raw)
		for strings.HasPrefix(line, "[") {
			heading, rest := cutHeading(line[1:])
			name, sub, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(heading, "\t", " ")), " ")
			section = strings.TrimSuffix(name+"."+unquote(sub), ".")
			line, above = strings.TrimSpace(rest), ""
		}
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if above != "" && (raw[0] == ' ' || raw[0] == '\t') {
			if err := p.add(Setting{Key: above, Value: line, Section: section}); err != nil {
				return err
			}
		}
		s := assignment(line)
		if format == SSH && (s.Key == "host" || s.Key == "match") {
			section = s.Value
			continue
		}
		if s.Key != Unreadable {
			s.Key = join(section, s.Key)
		}
		s.Section = section
		if err := p.add(s); err != nil {
			return err
		}
		if format == Lines && raw[0] != ' ' && raw[0] != '\t' {
			above = s.Key
		}
	}
	return nil
}

// cutHeading splits at the first "]" that is not in quotes.
func cutHeading(text string) (heading, rest string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ']' && !quoted:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

// ParseFlag reads the value of a flag such as git's -c or ssh's -o.
func ParseFlag(text string) Setting {
	s := assignment(text)
	if key, value, ok := strings.Cut(text, "="); ok && strings.Contains(s.Key, ".") { // a section may hold spaces
		s = Setting{Key: strings.ToLower(strings.TrimSpace(key)), Value: unquote(value)}
	}
	return s
}

// assignment reads "key=value", "key: value" or "key value".
func assignment(text string) Setting {
	text = strings.TrimSpace(text)
	key, value := text, ""
	if i := strings.IndexAny(text, "= \t"); i >= 0 {
		key, value = text[:i], strings.TrimLeft(text[i:], "=: \t")
	}
	key = strings.TrimSuffix(strings.TrimSuffix(unquote(key), ":"), "[]")
	if strings.Contains(key, "${") || strings.ContainsAny(key, `\#;`) {
		return Setting{Key: Unreadable, Value: text}
	}
	return Setting{Key: strings.ToLower(key), Value: unquote(value)}
}

func unquote(text string) string { return strings.Trim(text, "\"' \t") }
