package inspect

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

func (inProcess) Tracks(_ uint32, gitIndex *os.File, path string) (bool, error) {
	var listed index.Index
	if err := index.NewDecoder(bufio.NewReader(io.NewSectionReader(gitIndex, 0, math.MaxInt64))).Decode(&listed); err != nil {
		return false, err
	}
	_, err := listed.Entry(path)
	return !errors.Is(err, index.ErrEntryNotFound), nil
}
