package sources

import (
	"errors"
	"io/fs"

	"vigil/internal/secrets/toolconfig"
)

// maxConfig bounds what is read of a keeper's configuration.
const maxConfig = 1 << 20

// Settings returns the settings of a keeper's configuration file, each with who wrote it.
func (s *Set) Settings(path string, format toolconfig.Format) []toolconfig.Setting {
	f, err := s.parts.Files.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, cutShort := f.ReadAll(maxConfig)
	if errors.Is(cutShort, fs.ErrPermission) {
		return nil
	}
	d := Describe(s.parts.Table, f.Path)
	d.Format = format
	e, _, _ := s.update(f, d) // what could not be read is not trusted
	settings, err := s.parts.Reader.Settings(f, format, data)
	if err != nil {
		// An agent can make the worker fail, and must not hide a setting of its own that way.
		return []toolconfig.Setting{{Key: toolconfig.Unreadable, Agent: true}}
	}
	for i, setting := range settings {
		settings[i].Agent = !e.trusted[s.claims.setting(setting)]
	}
	if cutShort != nil {
		settings = append(settings, toolconfig.Setting{Key: toolconfig.Unreadable, Agent: e.authored})
	}
	return settings
}
