package ledger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/internal/support/userfs"
)

const (
	// maxSearch bounds the entries that are searched for lost files in a second.
	maxSearch = 4096
	// maxRemembered bounds the caches of files that have no entry.
	maxRemembered = 1 << 16
	// tick is longer than the clock step of file times. A file that changed
	// within it may change again with no trace in its ctime.
	tick = 20 * time.Millisecond
)

type set[T comparable] map[T]bool

// account is one user's part of the ledger.
type account struct {
	*Ledger
	uid uint32
	fs  *userfs.User
	mem *store.User
	key []byte // for claims; it follows from the key of the user's fingerprints

	// judging is held while a record is read and changed, with the I/O that takes.
	judging sync.Mutex
	// saving keeps writes to the graph in order.
	saving sync.Mutex

	// state guards all that follows, and every mark. A record is changed under
	// both judging and state. No I/O happens under it.
	state    sync.Mutex
	records  map[string]*record // by key
	byPath   map[string]*record
	byID     map[ID]*record
	marks    map[ID]*mark
	unsure   set[*mark]              // written since they were last looked at
	promised map[string][]derivation // for paths with no file yet
	clean    map[ID]stamp            // files with no entry, judged free of secrets
	touched  map[ID]Ref              // written by an agent, and not yet judged
	stale    set[string]             // paths that have changed
	unsaved  map[string]entry        // by key; nil is a deletion
	user     profile

	searchSecond int64
	searchSpent  int
}

// stamp says which version of a file was judged.
type stamp struct {
	ctime int64
	firm  bool // no later version can have the same ctime
}

func stampOf(f *file) stamp {
	return stamp{f.Info.Ctime, f.opened.Sub(time.Unix(0, f.Info.Ctime)).Abs() > tick}
}

func (s stamp) covers(ctime int64) bool { return s.firm && s.ctime == ctime }

func (l *Ledger) account(uid uint32) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[uid]
	if a == nil {
		a = &account{
			Ledger: l, uid: uid, fs: userfs.New(uid), mem: l.memory.User(uid),
			records: map[string]*record{}, byPath: map[string]*record{}, byID: map[ID]*record{},
			marks: map[ID]*mark{}, unsure: set[*mark]{}, promised: map[string][]derivation{},
			clean: map[ID]stamp{}, touched: map[ID]Ref{}, stale: set[string]{}, unsaved: map[string]entry{},
			user: newProfile(),
		}
		a.key = []byte(a.mem.Index().Print("the key of the ledger's claims").ID)
		l.accounts[uid] = a
	}
	return a
}

// remember adds to a cache, starting it afresh when it is full.
func remember[K comparable, V any](cache map[K]V, key K, value V) {
	if len(cache) >= maxRemembered {
		clear(cache)
	}
	cache[key] = value
}

// hash is keyed, since the text may be a secret.
func (a *account) hash(text string) string {
	mac := hmac.New(sha256.New, a.key)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:12])
}

// file is an open file with its identities. The caller closes it.
type file struct {
	*userfs.File
	id      ID
	handle  userfs.Handle
	written bool
	opened  time.Time
}

func (a *account) identify(f *userfs.File, err error) (*file, error) {
	if err != nil {
		return nil, err
	}
	id, written, err := a.kernel.Identify(f.File)
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return &file{f, id, f.Handle(), written, time.Now()}, nil
}

func (a *account) open(path string) (*file, error) { return a.identify(a.fs.Open(path)) }

// find opens the file that the kernel saw, wherever it is now. handle is what is
// on record for it, if anything. The error is userfs.ErrGone only if the file is
// known to be deleted.
func (a *account) find(ref Ref, handle userfs.Handle) (*file, error) {
	ways := []func() (*userfs.File, error){
		func() (*userfs.File, error) { return a.fs.Open(ref.Path) },
		func() (*userfs.File, error) { return a.fs.OpenIn(ref.PID, ref.Path) },
		func() (*userfs.File, error) { return a.fs.OpenHandle(handle, ref.Path) },
		func() (*userfs.File, error) { return a.fs.OpenInode(ref.ID.Ino, ref.ID.Gen, ref.Path) },
	}
	wanted := func(f *file) bool {
		if ref.ID == (ID{}) {
			return handle == "" || f.handle == handle
		}
		return f.id == ref.ID
	}
	if ref.ID == (ID{}) {
		ways = ways[:3]
	}
	for _, way := range ways {
		f, err := a.identify(way())
		switch {
		case err == nil && wanted(f):
			return f, nil
		case err == nil:
			_ = f.Close()
		case errors.Is(err, userfs.ErrGone) && a.sameDevice(ref):
			return nil, err
		}
	}
	return a.search(ref, handle)
}

// sameDevice checks that a handle was tried on the right file system: the path
// may be a sandbox's, or lie on a disk that is not mounted now.
func (a *account) sameDevice(ref Ref) bool {
	dir, err := a.fs.Nearest(ref.Path)
	if err != nil || ref.ID == (ID{}) {
		return dir == filepath.Dir(ref.Path)
	}
	d, err := os.OpenFile(dir, unix.O_PATH, 0)
	if err != nil {
		return false
	}
	defer d.Close()
	id, _, err := a.kernel.Identify(d)
	return err == nil && id.Dev == ref.ID.Dev
}

// maySearch spends from this second's allowance, so that a flood of vanished
// files cannot cost a walk each.
func (a *account) maySearch(entries int) bool {
	a.state.Lock()
	defer a.state.Unlock()
	if now := time.Now().Unix(); now != a.searchSecond {
		a.searchSecond, a.searchSpent = now, 0
	}
	a.searchSpent += entries
	return a.searchSpent < maxSearch
}

// search looks in its last folder for a file that cannot be opened by its handle.
func (a *account) search(ref Ref, handle userfs.Handle) (*file, error) {
	if !a.maySearch(0) {
		return nil, fs.ErrNotExist
	}
	for path, entry := range a.fs.Walk(filepath.Dir(ref.Path), userfs.Limits{Depth: 1, Entries: maxSearch}) {
		if !a.maySearch(1) {
			break
		}
		if !entry.Type().IsRegular() {
			continue
		}
		f, err := a.fs.Open(path)
		if err != nil {
			continue
		}
		// Only what changed since the event can have been moved here.
		if f.Info.Ctime < ref.Ctime {
			_ = f.Close()
			continue
		}
		if found, err := a.identify(f, nil); err == nil {
			if found.handle == handle || handle == "" && found.id == ref.ID {
				return found, nil
			}
			_ = found.Close()
		}
	}
	return nil, fs.ErrNotExist
}

// mask hides the secrets in a path that is stored or shown: a file can be named
// after one.
func (a *account) mask(path string) string { return fingerprint.Mask(path, a.mem.Index(), a.finder) }

// label shortens a path for people.
func (a *account) label(path string) string {
	path = a.mask(path)
	if rest, ok := strings.CutPrefix(path, a.Home()+"/"); ok {
		return "~/" + rest
	}
	return path
}
