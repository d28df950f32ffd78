// Package keepers tells which programs may read a secret without exposing
// their call, and which hosts are familiar to them.
//
// Whatever can steer a program is brought to one form, a Setting: a line of
// its configuration, a variable ("$name") or a flag ("--name"). The table then
// says which settings matter, and Authors says who made them.
package keepers

import (
	"context"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/inspect"
	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/userfs"
)

// Setting is one thing that a program is told.
type Setting = toolconfig.Setting

// Authors says who wrote what, among one user's files and variables.
type Authors interface {
	// ByAgent reports whether an agent has written the file.
	ByAgent(f *userfs.File) bool
	// Exported reports whether the person's own environment has NAME=value.
	Exported(assignment string) bool
	// Settings returns the settings of a configuration file, each with who wrote it.
	Settings(ctx context.Context, path string, format toolconfig.Format) []Setting
	// Configs lists the configuration files that Settings has been asked about.
	Configs() []string
}

// User is one user's part of the machine, as it is when a process is looked at.
type User struct {
	FS   *userfs.User
	Home string
	// Projects are the directories that the user's agents work in.
	Projects []string
	// OnPath reports whether dir was on the PATH of an agent at its enrolment.
	OnPath  func(dir string) bool
	Authors Authors
	// Class says who can read what a host is sent. It may be nil.
	Class func(host string) hosts.Class
}

// Table identifies running programs. It is safe for concurrent use.
type Table struct {
	*Catalog
	inspector inspect.Inspector
	user      func(uid uint32) User
	// digests are many and quick to make again, and so must not push the slow answers out of memo.
	memo, digests *memo
}

// NewTable returns a table of the programs in a catalog, and follows the catalog's changes.
func NewTable(catalog *Catalog, inspector inspect.Inspector, user func(uid uint32) User) *Table {
	return &Table{Catalog: catalog, inspector: inspector, user: user, memo: newMemo(), digests: newMemo()}
}
