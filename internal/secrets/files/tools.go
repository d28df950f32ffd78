package files

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"vigil/internal/secrets/keepers"
	"vigil/internal/support/userfs"
)

//go:embed tools.toml
var toolsTable []byte

// Program is what runs in a process. The zero Program owns no file.
type Program struct {
	// Exe is the file that runs, and Script the one that an interpreter was started on.
	Exe, Script string
	// Client is set if it works for the agent's client itself: the shell around a tool call, or a helper.
	Client bool
}

// tool is a program that keeps a cache or a state, and loads it again. tools.toml describes the fields.
type tool struct {
	Name     string   `toml:"name"`
	Programs []string `toml:"programs"`
	Client   bool     `toml:"client"`
	Files    []string `toml:"files"`
	IDs      []int    `toml:"ids"`
}

var embeddedTools = sync.OnceValues(func() ([]tool, error) {
	var table struct {
		Tools []tool `toml:"tool"`
	}
	err := toml.NewDecoder(bytes.NewReader(toolsTable)).DisallowUnknownFields().Decode(&table)
	for _, t := range table.Tools {
		err = cmp.Or(err, keepers.CheckGlobs(slices.Concat(t.Programs, t.Files)))
	}
	if err != nil {
		return nil, fmt.Errorf("embedded table of tools' caches: %w", err)
	}
	return table.Tools, nil
})

// ToolOf returns the name of the tool that a program is, if the file is that tool's own cache or state, or else "".
func (t *Table) ToolOf(p Program, path string) string {
	if p == (Program{}) {
		return ""
	}
	for _, tool := range t.current.Load().tools {
		runs := tool.Client && p.Client || userfs.Matches(tool.Programs, p.Exe) || p.Script != "" && userfs.Matches(tool.Programs, p.Script)
		if runs && userfs.Matches(tool.Files, path) {
			return tool.Name
		}
	}
	return ""
}

// IsID reports whether a token of this size, in a file that the tool alone has written, is one of that tool's hashes.
func (t *Table) IsID(toolName string, size int) bool {
	return slices.ContainsFunc(t.current.Load().tools, func(tool tool) bool { return tool.Name == toolName && slices.Contains(tool.IDs, size) })
}

// IsPlausibleCache is false of a file in __pycache__ that Python would not load. Any script runs as Python, so there
// the program says too little.
func (u *User) IsPlausibleCache(path string) bool {
	dir, name := filepath.Split(path)
	if filepath.Base(dir) != "__pycache__" {
		return true
	}
	module, _, _ := strings.Cut(name, ".")
	// The header starts with a magic number that ends in CRLF, and two bits of flags.
	const headerSize, mostFlags = 8, 3
	header, _ := u.FS.ReadFile(path, headerSize) // the start is enough
	isBytecode := len(header) >= headerSize && string(header[2:4]) == "\r\n" && binary.LittleEndian.Uint32(header[4:]) <= mostFlags
	return isBytecode && u.Exists(filepath.Join(dir, "..", module+".py"))
}
