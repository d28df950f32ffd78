package files

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Match says how a Name is compared with a file's.
type Match uint8

// The ways to match.
const (
	Exact  Match = iota
	Prefix       // the name starts with the text
	Suffix       // the text is the name's extension, from the last dot
	InDir        // the text is the name of the parent or the grandparent
)

// Role says why a name matters. Roles are bits: one Name can have several.
type Role uint8

// The roles.
const (
	RoleSource  Role = 1 << iota // reading it may expose
	RoleConfig                   // a keeper's program or configuration: writing it matters
	RoleStartup                  // something outside the call will run it
)

// Name is a file name that the kernel reports. No two have the same Match and Text.
type Name struct {
	Match Match
	Text  string // at most MaxName bytes
	Role  Role
}

// MaxName is the longest text that the kernel compares.
const MaxName = 31

type nameKey struct {
	match Match
	text  string
}

// names is what the kernel looks out for.
type names [InDir + 1]map[string]Role

func newNames() (ns names) {
	for match := range ns {
		ns[match] = map[string]Role{}
	}
	return ns
}

// add adds a Name that covers every path that the pattern matches, and reports whether there is one. common are the
// base names for which the folder's name serves better.
func (ns names) add(pattern string, role Role, common []string) bool {
	const special = `*?[]{}\`
	fixed := func(text string) bool {
		return text != "" && len(text) <= MaxName && !strings.ContainsAny(text, special)
	}
	parts := strings.Split(pattern, "/")
	base := parts[len(parts)-1]
	start := base[:min(MaxName, strings.IndexAny(base+"*", special))]
	prefersExtension := start == "" || role != RoleConfig && strings.ContainsAny(base, special)
	var own, folder nameKey
	switch {
	case fixed(base):
		own = nameKey{Exact, base}
	case fixed(filepath.Ext(base)) && prefersExtension:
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
	if folder.text != "" && role != RoleConfig && (own.text == "" || slices.Contains(common, base)) {
		own = folder
	}
	if own.text != "" {
		ns[own.match][own.text] |= role
	}
	return own.text != ""
}

func (ns names) roles(path string) Role {
	dir, base := filepath.Split(path)
	above, _ := filepath.Split(strings.TrimRight(dir, "/"))
	roles := ns[Exact][base] | ns[Suffix][filepath.Ext(base)] | ns[InDir][filepath.Base(dir)] | ns[InDir][filepath.Base(above)]
	for n := range min(len(base), MaxName) {
		roles |= ns[Prefix][base[:n+1]]
	}
	return roles
}

func (ns names) sorted() (list []Name) {
	for match, roles := range ns {
		for text, role := range roles {
			list = append(list, Name{Match(match), text, role})
		}
	}
	slices.SortFunc(list, func(a, b Name) int { return cmp.Or(cmp.Compare(a.Match, b.Match), cmp.Compare(a.Text, b.Text)) })
	return list
}
