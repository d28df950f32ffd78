package extract

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// maxInflated bounds the text that is taken from one file of git's.
const maxInflated = 64 << 20

// looseObject returns the content of one of git's loose objects, if it is a file's.
func looseObject(data []byte) []byte {
	object, err := objfile.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	defer object.Close()
	if kind, _, err := object.Header(); err != nil || kind != plumbing.BlobObject {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(object, maxInflated)) // of a damaged one, as much as there is
	return content
}

// packedObjects returns the files in a pack, one after the other. Of a delta it gives the instructions, which spell out
// the text that is new.
func packedObjects(data []byte) []byte {
	out, pack := inflated{left: maxInflated}, packfile.NewScanner(bytes.NewReader(data))
	_, count, err := pack.Header()
	for ; err == nil && count > 0; count-- {
		var header *packfile.ObjectHeader
		if header, err = pack.NextObjectHeader(); err == nil {
			out.keeps = header.Type == plumbing.BlobObject || header.Type.IsDelta()
			_, _, err = pack.NextObject(&out)
			out.text = append(out.text, '\n')
		}
	}
	return out.text
}

// inflated takes the objects of a pack, until it has been given too much.
type inflated struct {
	text  []byte
	keeps bool // the present object
	left  int
}

func (w *inflated) Write(data []byte) (int, error) {
	if w.left -= len(data); w.left < 0 {
		return 0, errors.New("the pack holds too much")
	}
	if w.keeps {
		w.text = append(w.text, data...)
	}
	return len(data), nil
}
