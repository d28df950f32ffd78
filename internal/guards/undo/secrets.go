package undo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect"
	"vigil/internal/support/userfs"
)

const maySecret = ": may hold a secret"

// Secrets is what the store must know to keep secrets out of itself.
type Secrets struct {
	// Finder masks names, and Inspector looks into content.
	Finder    *detect.Finder
	Inspector inspect.Inspector
	// Index returns a user's fingerprints.
	Index func(uid uint32) *fingerprint.Index
	// Marked reports whether a file is a source or derived.
	Marked func(ctx context.Context, uid uint32, path string) bool
}

func (s *Store) mask(uid uint32, text string) string {
	return fingerprint.Mask(text, s.secrets.Index(uid), s.secrets.Finder)
}

// holdsSecret reports whether a file's content has a secret in it. The slow part of the search is done once for each
// content, since most files are the same from one checkpoint to the next.
//
// An error means that the content could not be inspected.
func (s *Store) holdsSecret(uid uint32, name string, content []byte) (bool, error) {
	inspector := s.secrets.Inspector
	known, err := inspector.SearchBytes(uid, s.secrets.Index(uid), content)
	if errors.Is(err, inspect.ErrFailed) {
		return true, err
	}
	if err != nil || len(known) > 0 {
		return true, nil
	}
	if issued, err := inspector.Issued(uid, content); err != nil || len(issued) > 0 {
		return true, err
	}
	key := nameOf(content) + filepath.Base(name)
	holds, searched := s.searched.Get(key)
	if !searched {
		if holds, err = inspector.Holds(uid, name, content); err != nil {
			return true, err
		}
		s.searched.Add(key, holds)
	}
	return holds, nil
}

// mayHoldSecret is holdsSecret for a new copy, which is not made of content that could not be inspected.
func (s *Store) mayHoldSecret(uid uint32, name string, content []byte) bool {
	holds, err := s.holdsSecret(uid, name, content)
	return holds || err != nil
}

// Locate returns the folder of a checkpoint. If a secret was masked in its stored name, that takes a search.
func (s *Store) Locate(user *userfs.User, c Checkpoint) (string, error) {
	if !fingerprint.HasMarker(c.Root) {
		return c.Root, nil
	}
	found := []string{"/"}
	for name := range strings.SplitSeq(c.Root, "/") {
		var below []string
		for _, dir := range found {
			if !fingerprint.HasMarker(name) {
				below = append(below, filepath.Join(dir, name))
				continue
			}
			for path, entry := range user.Walk(dir, userfs.Limits{Depth: 1, Entries: 2 * maxFiles}) {
				if entry.IsDir() && s.mask(user.UID, entry.Name()) == name {
					below = append(below, path)
				}
			}
		}
		found = below
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%s was named after a secret, which is not stored, and %d folders now fit that name", c.Root, len(found))
	}
	return found[0], nil
}

// Purge takes out of a user's checkpoints the secrets that have been learned since they were taken. A file that
// holds one is from then on listed as unsaved. The search holds up no new checkpoint.
func (s *Store) Purge(ctx context.Context, uid uint32) error {
	s.mu.Lock() // one that is being taken may have missed the new values
	all := s.List(uid)
	s.mu.Unlock()
	reviewed := map[string]bool{} // whether each copy holds a secret
	for _, c := range all {
		if err := errors.Join(ctx.Err(), s.purge(uid, c, reviewed)); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sweep(uid, s.List(uid))
}

func (s *Store) purge(uid uint32, c Checkpoint, reviewed map[string]bool) error {
	entries, damaged := s.entries(uid, c)
	purged := c
	purged.Root, purged.Summary, purged.Unsaved = s.mask(uid, c.Root), s.mask(uid, c.Summary), nil
	for _, line := range c.Unsaved {
		purged.Unsaved = append(purged.Unsaved, s.mask(uid, line))
	}
	for _, e := range entries {
		if _, seen := reviewed[e.Copy]; seen || e.Copy == "" {
			continue
		}
		content, err := s.Object(uid, e.Copy)
		if err != nil {
			continue
		}
		// The purge is made again later. Dropping the copy would let an agent empty a checkpoint by killing workers.
		if reviewed[e.Copy], err = s.holdsSecret(uid, e.Path, content); err != nil {
			return err
		}
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		shown := s.mask(uid, e.Path)
		if shown == e.Path && !reviewed[e.Copy] {
			return false
		}
		purged.Unsaved = append(purged.Unsaved, shown+maySecret)
		return true
	})
	unchanged := purged.Root == c.Root && purged.Summary == c.Summary && slices.Equal(purged.Unsaved, c.Unsaved)
	if unchanged && damaged == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if damaged != nil { // it restores nothing, and its copies cannot be told apart
		return s.remove(uid, c)
	}
	if !slices.ContainsFunc(s.List(uid), func(kept Checkpoint) bool { return kept.ID == c.ID }) {
		return nil
	}
	return s.save(uid, &purged, entries)
}
