// Package ledger keeps the books on files: which are sources and where their
// secrets belong, which are derived, and what in them an agent wrote.
//
// It has two kinds of entry. A record is about what a file says, and passes to
// the file that replaces it, as when an editor saves. A mark is about one inode,
// and follows it wherever it moves.
package ledger

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"vigil/internal/secrets/authorship"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/keepers"
	"vigil/internal/store"
	"vigil/internal/support/health"
)

// Ledger is safe for concurrent use. Users' entries are kept apart.
type Ledger struct {
	memory  *store.Store
	finder  *detect.Finder
	kernel  Kernel
	authors *authorship.Log
	keepers *keepers.Table
	rules   atomic.Pointer[rules]
	// kick tells Run that there is work.
	kick chan struct{}

	mu       sync.Mutex
	accounts map[uint32]*account
	watchers map[ID]int // how many entries, of any user, need each watch

	failures health.Failures
}

// The operations whose failures Warnings reports.
var (
	opWatch  = health.Operation{Code: health.FilesUnwatched, What: "have the kernel watch a source or a derived file"}
	opFollow = health.Operation{Code: health.Files, What: "follow changes to sources as they happen"}
	opSave   = health.Operation{Code: health.Files, What: "make the state of files durable", Mends: true}
	opLearn  = health.Operation{Code: health.Files, What: "make the fingerprints of an environment durable", Mends: true}
)

// New returns an empty ledger. With a nil kernel and log, no file counts as written by
// an agent unless the ledger is told so.
func New(mem *store.Store, finder *detect.Finder, kernel Kernel, authors *authorship.Log, extra Tables) (*Ledger, error) {
	if kernel == nil {
		kernel = noKernel{}
	}
	l := &Ledger{
		memory: mem, finder: finder, kernel: kernel, authors: authors, kick: make(chan struct{}, 1),
		accounts: map[uint32]*account{}, watchers: map[ID]int{},
	}
	l.keepers = keepers.New(func(uid uint32) keepers.Person { return l.account(uid) })
	if err := l.SetTables(extra); err != nil {
		return nil, err
	}
	return l, nil
}

// SetTables replaces the extension of the tables, and judges every source again.
// After an error the old extension stays.
func (l *Ledger) SetTables(extra Tables) error {
	r, err := compile(extra.Files)
	if err != nil {
		return err
	}
	if err := l.keepers.SetTables(extra.Keepers); err != nil {
		return err
	}
	for _, pattern := range slices.Concat(l.keepers.Programs(), l.keepers.Configs()) {
		r.name(pattern, RoleConfig)
	}
	l.rules.Store(r)
	for _, a := range l.all() {
		a.judgeAgain(context.Background())
	}
	return nil
}

// Keepers returns the table of keepers, which stays valid over SetTables.
func (l *Ledger) Keepers() *keepers.Table { return l.keepers }

// Warnings describes the ways in which the ledger protects less than it should.
func (l *Ledger) Warnings() []health.Warning { return l.failures.Warnings() }

func (l *Ledger) all() []*account {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.accounts))
}

func (l *Ledger) wake() {
	select {
	case l.kick <- struct{}{}:
	default:
	}
}

// watch is one entry's claim on the kernel's attention. The zero value has none.
type watch struct{ id ID }

// set moves the claim to id, or ends it if id is zero.
func (w *watch) set(l *Ledger, id ID) {
	var err error
	l.mu.Lock()
	if old := w.id; old != (ID{}) {
		if l.watchers[old]--; l.watchers[old] == 0 {
			delete(l.watchers, old)
			if old != id {
				_ = l.kernel.Unwatch(old) // a watch too many only costs a question
			}
		}
	}
	if w.id = id; id != (ID{}) {
		l.watchers[id]++
		err = l.kernel.Watch(id)
	}
	l.mu.Unlock()
	l.failures.Record(opWatch, err)
}

// harmless has the kernel ignore a file, unless any user's entry needs it.
func (l *Ledger) harmless(id ID, ctime int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers[id] == 0 {
		_ = l.kernel.Harmless(id, ctime) // without it the kernel only asks again
	}
}

// noKernel stands in where nothing is guarded, as in a replay.
type noKernel struct{}

func (noKernel) Identify(f *os.File) (ID, bool, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &s)
	return ID{Dev: s.Dev, Ino: s.Ino}, false, err
}

func (noKernel) Accounted(ID) error       { return nil }
func (noKernel) Watch(ID) error           { return nil }
func (noKernel) Harmless(ID, int64) error { return nil }
func (noKernel) Unwatch(ID) error         { return nil }
