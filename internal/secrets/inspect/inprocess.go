package inspect

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/opaque"
	"vigil/internal/secrets/toolconfig"
)

// InProcess returns an Inspector that works in the calling process, and so never returns [ErrFailed].
func InProcess(finder *detect.Finder) Inspector { return inProcess{finder} }

type inProcess struct{ finder *detect.Finder }

func (p inProcess) Source(_ uint32, name string, data []byte) (detect.Content, error) {
	return p.finder.Source(name, data), nil
}

func (p inProcess) File(_ uint32, name string, data []byte) ([]detect.Found, error) {
	return p.finder.File(name, data), nil
}

func (p inProcess) Issued(_ uint32, data []byte) ([]detect.Found, error) {
	return p.finder.Issued(string(data)), nil
}

func (p inProcess) Environ(_ uint32, data []byte) (detect.Content, error) {
	return p.finder.Environ(strings.Split(string(data), "\x00")), nil
}

func (p inProcess) Holds(_ uint32, name string, data []byte) (bool, error) {
	return p.finder.Holds(name, data), nil
}

func (inProcess) Settings(_ uint32, format toolconfig.Format, data []byte) ([]toolconfig.Setting, error) {
	return toolconfig.Parse(format, data), nil
}

func (inProcess) Find(_ uint32, index *fingerprint.Index, data []byte) ([]fingerprint.Match, error) {
	return index.Find(string(data)), nil
}

func (inProcess) Search(_ uint32, index *fingerprint.Index, file *os.File) ([]string, error) {
	return index.FindIn(io.NewSectionReader(file, 0, math.MaxInt64))
}

func (inProcess) SearchBytes(_ uint32, index *fingerprint.Index, data []byte) ([]string, error) {
	return index.FindIn(bytes.NewReader(data))
}

func (inProcess) Opaque(_ uint32, file *os.File) (opaque.Summary, error) {
	return opaque.Scan(io.NewSectionReader(file, 0, math.MaxInt64))
}

func (inProcess) OpaqueBytes(_ uint32, data []byte) (opaque.Summary, error) {
	return opaque.Scan(bytes.NewReader(data))
}

// Grep reads a file in pieces that overlap.
const (
	grepPiece     = 1 << 20
	grepOverlap   = 256
	maxGrepPieces = 256
	maxGrepInOne  = 4 // matches in a piece
)

func (inProcess) Grep(_ uint32, pattern *regexp.Regexp, file *os.File) (found []string, err error) {
	piece := make([]byte, grepPiece+grepOverlap)
	for i := int64(0); i < maxGrepPieces && err == nil; i++ {
		var n int
		n, err = file.ReadAt(piece, i*grepPiece)
		for _, match := range pattern.FindAllSubmatch(piece[:n], maxGrepInOne) {
			if group := string(match[len(match)-1]); !slices.Contains(found, group) {
				found = append(found, group)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return found, err
}
