package store

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"vigil/internal/store/statedir"
)

const keySize = 32

// hashingKey is what every fingerprint is keyed with. It never enters the graph.
type hashingKey []byte

// derive returns an independent key for one purpose.
func (k hashingKey) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// check tells one key from another, and says nothing else of it.
func (k hashingKey) check() string { return hex.EncodeToString(k.derive("check")[:8]) }

// loadKey returns the team's key, or the one in the state folder, or else a new
// one that the caller is to store.
func loadKey(o Options) (key hashingKey, fresh bool, err error) {
	if o.Team != nil {
		return o.Team.Key, false, nil
	}
	key = make(hashingKey, keySize)
	rand.Read(key)
	if o.Dir == "" {
		return key, false, nil
	}
	path := filepath.Join(o.Dir, statedir.Key)
	switch stored, err := os.ReadFile(path); {
	case len(stored) == keySize:
		return stored, false, os.Chmod(path, 0o600)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, false, fmt.Errorf("reading the hashing key: %w", err)
	}
	return key, true, nil
}

// wrongKey refuses a key with which the stored fingerprints would silently match nothing.
func (m *Store) wrongKey() error {
	if m.team != nil {
		return fmt.Errorf("the fingerprints in %s were not made with this team's key: "+
			"put the right key back, or to join a team move the folder away", m.dir)
	}
	return fmt.Errorf("%s is missing or is not the key that the stored fingerprints were made with: "+
		"put the right one back, give --graph again if this box is in a team, or move %s away to start afresh",
		filepath.Join(m.dir, statedir.Key), m.dir)
}

// userKey returns the key of one user's fingerprints, and in a team the member's name.
func (m *Store) userKey(uid uint32) (key []byte, member string) {
	if m.team == nil {
		return m.key.derive("user " + strconv.FormatUint(uint64(uid), 10)), ""
	}
	member, err := m.team.Member(uid)
	if err != nil {
		m.log.Warn("cannot store which member a user is", "uid", uid, "cause", err)
	}
	return m.key.derive("member " + member), member
}
