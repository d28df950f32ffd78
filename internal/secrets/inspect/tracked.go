package inspect

import (
	"bufio"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// Tracks takes a path that ends in "/" for any file under that folder.
func (inProcess) Tracks(_ uint32, gitIndex *os.File, path string) (bool, error) {
	var listed index.Index
	if err := index.NewDecoder(bufio.NewReader(io.NewSectionReader(gitIndex, 0, math.MaxInt64))).Decode(&listed); err != nil {
		return false, err
	}
	isFolder := strings.HasSuffix(path, "/")
	return slices.ContainsFunc(listed.Entries, func(e *index.Entry) bool {
		return e.Name == path || isFolder && strings.HasPrefix(e.Name, path)
	}), nil
}
