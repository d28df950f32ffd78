package derived

import (
	"strings"

	"vigil/internal/secrets/files"
)

// AddPublic says that these values, which a person marked for browsers in a source, are not new opaque data when an
// exposed call writes them, as a bundler does.
func (s *Set) AddPublic(source *files.File, values []string) {
	summary, _ := s.parts.Reader.OpaqueBytes(source, []byte(strings.Join(values, "\n"))) // what cannot be learnt stays new
	s.known.add(source, summary.Pieces)
}
