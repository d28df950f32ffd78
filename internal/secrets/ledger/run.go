package ledger

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"vigil/internal/support/userfs"
)

const (
	// pause lets a burst of changes end before any is looked at.
	pause = 50 * time.Millisecond
	// settleAfter is how long a written file waits for its call's Settle.
	settleAfter = 500 * time.Millisecond
	sweepEvery  = time.Minute
	// maxSweep bounds the marks that one sweep looks at.
	maxSweep = 2000
	// maxFolders bounds the folders that are followed for one user.
	maxFolders = 4096
)

// follow asks Run to watch a folder. The caller holds state.
func (a *account) follow(dir string) {
	if _, asked := a.user.folders[dir]; !asked && len(a.user.folders) < maxFolders && filepath.IsAbs(dir) {
		a.user.folders[dir] = false
		a.wake()
	}
}

// Run follows changes to sources, settles the files of calls that run long, and
// forgets deleted ones, until ctx ends.
func (l *Ledger) Run(ctx context.Context) error {
	var group sync.WaitGroup
	watcher, err := newWatcher()
	if l.failures.Record(opFollow, err); err == nil {
		group.Go(func() { l.listen(watcher) })
	}
	// Slow work has a goroutine of its own, so that an agent's edit is credited
	// before a person can follow it with theirs.
	group.Go(func() { l.tidy(ctx) })
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-l.kick:
			time.Sleep(pause)
		}
		for _, a := range l.all() {
			a.catchUp(context.WithoutCancel(ctx), watcher)
		}
	}
	if watcher != nil {
		_ = watcher.Close() // which ends the listening
	}
	group.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for _, a := range l.all() {
		l.failures.Record(opSave.For(a.uid), a.settle(last, func(*mark) bool { return true }))
	}
	return nil
}

func (l *Ledger) listen(watcher *watcher) {
	for event := range watcher.changes {
		for _, a := range l.all() {
			if event.name == "" {
				a.searchAgain()
			} else {
				a.notice(event)
			}
		}
	}
}

func (a *account) notice(event change) {
	named := a.rules.Load().roles(event.name) != 0
	a.state.Lock()
	defer a.state.Unlock()
	if event.gone {
		delete(a.user.folders, event.name)
	}
	if a.user.folders[filepath.Dir(event.name)] && (named || a.byPath[event.name] != nil || a.mayBeFolder(event)) {
		remember(a.stale, event.name, true)
		a.wake()
	}
}

// mayBeFolder picks what is new at the top of the home or of a project. The
// caller holds state.
func (a *account) mayBeFolder(event change) bool {
	dir := filepath.Dir(event.name)
	return event.created && (dir == a.user.home || slices.Contains(a.user.projects, dir))
}

func (a *account) catchUp(ctx context.Context, watcher *watcher) {
	a.judgeTouched(ctx)
	a.state.Lock()
	stale := slices.Collect(maps.Keys(a.stale))
	clear(a.stale)
	var folders []string
	for dir, followed := range a.user.folders {
		if !followed && watcher != nil {
			folders, a.user.folders[dir] = append(folders, dir), true
		}
	}
	a.state.Unlock()
	for _, dir := range folders {
		if err := watcher.add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			a.failures.Record(opFollow, err)
		}
		// It may have changed before it was watched.
		a.searchUnder(ctx, dir, 1, a.skips)
	}
	for _, path := range stale {
		if _, info, err := a.fs.Lstat(path); err == nil && info.IsDir() && !a.skips(path) {
			a.state.Lock()
			a.follow(path)
			a.state.Unlock()
			continue
		}
		a.refresh(ctx, path)
	}
	_ = a.flush(ctx) // shown by Warnings, and tried again
}

func (l *Ledger) tidy(ctx context.Context) {
	settling, sweeping := time.NewTicker(settleAfter/2), time.NewTicker(sweepEvery)
	defer settling.Stop()
	defer sweeping.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-settling.C:
			for _, a := range l.all() {
				_ = a.settle(ctx, isDue) // shown by Warnings, and tried again
				a.searchWide(ctx)
				a.state.Lock()
				if len(a.stale) > 0 { // files that an agent holds open
					l.wake()
				}
				a.state.Unlock()
			}
		case <-sweeping.C:
			for _, a := range l.all() {
				a.sweep(ctx)
			}
		}
	}
}

// isDue spares a file that stays open, such as a server's log, from being
// searched at every tick.
func isDue(m *mark) bool {
	wait := settleAfter / 2
	if m.handle != "" && m.judged.ctime != 0 {
		wait = sweepEvery / 2
	} else if m.handle != "" {
		wait = 4 * settleAfter
	}
	return time.Since(m.looked) > wait
}

func (a *account) searchWide(ctx context.Context) {
	a.state.Lock()
	due := a.user.wide
	a.user.wide = false
	a.state.Unlock()
	if !due {
		return
	}
	for _, project := range a.Projects() {
		a.searchProject(ctx, project)
	}
	if home := a.Home(); userfs.Within("/", home) && home != "/" {
		a.searchUnder(ctx, home, homeDepth, a.skips)
	}
}

// sweep drops the marks of deleted files, and those that have nothing left to say.
func (a *account) sweep(ctx context.Context) {
	var marks []*mark
	a.state.Lock()
	for id, m := range a.marks {
		switch {
		case time.Since(m.looked) < sweepEvery/2 || a.unsure[m]:
		case m.derived == nil && !m.authored:
			m.watch.set(a.Ledger, ID{})
			delete(a.marks, id)
		case len(marks) < maxSweep:
			marks = append(marks, m)
		}
	}
	a.state.Unlock()
	for _, m := range marks {
		if ctx.Err() == nil {
			a.check(m)
		}
	}
	a.sweepRecords()
	_ = a.flush(ctx) // shown by Warnings, and tried again
}

// sweepRecords drops the records of deleted files that can have no successor.
func (a *account) sweepRecords() {
	a.state.Lock()
	records := slices.Collect(maps.Values(a.records))
	a.state.Unlock()
	for _, r := range records[:min(len(records), maxSweep)] {
		a.judging.Lock()
		if a.orphaned(r) {
			if f, err := a.find(Ref{Path: r.path, ID: r.id, Ctime: r.judged.ctime}, r.handle); err == nil {
				_ = f.Close()
			} else if errors.Is(err, userfs.ErrGone) {
				a.drop(r)
			}
		}
		a.judging.Unlock()
	}
}

// orphaned reports whether no file could take the record over: its folder is
// gone, or it was only made for a replaced inode.
func (a *account) orphaned(r *record) bool {
	_, _, err := a.fs.Stat(filepath.Dir(r.path))
	return err != nil || r.path == "" || strings.Contains(filepath.Base(r.key), "#")
}

func (a *account) drop(r *record) {
	a.state.Lock()
	defer a.state.Unlock()
	delete(a.records, r.key)
	if a.byPath[r.path] == r {
		delete(a.byPath, r.path)
	}
	if a.byID[r.id] == r {
		delete(a.byID, r.id)
	}
	r.watch.set(a.Ledger, ID{})
	a.unsaved[r.key] = nil
}
