package ledger

import "os"

// ID is the kernel's identity for a file. It is not what stat gives and does
// not last over a reboot. Gen is 0 on overlayfs, where inodes are reused.
type ID struct {
	Dev, Ino uint64
	Gen      uint32
}

// Ref is a file as the kernel saw it at an event.
type Ref struct {
	UID   uint32
	PID   int
	Path  string // in the mount namespace of PID
	ID    ID
	Ctime int64 // in nanoseconds
	Empty bool  // it held nothing at the event
}

// Kernel is what the ledger needs from the sensor.
type Kernel interface {
	// Identify takes any descriptor, O_PATH too. written says that an agent or
	// a call has opened the file for writing since boot or the last Accounted.
	Identify(f *os.File) (id ID, written bool, err error)
	// Accounted clears written.
	Accounted(ID) error
	// Watch makes a read of the file mark the reader.
	Watch(ID) error
	// Harmless has the file ignored, whatever its name, until its ctime changes.
	Harmless(id ID, ctime int64) error
	// Unwatch undoes Watch.
	Unwatch(ID) error
}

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
	Text  string // at most maxName bytes
	Role  Role
}

const maxName = 31
