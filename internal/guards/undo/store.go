// Package undo checkpoints a work tree before a call that looks destructive, and puts it back.
//
// A checkpoint names git's own blobs for the files that the index has, and copies only the rest. It
// leaves out files that hold secrets, since VIGIL stores none.
package undo

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/support/userfs"
)

const (
	// Format is the version of a stored checkpoint.
	Format = 1

	keep         = 30 // checkpoints for each user
	maxFiles     = 2000
	maxFileBytes = 8 << 20
	maxBytes     = 32 << 20
)

// Entry is one file of a checkpoint. Its content is a Blob of git's, or a Copy in the store.
type Entry struct {
	Path string `json:"path"` // below the root
	Mode string `json:"mode"`
	Blob string `json:"blob,omitempty"`
	Copy string `json:"copy,omitempty"`
	// Size is the low 32 bits of the size that a Blob had in the work tree, or 0 if that is not known.
	Size uint32 `json:"size,omitempty"`
}

// Checkpoint is a work tree as it was before a call.
type Checkpoint struct {
	Format    int       `json:"format"`
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Root      string    `json:"root"`
	Call      string    `json:"call,omitempty"`
	ToolUseID string    `json:"tool_use_id,omitempty"`
	Summary   string    `json:"summary"`
	// Unsaved says which files were left out, and why.
	Unsaved []string `json:"unsaved,omitempty"`
	// Objects are the list of its entries, and then its copies.
	Objects []string `json:"objects,omitempty"`
}

// Saves reports whether a file that was there is sure to be in the checkpoint.
func (c Checkpoint) Saves(path string) bool {
	return !slices.ContainsFunc(c.Unsaved, func(why string) bool { return strings.HasPrefix(why, path+": ") || strings.HasSuffix(why, tooMany) })
}

const tooMany = " more files: too many"

// Store keeps every user's checkpoints, in a folder that only root can read.
type Store struct {
	dir, emptyRepository string
	secrets              Secrets
	searched             *lru.Cache[string, bool] // see holdsSecret
	mu                   sync.Mutex
}

// Open keeps checkpoints in dir. It makes an empty git repository at the public path.
func Open(dir, public string, secrets Secrets) (*Store, error) {
	searched, err := lru.New[string, bool](2 * maxFiles)
	return &Store{dir: dir, emptyRepository: public, secrets: secrets, searched: searched}, errors.Join(err, makeEmptyRepository(public))
}

// EmptyRepository returns what [Restore] must be given.
func (s *Store) EmptyRepository() string { return s.emptyRepository }

func (s *Store) path(uid uint32, names ...string) string {
	return filepath.Join(s.dir, strconv.Itoa(int(uid)), filepath.Join(names...))
}

func nameOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (s *Store) put(uid uint32, content []byte) (string, error) {
	name := nameOf(content)
	file := s.path(uid, "objects", name)
	if stat, err := os.Stat(file); err == nil && stat.Size() == int64(len(content)) {
		return name, nil
	}
	return name, os.WriteFile(file, content, 0o600) // Object checks it, should power fail first
}

// Object returns the content of a copy.
func (s *Store) Object(uid uint32, name string) ([]byte, error) {
	content, err := os.ReadFile(s.path(uid, "objects", filepath.Base(name)))
	if err != nil || nameOf(content) != name {
		return nil, fmt.Errorf("the copy %.12s is missing or damaged", name)
	}
	return content, nil
}

// Take checkpoints the work tree that dir is in. It fills in the rest of c.
func (s *Store) Take(ctx context.Context, user *userfs.User, dir string, c Checkpoint) (Checkpoint, error) {
	t, err := s.survey(ctx, user, dir)
	if err != nil {
		return c, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(s.path(user.UID, "objects"), 0o700); err != nil {
		return c, err
	}
	c.Format, c.ID, c.Time = Format, strings.ToLower(rand.Text()[:8]), time.Now()
	c.Root, c.Summary = s.mask(user.UID, t.root), s.mask(user.UID, c.Summary)
	if c.Unsaved, err = s.copyRest(ctx, user, t); err != nil {
		return c, err
	}
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(t.committed)) {
		if shown := s.mask(user.UID, name); shown != name {
			c.Unsaved = append(c.Unsaved, shown+maySecret)
		} else {
			entries = append(entries, t.committed[name])
		}
	}
	err = s.save(user.UID, &c, entries)
	return c, errors.Join(err, s.prune(user.UID))
}

// copyRest stores the files whose content git lacks, and adds them to t.committed. It returns those that it left out.
func (s *Store) copyRest(ctx context.Context, user *userfs.User, t tree) (unsaved []string, _ error) {
	slices.Sort(t.others)
	room, names, tried := int64(maxBytes), append(slices.Compact(t.others), t.doubtful...), 0
	for i, name := range names {
		if tried >= maxFiles || ctx.Err() != nil {
			return append(unsaved, strconv.Itoa(len(names)-i)+tooMany), nil
		}
		file, shown := filepath.Join(t.root, name), s.mask(user.UID, name)
		content, mode, err := read(user, file, min(room, maxFileBytes))
		if blob := t.indexed[name].Blob; err == nil && blob != "" && blob == blobOf(content) {
			t.committed[name] = Entry{Path: name, Mode: mode, Blob: blob, Size: uint32(len(content))}
			continue
		}
		switch tried++; {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, userfs.ErrTooLarge):
			unsaved = append(unsaved, shown+": too large")
		case err != nil:
			unsaved = append(unsaved, shown+": not a file that can be read")
		case shown != name || t.encrypted[name] || s.mayHoldSecret(user.UID, name, content) || s.secrets.Marked(ctx, user.UID, file):
			unsaved = append(unsaved, shown+maySecret)
		default:
			object, err := s.put(user.UID, content)
			if err != nil {
				return nil, err
			}
			room -= int64(len(content))
			t.committed[name] = Entry{Path: name, Mode: mode, Copy: object}
		}
	}
	return unsaved, nil
}

// save writes a checkpoint whose copies are in the store, and sets its Objects.
func (s *Store) save(uid uint32, c *Checkpoint, entries []Entry) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(entries); err != nil {
		return err
	}
	list, err := s.put(uid, encoded.Bytes())
	if err != nil {
		return err
	}
	c.Objects = []string{list}
	for _, entry := range entries {
		if entry.Copy != "" {
			c.Objects = append(c.Objects, entry.Copy)
		}
	}
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.path(uid, c.ID+".json"), header, 0o600)
}

func (s *Store) entries(uid uint32, c Checkpoint) (entries []Entry, err error) {
	list, err := s.Object(uid, c.Objects[0])
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(list)).Decode(&entries)
	}
	return entries, err
}

// read returns a regular file's content, or a link's target.
func read(user *userfs.User, name string, limit int64) (content []byte, mode string, err error) {
	if target, err := user.Readlink(name); err == nil {
		return []byte(target), modeLink, nil
	}
	file, err := user.Open(name)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return nil, "", err
	}
	if stat.Size() > limit {
		return nil, "", userfs.ErrTooLarge
	}
	if mode = modeFile; stat.Mode()&0o100 != 0 {
		mode = modeExecutable
	}
	content, err = file.ReadAll(limit)
	return content, mode, err
}

// List returns a user's checkpoints, oldest first.
func (s *Store) List(uid uint32) (all []Checkpoint) {
	files, _ := os.ReadDir(s.path(uid)) // no folder, no checkpoints
	for _, file := range files {
		var c Checkpoint
		if header, err := os.ReadFile(s.path(uid, file.Name())); err == nil && json.Unmarshal(header, &c) == nil && c.Format == Format {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b Checkpoint) int { return a.Time.Compare(b.Time) })
	return all
}

// prune drops the oldest checkpoints, a third of them at a time, with the copies that only they used.
func (s *Store) prune(uid uint32) error {
	if files, err := os.ReadDir(s.path(uid)); err != nil || len(files) <= keep+keep/2 {
		return err
	}
	var err error
	all := s.List(uid)
	for ; len(all) > keep; all = all[1:] {
		err = errors.Join(err, s.remove(uid, all[0]))
	}
	return errors.Join(err, s.sweep(uid, all))
}

func (s *Store) remove(uid uint32, c Checkpoint) error {
	return os.RemoveAll(s.path(uid, c.ID+".json"))
}

// sweep deletes the objects that none of the checkpoints uses.
func (s *Store) sweep(uid uint32, kept []Checkpoint) error {
	used := map[string]bool{}
	for _, c := range kept {
		for _, object := range c.Objects {
			used[object] = true
		}
	}
	objects, err := os.ReadDir(s.path(uid, "objects"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, object := range objects {
		if !used[object.Name()] {
			err = errors.Join(err, os.Remove(s.path(uid, "objects", object.Name())))
		}
	}
	return err
}

// Step is one file that differs from its checkpoint.
type Step struct {
	Entry
	// Missing is set if the file has gone.
	Missing bool `json:"missing"`
}

// Plan returns what it takes to put a checkpoint's files back. Files that have appeared since are left alone.
func (s *Store) Plan(ctx context.Context, user *userfs.User, c Checkpoint) (steps []Step, err error) {
	root, err := s.Locate(user, c)
	if err != nil {
		return nil, err
	}
	entries, err := s.entries(user.UID, c)
	if err != nil {
		return nil, err
	}
	now, _ := s.survey(ctx, user, root) // with no tree left, everything is missing
	for _, entry := range entries {
		if indexed := now.indexed[entry.Path]; entry.Size == 0 && entry.Blob == indexed.Blob {
			entry.Size = indexed.Size // earlier releases kept no size
		}
		if now.root == root && now.committed[entry.Path] == entry {
			continue
		}
		content, mode, err := read(user, filepath.Join(root, entry.Path), maxFileBytes)
		if err != nil || mode != entry.Mode || !entry.matches(content) {
			steps = append(steps, Step{entry, errors.Is(err, fs.ErrNotExist)})
		}
	}
	return steps, ctx.Err()
}
