package shell

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScript  = 2 << 20 // bytes in a command
	maxFrames  = 4000    // of the parser's recursion: some hundreds of nested constructs
	maxDepth   = 4000    // of a syntax tree, where each && or | is a level
	maxNodes   = 1 << 18 // in a syntax tree
	maxNesting = 8       // shells within shells
)

// ErrTooComplex is the error for a command past the limits of size or nesting.
var ErrTooComplex = errors.New("the command is too long or too deeply nested to analyse")

// parsers holds idle parsers, whose buffers are larger than most commands' trees.
var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

func parse(script string) (*syntax.File, error) {
	if len(script) > maxScript {
		return nil, ErrTooComplex
	}
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(shallowReader{strings.NewReader(script)}, "")
	parsers.Put(parser)
	if err != nil {
		return nil, err
	}
	depth, nodes, tooLarge := 0, 0, false
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		nodes++
		if tooLarge = tooLarge || depth == maxDepth || nodes > maxNodes; !tooLarge {
			depth++
		}
		return !tooLarge
	})
	if tooLarge {
		return nil, ErrTooComplex
	}
	return file, nil
}

// shallowReader fails once its caller has recursed too far. The parser has no
// limit of its own, and running out of stack would end the daemon.
type shallowReader struct{ script *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.script.Size() > maxFrames/8 && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, ErrTooComplex
	}
	return r.script.Read(p)
}
