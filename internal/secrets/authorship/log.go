// Package authorship remembers which files agents have written.
//
// The kernel flags each such file, but forgets at a reboot and when its map fills. The log keeps the files'
// inode numbers on disk. It holds no names, so it follows a file through any rename, and costs little enough
// to take every file of a package install.
package authorship

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// FileName is the log's name in the state folder.
	FileName = "authorship.db"
	// maxEntries bounds the log at about 300 MB. Past it the older half is forgotten.
	maxEntries = 4 << 20
	// A batch is saved once no file has been added for quiet, or after maxDelay.
	quiet, maxDelay = 200 * time.Millisecond, 5 * time.Second
	// slack covers the coarseness of file times, and work that goes on while a period ends.
	slack = time.Minute
)

var (
	filesBucket = []byte("files") // inode and generation → entry
	metaBucket  = []byte("meta")
	metaKey     = []byte("meta")
)

// ID is the kernel's identity for a file. Dev may differ after a reboot, and Gen is 0 where inodes have none.
type ID struct {
	Dev, Ino uint64
	Gen      uint32
}

// File is what the log needs to know of a file as it is now.
type File struct {
	ID
	// Born is zero where the file system does not say.
	Born, Changed time.Time
	// InMemory is set on tmpfs, whose files are not logged.
	InMemory bool
}

// entry is the latest word on one inode. Times are Unix nanoseconds.
type entry struct {
	Time    int64
	Dev     uint32
	Vouched bool
}

// pending is an entry that is yet to be saved.
type pending struct {
	entry
	// late is set if its file may have been deleted long ago, and the inode given to another.
	late bool
}

// meta says where the log has gaps.
type meta struct {
	Entries int64
	// Created is when the log began. Entries from then until Forgotten have been dropped.
	Created, Forgotten int64
	// Swept is when the kernel last forgot the files in memory that agents wrote.
	Swept int64
}

// Log is safe for concurrent use. A nil Log knows of no file.
type Log struct {
	db    *bolt.DB
	limit int64
	added chan struct{}

	saving sync.Mutex // keeps batches in order

	mu       sync.Mutex
	unsaved  map[ID]pending
	inFlight map[ID]pending
	meta     meta
}

// Open opens the log at path, or starts one. The caller closes it.
func Open(path string) (*Log, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return nil, fmt.Errorf("open %s, the log of the files that agents wrote: %w", path, err)
	}
	l := &Log{db: db, limit: maxEntries, added: make(chan struct{}, 1), unsaved: map[ID]pending{}}
	l.meta.Created = time.Now().UnixNano()
	err = db.Update(func(tx *bolt.Tx) error {
		if metas := tx.Bucket(metaBucket); metas != nil {
			l.meta = decode[meta](metas.Get(metaKey))
			return nil
		}
		_, filesErr := tx.CreateBucket(filesBucket)
		metas, err := tx.CreateBucket(metaBucket)
		if err := errors.Join(filesErr, err); err != nil {
			return err
		}
		return metas.Put(metaKey, encode(l.meta))
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", path, err), db.Close())
	}
	return l, nil
}

// Close saves what is left.
func (l *Log) Close() error { return errors.Join(l.Save(), l.db.Close()) }

// Add notes that an agent has opened these files for writing. It does no I/O.
func (l *Log) Add(ids ...ID) { l.note(ids, pending{}) }

// CatchUp is Add for files that were written at some earlier time.
func (l *Log) CatchUp(ids ...ID) { l.note(ids, pending{late: true}) }

// Vouch notes that a person takes these files, as they are now, for their own.
func (l *Log) Vouch(ids ...ID) { l.note(ids, pending{entry: entry{Vouched: true}, late: true}) }

func (l *Log) note(ids []ID, p pending) {
	if l == nil {
		return
	}
	p.Time = time.Now().UnixNano()
	l.mu.Lock()
	for _, id := range ids {
		p.Dev = uint32(id.Dev)
		l.unsaved[id] = p
	}
	l.mu.Unlock()
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// Swept notes that the kernel is about to forget which files in memory were written.
func (l *Log) Swept() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.meta.Swept = time.Now().Add(slack).UnixNano()
}

// Predates reports whether a file last changed before the log began.
func (l *Log) Predates(changed time.Time) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return changed.UnixNano() < l.meta.Created
}

// Wrote reports whether an agent has written the file. One that changed during a gap in the log counts.
func (l *Log) Wrote(f File) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	e, found := l.unsaved[f.ID]
	if !found {
		e, found = l.inFlight[f.ID]
	}
	m := l.meta
	l.mu.Unlock()
	if !found {
		err := l.db.View(func(tx *bolt.Tx) error {
			value := tx.Bucket(filesBucket).Get(keyOf(f.ID))
			e.entry, found = decode[entry](value), value != nil
			return nil
		})
		if err != nil {
			return true
		}
	}
	changed := f.Changed.UnixNano()
	// With no generation, only its birth tells a file from an earlier one with the same number.
	reused := f.Gen == 0 && f.Born.After(time.Unix(0, e.Time))
	switch {
	case found && !reused && !e.Vouched:
		return true
	case found && !reused && changed <= e.Time:
		return false
	case f.InMemory:
		return m.Created <= changed && changed <= m.Swept
	}
	return m.Created <= changed && changed <= m.Forgotten
}

// Run saves in batches until ctx ends, and tells report how each went.
func (l *Log) Run(ctx context.Context, report func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.added:
		}
		for start, busy := time.Now(), true; busy && time.Since(start) < maxDelay && ctx.Err() == nil; {
			time.Sleep(quiet)
			select {
			case <-l.added:
			default:
				busy = false
			}
		}
		report(l.Save())
	}
}

// Save makes all that has been noted durable. After an error it stays noted.
func (l *Log) Save() error {
	if l == nil {
		return nil
	}
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	batch, m := l.unsaved, l.meta
	l.unsaved, l.inFlight = map[ID]pending{}, batch
	l.mu.Unlock()

	err := l.db.Update(func(tx *bolt.Tx) error {
		files := tx.Bucket(filesBucket)
		if err := insert(files, batch, &m); err != nil {
			return err
		}
		if m.Entries > l.limit {
			if err := l.forgetOlderHalf(files, &m); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(metaKey, encode(m))
	})

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight = nil; err != nil {
		maps.Copy(batch, l.unsaved)
		l.unsaved = batch
		return err
	}
	l.meta.Entries = m.Entries
	return nil
}

// insert stores a batch. An entry replaces those of earlier files that had its inode on the same disk, so
// on a file system that reuses inodes the log grows no larger than the file system does.
func insert(files *bolt.Bucket, batch map[ID]pending, m *meta) error {
	// bbolt splits pages only at a commit, so a large batch in random order would take quadratic time.
	ids := slices.SortedFunc(maps.Keys(batch), func(a, b ID) int {
		return cmp.Or(cmp.Compare(a.Ino, b.Ino), cmp.Compare(batch[a].Time, batch[b].Time))
	})
	for _, id := range ids {
		key, e := keyOf(id), batch[id]
		var replaced [][]byte
		cursor := files.Cursor()
		for k, v := cursor.Seek(key[:8]); bytes.HasPrefix(k, key[:8]); k, v = cursor.Next() {
			if bytes.Equal(k, key) || isDisk(e.Dev) && !e.late && decode[entry](v).Dev == e.Dev {
				replaced = append(replaced, k)
			}
		}
		for _, k := range replaced {
			if err := files.Delete(k); err != nil {
				return err
			}
		}
		if err := files.Put(key, encode(e.entry)); err != nil {
			return err
		}
		m.Entries += int64(1 - len(replaced))
	}
	return nil
}

// isDisk tells a block device from the anonymous ones of btrfs and overlayfs, on which several files
// can have one inode number.
func isDisk(dev uint32) bool {
	const minorBits = 20
	return dev>>minorBits != 0
}

// forgetOlderHalf makes room. It widens the gap first, so that no lookup finds neither entry nor gap.
func (l *Log) forgetOlderHalf(files *bolt.Bucket, m *meta) error {
	var times []int64
	_ = files.ForEach(func(_, v []byte) error { // it returns no error
		times = append(times, decode[entry](v).Time)
		return nil
	})
	slices.Sort(times)
	median := times[len(times)/2]
	m.Forgotten = max(m.Forgotten, median+int64(slack))
	l.mu.Lock()
	l.meta.Forgotten = m.Forgotten
	l.mu.Unlock()
	cursor := files.Cursor()
	for k, v := cursor.First(); k != nil; {
		if e := decode[entry](v); e.Time > median || e.Vouched {
			k, v = cursor.Next()
			continue
		}
		k = bytes.Clone(k)
		if err := cursor.Delete(); err != nil {
			return err
		}
		m.Entries--
		k, v = cursor.Seek(k)
	}
	return nil
}

func keyOf(id ID) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, id.Ino), id.Gen)
}

func encode[T entry | meta | Credit](value T) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // each type has a fixed size
	return data
}

// decode gives the zero value for no data.
func decode[T entry | meta | Credit](data []byte) (value T) {
	_, _ = binary.Decode(data, binary.BigEndian, &value)
	return value
}
