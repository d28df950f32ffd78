package store

import (
	"bytes"
	"encoding/gob"
	"slices"
	"sync"
)

// factEncoder is a gob encoder that has described the type spooled already, with that description. Each frame must have
// one, and making it anew costs more than the facts do.
type factEncoder struct {
	*gob.Encoder
	out   *bytes.Buffer
	types []byte
}

var factEncoders sync.Pool

func newFactEncoder() (*factEncoder, error) {
	e := &factEncoder{out: new(bytes.Buffer)}
	e.Encoder = gob.NewEncoder(e.out)
	if err := e.Encode([]spooled{}); err != nil {
		return nil, err
	}
	first := e.out.Len()
	if err := e.Encode([]spooled{}); err != nil {
		return nil, err
	}
	e.types = bytes.Clone(e.out.Bytes()[:first-(e.out.Len()-first)]) // the first time, less what the second repeats
	return e, nil
}

// appendGob appends the facts as a gob stream that stands by itself.
func appendGob(data []byte, facts []spooled) (_ []byte, err error) {
	e, ok := factEncoders.Get().(*factEncoder)
	if !ok {
		if e, err = newFactEncoder(); err != nil {
			return nil, err
		}
	}
	e.out.Reset()
	if err := e.Encode(facts); err != nil {
		return nil, err
	}
	data = slices.Concat(data, e.types, e.out.Bytes())
	// An encoder describes the type inside an interface only once, so the next frame would lack it.
	if !slices.ContainsFunc(facts, func(f spooled) bool { return f.Other != nil }) {
		factEncoders.Put(e)
	}
	return data, nil
}
