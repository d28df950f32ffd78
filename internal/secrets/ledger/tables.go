package ledger

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"vigil/internal/secrets/keepers"
	"vigil/internal/support/userfs"
)

//go:embed files.toml
var embedded []byte

// Tables extends the embedded knowledge about files and programs.
type Tables struct {
	Files   FileTables     `toml:"files"`
	Keepers keepers.Tables `toml:"keepers"`
}

// FileTables lists path patterns. docs/homes.md describes each list.
type FileTables struct {
	Sources         []string `toml:"sources"`
	Incidental      []string `toml:"incidental"`
	Opaque          []string `toml:"opaque"`
	Transcripts     []string `toml:"transcripts"`
	TranscriptMarks []string `toml:"transcript_marks"`
	Startup         []string `toml:"startup"`
	Launchers       []string `toml:"launchers"`
	Ignore          []string `toml:"ignore"`
	Caches          []string `toml:"caches"`
	Transient       []string `toml:"transient"`
	Skip            []string `toml:"skip"`
	Common          []string `toml:"common"`
}

func (t *FileTables) lists() []*[]string {
	return []*[]string{
		&t.Sources, &t.Incidental, &t.Opaque, &t.Transcripts, &t.TranscriptMarks, &t.Startup,
		&t.Launchers, &t.Ignore, &t.Caches, &t.Transient, &t.Skip, &t.Common,
	}
}

// Validate reports the first mistake in the tables.
func (t Tables) Validate() error {
	_, err := compile(t.Files)
	return cmp.Or(err, t.Keepers.Validate())
}

// kind says how a file is judged.
type kind string

const (
	kindNone       kind = ""
	kindSource     kind = "source"
	kindIncidental kind = "incidental"
	kindOpaque     kind = "opaque"
	kindStartup    kind = "startup"
	kindDeclared   kind = "declared" // a repository's own file lists it
	kindSeen       kind = "seen"     // any other file, searched for what issuers' rules prove
)

type nameKey struct {
	match Match
	text  string
}

// rules is FileTables, merged and checked, with the names that they come to.
type rules struct {
	FileTables
	names map[nameKey]Role
}

func compile(extra FileTables) (*rules, error) {
	r := &rules{names: map[nameKey]Role{}}
	if err := toml.NewDecoder(bytes.NewReader(embedded)).DisallowUnknownFields().Decode(&r.FileTables); err != nil {
		return nil, fmt.Errorf("embedded file tables: %w", err)
	}
	for i, list := range r.lists() {
		for _, pattern := range *extra.lists()[i] {
			*list = append(*list, strings.TrimPrefix(pattern, "~/"))
		}
		if err := keepers.CheckGlobs(*list); err != nil {
			return nil, err
		}
	}
	for role, patterns := range map[Role][]string{
		RoleSource:  slices.Concat(r.Sources, r.Incidental, r.Opaque, r.Transcripts, r.Startup),
		RoleConfig:  slices.Concat(r.Incidental, r.Startup),
		RoleStartup: slices.Concat(r.Startup, r.Launchers),
	} {
		for _, pattern := range patterns {
			if !r.name(pattern, role) {
				return nil, fmt.Errorf("the kernel cannot look out for %q: it needs a fixed name, start, extension or folder", pattern)
			}
		}
	}
	return r, nil
}

// name adds a Name that covers every path that the pattern matches.
func (r *rules) name(pattern string, role Role) bool {
	const special = `*?[]{}\`
	fixed := func(text string) bool {
		return text != "" && len(text) <= maxName && !strings.ContainsAny(text, special)
	}
	parts := strings.Split(pattern, "/")
	base := parts[len(parts)-1]
	start := base[:min(maxName, strings.IndexAny(base+"*", special))]
	var own, folder nameKey
	switch {
	case fixed(base):
		own = nameKey{Exact, base}
	case fixed(filepath.Ext(base)) && (start == "" || role != RoleConfig && strings.ContainsAny(base, special)):
		own = nameKey{Suffix, filepath.Ext(base)}
	case start != "":
		own = nameKey{Prefix, start}
	}
	for i := len(parts) - 2; i >= max(0, len(parts)-3) && parts[i+1] != "**" && parts[i] != "**"; i-- {
		// The outer folder's name is the rarer one.
		if fixed(parts[i]) {
			folder = nameKey{InDir, parts[i]}
		}
	}
	if folder.text != "" && role != RoleConfig && (own.text == "" || slices.Contains(r.Common, base)) {
		own = folder
	}
	if own.text != "" {
		r.names[own] |= role
	}
	return own.text != ""
}

// roles returns why the kernel would report a path. It is the quick test that
// comes before any pattern.
func (r *rules) roles(path string) Role {
	base, dir := filepath.Base(path), filepath.Dir(path)
	roles := r.names[nameKey{Exact, base}] | r.names[nameKey{Suffix, filepath.Ext(base)}] |
		r.names[nameKey{InDir, filepath.Base(dir)}] | r.names[nameKey{InDir, filepath.Base(filepath.Dir(dir))}]
	for n := range min(len(base), maxName) {
		roles |= r.names[nameKey{Prefix, base[:n+1]}]
	}
	return roles
}

func (r *rules) kindOf(path string) kind {
	if r.roles(path)&RoleSource == 0 {
		return kindNone
	}
	var k kind
	switch {
	case userfs.Matches(r.Opaque, path):
		k = kindOpaque
	case userfs.Matches(r.Startup, path):
		k = kindStartup
	case userfs.Matches(r.Incidental, path):
		k = kindIncidental
	case userfs.Matches(r.Sources, path):
		k = kindSource
	}
	// ".env.ts" is still somebody's environment.
	if k != kindNone && !strings.HasPrefix(filepath.Base(path), ".env") && userfs.Matches(r.Ignore, path) {
		return kindNone
	}
	return k
}

// isTranscript looks into a file that has only the name of one.
func (r *rules) isTranscript(f *userfs.File, path string) bool {
	const head = 64 << 10
	if !userfs.Matches(r.Transcripts, path) {
		return false
	}
	data, _ := f.ReadAll(head) // the start is enough
	return slices.ContainsFunc(r.TranscriptMarks, func(mark string) bool { return bytes.Contains(data, []byte(mark)) })
}

// Named reports whether the path alone says that a file is meant for secrets.
func (l *Ledger) Named(path string) bool {
	k := l.rules.Load().kindOf(path)
	return k == kindSource || k == kindOpaque
}

// Startup reports whether something outside any call will run the file. Names
// cover more files than that.
func (l *Ledger) Startup(path string) bool {
	r := l.rules.Load()
	return r.roles(path)&RoleStartup != 0 && (userfs.Matches(r.Startup, path) || userfs.Matches(r.Launchers, path))
}

// Names returns the names that the kernel must report. They change with the tables.
func (l *Ledger) Names() []Name {
	var names []Name
	for key, role := range l.rules.Load().names {
		names = append(names, Name{key.match, key.text, role})
	}
	slices.SortFunc(names, func(a, b Name) int { return cmp.Or(cmp.Compare(a.Match, b.Match), cmp.Compare(a.Text, b.Text)) })
	return names
}
