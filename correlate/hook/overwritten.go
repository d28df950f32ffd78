package hook

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"vigil/internal/secrets/standin"
	"vigil/internal/support/userfs"
)

// The bounds of what one session keeps of the files whose secrets it was shown.
const (
	maxShownFiles = 16
	maxShownBytes = 64 << 10
)

// shownFiles are the files whose secrets a session's model has stand-ins for. A script can come by a stand-in where no hook
// sees it, and write it over the secret. The value is then still here. The zero value is ready, and safe for concurrent use.
type shownFiles struct {
	mu    sync.Mutex
	files []*shownFile
	bytes int
}

type shownFile struct {
	source, path string
	// seen is the version that was last looked into.
	seen      userfs.Info
	spellings []standin.Spelling
}

// add notes that a secret of a source was masked. locate is called for a source that is new here.
func (s *shownFiles) add(source string, spelling standin.Spelling, locate func() string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.files, func(f *shownFile) bool { return f.source == source })
	if s.bytes+len(spelling.Text) > maxShownBytes || i < 0 && len(s.files) == maxShownFiles {
		return
	} else if i < 0 {
		i, s.files = len(s.files), append(s.files, &shownFile{source: source, path: locate()})
	}
	if file := s.files[i]; !slices.Contains(file.spellings, spelling) {
		spelling.Text = strings.Clone(spelling.Text) // a slice would keep all of its text alive
		file.spellings, s.bytes = append(file.spellings, spelling), s.bytes+len(spelling.Text)
	}
}

// overwritten tells the model of the files that now have a stand-in where its secret was, and makes those secrets restorable.
func (t *StandIns) overwritten(event *Event, s *shownFiles) (note string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		_, now, err := userfs.New(event.Caller.UID).Stat(file.path)
		if err != nil || now == file.seen {
			continue
		}
		content, err := t.files.Spelled(event.Caller.UID, file.path)
		if file.seen = now; err != nil {
			continue
		}
		held, lost := valueIDs(content.Matches), false
		file.spellings = slices.DeleteFunc(file.spellings, func(spelling standin.Spelling) bool {
			if strings.Contains(content.Text, spelling.Text) {
				return false
			}
			standIn, isHeld := spelling.StandIn(event.index), slices.Contains(held, spelling.ID)
			if strings.Contains(content.Text, standIn) || !isHeld && standin.HasRemnant(content.Text, standIn) {
				t.of(event.User).memory.Keep(spelling)
				lost = true
			}
			s.bytes -= len(spelling.Text)
			return true
		})
		if lost {
			note += fmt.Sprintf("VIGIL found a stand-in in %s, where the real secret was: a program wrote it there, unseen by VIGIL. "+
				"Mend that now, while VIGIL still holds the secret. Write the file again with the whole stand-in in that place, "+
				"spelled out in your call, and VIGIL puts the real value back. Then tell the user.\n", event.Mask(file.path))
		}
	}
	return note
}
