package authorship

import (
	"bytes"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// MaxCredits bounds the credits of one user, at about 50 MB.
const MaxCredits = 1 << 19

var creditsBucket = []byte("credits") // uid → CreditKey → Credit; a user's bucket counts its keys in its sequence

// CreditKey is a keyed hash of something that a file says, and of where it says so.
type CreditKey [16]byte

// Author says who first wrote something.
type Author uint8

// The authors.
const (
	Nobody Author = iota
	// PersonInPassing is a person who only mentioned it, as in a comment.
	PersonInPassing
	Person
	Agent
)

// Credit is who first wrote something. Unlike the word on a file, it stays with the content wherever that is copied.
type Credit struct {
	By Author
	// Since is a time before which it had not been written, in Unix nanoseconds.
	Since int64
}

// Credits is a view of one user's credits, with changes that are yet to be saved. It is not safe for concurrent use.
type Credits struct {
	bucket  *bolt.Bucket // nil until the user has some
	changed map[CreditKey]Credit
}

// Get returns the zero Credit for what nobody has been credited with.
func (c *Credits) Get(key CreditKey) Credit {
	credit, ok := c.changed[key]
	if !ok && c.bucket != nil {
		credit = decode[Credit](c.bucket.Get(key[:]))
	}
	return credit
}

// Set changes a credit. Once the view is full, it takes no new key.
func (c *Credits) Set(key CreditKey, credit Credit) {
	if old := c.Get(key); old != credit && (old != Credit{} || !c.IsFull()) {
		c.changed[key] = credit
	}
}

// IsFull reports whether what agents write may be going unrecorded.
func (c *Credits) IsFull() bool {
	count := len(c.changed)
	if c.bucket != nil {
		count += int(c.bucket.Sequence())
	}
	return count >= MaxCredits
}

// WithCredits calls use, which must do no I/O, and makes its changes durable. The caller lets one run at a time for a user.
func (l *Log) WithCredits(uid uint32, use func(*Credits)) error {
	name, credits := keyOf(ID{Gen: uid}), &Credits{changed: map[CreditKey]Credit{}}
	err := l.db.View(func(tx *bolt.Tx) error {
		if users := tx.Bucket(creditsBucket); users != nil {
			credits.bucket = users.Bucket(name)
		}
		use(credits)
		return nil
	})
	if err != nil || len(credits.changed) == 0 {
		return err
	}
	return l.db.Update(func(tx *bolt.Tx) error {
		users, err := tx.CreateBucketIfNotExists(creditsBucket)
		if err != nil {
			return err
		}
		bucket, err := users.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		count := bucket.Sequence()
		for _, key := range slices.SortedFunc(maps.Keys(credits.changed), func(a, b CreditKey) int { return bytes.Compare(a[:], b[:]) }) {
			if bucket.Get(key[:]) == nil {
				count++
			}
			if err := bucket.Put(key[:], encode(credits.changed[key])); err != nil {
				return err
			}
		}
		return bucket.SetSequence(count)
	})
}
