package keepers

import (
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	keepAnswer  = 12 * time.Hour
	keepSilence = time.Minute
	maxMemo     = 1024
)

// memo remembers slow answers, and asks each question once at a time.
type memo struct {
	asking  singleflight.Group
	answers *lru.Cache[string, answer]
}

type answer struct {
	items   []string
	expires time.Time
}

func newMemo() *memo {
	answers, _ := lru.New[string, answer](maxMemo) // it fails only for a size that is not positive
	return &memo{answers: answers}
}

// get returns the answer to one user's question, which the words identify.
func (m *memo) get(uid uint32, words []string, ask func() []string) []string {
	key := fmt.Sprintf("%d %q", uid, words)
	result, _, _ := m.asking.Do(key, func() (any, error) {
		if a, ok := m.answers.Get(key); ok && time.Now().Before(a.expires) {
			return a.items, nil
		}
		items, keep := ask(), keepAnswer
		if items == nil {
			keep = keepSilence
		}
		m.answers.Add(key, answer{items, time.Now().Add(keep)})
		return items, nil
	})
	items, _ := result.([]string)
	return items
}
