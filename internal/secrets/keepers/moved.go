package keepers

import (
	"vigil/internal/secrets/inspect"
	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/userfs"
)

// Format is MOVED: use toolconfig.Format.
type Format = toolconfig.Format

// Unreadable is MOVED: use toolconfig.Unreadable.
const Unreadable = toolconfig.Unreadable

// Parse is MOVED: use inspect.Inspector.Settings.
var Parse = toolconfig.Parse

// Person is MOVED: use User and Authors.
type Person interface {
	Authors
	FS() *userfs.User
	Home() string
	Projects() []string
	OnPath(dir string) bool
}

// New is MOVED: use NewTable. What only needs Programs, Configs or FormatOf takes the Catalog, and so closes no cycle.
func New(person func(uid uint32) Person) *Table {
	return NewTable(new(Catalog), inspect.InProcess(nil), func(uid uint32) User {
		p := person(uid)
		return User{FS: p.FS(), Home: p.Home(), Projects: p.Projects(), OnPath: p.OnPath, Authors: p}
	})
}
