package authorship

import (
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/secrets/files"
)

// User answers who wrote one user's files. It also holds the edits: the sources and configuration that an agent has
// opened for writing, and whose new content is yet to be credited to it. It is safe for concurrent use.
type User struct {
	uid    uint32
	log    *Log
	kernel files.Kernel

	mu    sync.Mutex
	edits *lru.Cache[files.ID, files.Ref]
}

// Witness is something that clears the kernel's flag on a file, and so must remember that an agent wrote it.
type Witness interface {
	AgentWrote(f *files.File) bool
}

// NewUser returns a user with no edits. The log may be nil.
func NewUser(uid uint32, log *Log, kernel files.Kernel) *User {
	return &User{uid: uid, log: log, kernel: kernel, edits: files.NewCache[files.ID, files.Ref]()}
}

// Wrote reports whether an agent has written the file, as far as the kernel, a witness or the log remembers.
func (u *User) Wrote(f *files.File, witnesses ...Witness) bool {
	if f.Written || slices.ContainsFunc(witnesses, func(w Witness) bool { return w.AgentWrote(f) }) {
		return true
	}
	return u.log.Wrote(Describe(f))
}

// Describe returns what the log needs to know of an open file.
func Describe(f *files.File) File {
	return File{ID: ID(f.ID), Born: time.Unix(0, f.Info.Btime), Changed: time.Unix(0, f.Info.Ctime), InMemory: f.InMemory()}
}

// IsFlagged reports whether the kernel's flag is set now. One that cannot be read counts as set.
func (u *User) IsFlagged(f *files.File) bool {
	_, written, err := u.kernel.Identify(f.File.File)
	return written || err != nil
}

// ClearFlag clears the kernel's flag on a file that an agent wrote, and reports whether the agent may write on with no
// further event, because it has the file open. Content that is read afterwards misses no write.
func (u *User) ClearFlag(f *files.File) (stillWriting bool) {
	if f.Busy() {
		return true
	}
	if !files.Controls(u.uid, f.Info) { // the flag is all users', so it is left to the file's owner
		return false
	}
	f.Written = u.kernel.Accounted(f.ID) != nil || f.Busy()
	return f.Written
}

// Vouch takes a person's word that the file, as it is now, is their own.
func (u *User) Vouch(f *files.File) {
	u.TakeEdit(f.ID)
	u.log.Vouch(ID(f.ID))
	_ = u.kernel.Accounted(f.ID) // if the flag stays, so does the distrust
}

// Retract undoes Vouch in the log.
func (u *User) Retract(f *files.File) { u.log.Add(ID(f.ID)) }

// AddEdit notes an edit.
func (u *User) AddEdit(ref files.Ref) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.edits.Add(ref.ID, ref)
}

// Edits returns the edits, oldest first.
func (u *User) Edits() []files.Ref { return u.edits.Values() }

// TakeEdit removes the edit of a file, and reports whether there was one.
func (u *User) TakeEdit(id files.ID) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.edits.Remove(id)
}

// DropEdit removes an edit, unless a later one of the same file has replaced it.
func (u *User) DropEdit(ref files.Ref) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if latest, _ := u.edits.Peek(ref.ID); latest == ref {
		u.edits.Remove(ref.ID)
	}
}
