package ledger

import (
	"slices"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/sources"
)

// maxSpelled bounds a file whose secrets are looked up again.
const maxSpelled = 8 << 20

// Spelled is a file's present text, with the secrets in it. Do not keep or log it.
type Spelled struct {
	Text string
	// Matches are the places where known secrets are spelled, and Values the secrets as they read once decoded.
	Matches []fingerprint.Match
	Values  []string
}

// Speller finds secrets again in the files where they live.
type Speller struct{ ledger *Ledger }

// NewSpeller returns one for the files of a ledger.
func NewSpeller(l *Ledger) *Speller { return &Speller{l} }

// Spelled reads a file as its user, and has the worker find the secrets in it.
func (s *Speller) Spelled(uid uint32, path string) (Spelled, error) {
	a, worker := s.ledger.account(uid), s.ledger.parts.Inspector
	data, err := a.files.FS.ReadFile(path, maxSpelled)
	if err != nil {
		return Spelled{}, err
	}
	file := Spelled{Text: string(data)}
	if file.Matches, err = worker.Find(uid, a.store.Index(), data); err != nil || len(file.Matches) == 0 {
		return file, err
	}
	content, err := worker.Source(uid, path, data)
	for _, secret := range content.Secrets {
		file.Values = append(file.Values, secret.Value)
	}
	return file, err
}

// PathOf returns where the file of a source was last seen.
func (s *Speller) PathOf(uid uint32, sourceID string) string {
	all := s.ledger.account(uid).sources.All()
	if i := slices.IndexFunc(all, func(e *sources.Entry) bool { return e.Key() == sourceID }); i >= 0 {
		return all[i].Path()
	}
	return sourceID
}
