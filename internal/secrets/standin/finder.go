package standin

import (
	"slices"
	"sync"

	"vigil/internal/secrets/fingerprint"
)

// Finder finds the stand-ins of one user's secrets, in any spelling. It is safe for concurrent use.
type Finder struct {
	secrets, cores *fingerprint.Index

	mu sync.Mutex
	// known counts the secrets whose cores are in the index, and secretOf gives their ids by those of the cores.
	known    int
	secretOf map[string]string
}

// NewFinder returns a finder for the secrets that an index has, now or later.
func NewFinder(secrets *fingerprint.Index) *Finder {
	key := secrets.Derive("the index of cores")
	return &Finder{secrets: secrets, cores: fingerprint.NewIndex(key[:]), secretOf: map[string]string{}}
}

// Find returns the places where a stand-in's core is spelled, in order, each with the id of its secret.
// Its error is [fingerprint.ErrLimit].
func (f *Finder) Find(text string) ([]fingerprint.Match, error) {
	f.catchUp()
	found, err := f.cores.FindAll(text)
	if found = slices.DeleteFunc(found, func(m fingerprint.Match) bool { return !m.Whole }); len(found) == 0 {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range found {
		found[i].ID = f.secretOf[found[i].ID]
	}
	return found, err
}

func (f *Finder) catchUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range f.secrets.IDsSince(f.known) {
		for _, core := range [...]string{letterCore(f.secrets, id), digitCore(f.secrets, id)} {
			p := f.cores.Print(core)
			f.secretOf[p.ID] = id
			f.cores.Add(p)
		}
		f.known++
	}
}
