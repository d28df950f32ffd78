package standin

import (
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// The bounds of a Memory.
const (
	maxSecrets   = 4096
	maxSpellings = 256 // of one secret: a long key has a hundred lines
	maxBytes     = 4 << 20
)

// Memory holds the spellings of secrets that live in no file or variable, and so could not be found again. It is never
// written anywhere, and drops the secrets that were used longest ago. It is safe for concurrent use.
type Memory struct {
	mu    sync.Mutex
	byID  *simplelru.LRU[string, []string]
	bytes int
}

// NewMemory returns an empty memory.
func NewMemory() *Memory {
	m := new(Memory)
	m.byID, _ = simplelru.NewLRU(maxSecrets, func(_ string, texts []string) { // fails only for a size of 0
		for _, text := range texts {
			m.bytes -= len(text)
		}
	})
	return m
}

// Keep remembers a spelling, if there is room for it.
func (m *Memory) Keep(s Spelling) {
	m.mu.Lock()
	defer m.mu.Unlock()
	texts, _ := m.byID.Get(s.ID)
	if len(texts) == maxSpellings || len(s.Text) > maxBytes/16 || slices.Contains(texts, s.Text) {
		return
	}
	m.byID.Add(strings.Clone(s.ID), append(texts, strings.Clone(s.Text))) // a slice would keep all of its text alive
	for m.bytes += len(s.Text); m.bytes > maxBytes; {
		m.byID.RemoveOldest()
	}
}

// Spellings returns what is remembered of a secret.
func (m *Memory) Spellings(id string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	texts, _ := m.byID.Get(id)
	return slices.Clone(texts)
}
