// Package pins keeps what each user has accepted of MCP servers: their tools'
// definitions, and the launches that may be handed credentials. It is the daemon's,
// so that no agent can edit it.
package pins

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"vigil/internal/support/atomicfile"
)

// maxSize bounds one user's file.
const maxSize = 16 << 20

// Definition is one version of a tool.
type Definition struct {
	Digest string `json:"digest"`
	// Text is for people, and is masked.
	Text string `json:"text"`
}

// Pin is a tool's accepted definition, and the one that waits to replace it.
type Pin struct {
	Server   string     `json:"server"`
	Tool     string     `json:"tool"`
	Accepted Definition `json:"accepted"`
	Offered  Definition `json:"offered,omitzero"`
	// Decision is the one that withheld the offer.
	Decision string `json:"decision,omitzero"`
}

// Changed reports whether a definition waits for a person.
func (p *Pin) Changed() bool { return p.Offered != Definition{} }

// Accept pins a definition, and drops any that waits.
func (p *Pin) Accept(d Definition) { p.Accepted, p.Offered, p.Decision = d, Definition{}, "" }

// Book is all that one user has accepted. Its keys are keyed hashes.
type Book struct {
	Tools map[string]*Pin `json:"tools"`
	// Launches holds each trusted launch's environment.
	Launches map[string]Launch `json:"launches"`
}

// Launch is a server that a person trusts with a file of credentials.
type Launch struct {
	// Content is a keyed hash of the file as it was then.
	Content string   `json:"content"`
	Env     []string `json:"env"`
	// Program is what a command starts, and Resolved a keyed hash of where its links led then.
	Program  string `json:"program,omitzero"`
	Resolved string `json:"resolved,omitzero"`
}

// Changes returns the tools that wait for a person, in a stable order.
func (b *Book) Changes() (changed []*Pin) {
	for _, key := range slices.Sorted(maps.Keys(b.Tools)) {
		if b.Tools[key].Changed() {
			changed = append(changed, b.Tools[key])
		}
	}
	return changed
}

// Purge masks the book's texts again. Tools stay pinned, as that goes by digests. A launch whose program or environment
// holds a secret is no longer trusted.
func (b *Book) Purge(mask func(string) string) {
	for _, pin := range b.Tools {
		for _, text := range []*string{&pin.Server, &pin.Tool, &pin.Accepted.Text, &pin.Offered.Text} {
			*text = mask(*text)
		}
	}
	maps.DeleteFunc(b.Launches, func(_ string, launch Launch) bool {
		kept := append([]string{launch.Program}, launch.Env...)
		return slices.ContainsFunc(kept, func(text string) bool { return mask(text) != text })
	})
}

// Books is a folder with a Book for each user. It is safe for concurrent use.
type Books struct {
	Dir string
	mu  sync.Mutex
}

// Edit runs edit on a user's book. What it changes is durable when Edit returns nil.
func (b *Books) Edit(uid uint32, edit func(*Book)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	file := filepath.Join(b.Dir, fmt.Sprintf("%d.json", uid))
	book := Book{Tools: map[string]*Pin{}, Launches: map[string]Launch{}}
	before, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		before, err = json.Marshal(book)
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(before, &book); err != nil {
		return fmt.Errorf("%s is damaged; root can remove it to pin every tool afresh: %w", file, err)
	}
	edit(&book)
	after, err := json.Marshal(book)
	switch {
	case err != nil || slices.Equal(before, after):
		return err
	case len(after) > max(maxSize, len(before)):
		return fmt.Errorf("%s would pass %d MiB; root can remove it to pin every tool afresh", file, maxSize>>20)
	}
	if err := os.MkdirAll(b.Dir, 0o700); err != nil {
		return err
	}
	return atomicfile.WritePrivate(file, after)
}
