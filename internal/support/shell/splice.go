package shell

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxQuoted bounds the texts that need quoting in one command.
const maxQuoted = 256

// ErrNotText is the error for a place in a command where a text with symbols in it would be read as code.
var ErrNotText = errors.New("its symbols would be read as code there")

// Insertion is a text that is to take the place of some letters and digits in a command.
type Insertion struct {
	Start, End int
	Text       string
}

// IsPlain reports whether a text means the same to a shell with any quoting, or none.
func IsPlain(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool {
		isAlnum := '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
		return !isAlnum && !strings.ContainsRune("_-+/=.:@%", c)
	})
}

// Splice makes the insertions, which are in order. It quotes each as its place requires, so that it stays text.
func Splice(command string, insertions []Insertion) (string, error) {
	var (
		script *syntax.File
		out    strings.Builder
		quoted []string // each replaced text that needed quoting, and then the new one
		done   int
	)
	for _, in := range insertions {
		text := in.Text
		if !IsPlain(text) {
			var err error
			if script == nil {
				script, err = parse(command)
			}
			if err != nil || len(quoted) == 2*maxQuoted {
				return "", ErrNotText
			}
			quote := quotingAt(script, uint(in.Start))
			if quote == nil {
				return "", ErrNotText
			}
			text, quoted = quote(text), append(quoted, command[in.Start:in.End], in.Text)
		}
		out.WriteString(command[done:in.Start] + text)
		done = in.End
	}
	spliced := out.String() + command[done:]
	if script != nil && !runsTheSame(command, spliced, insertions) {
		return "", ErrNotText
	}
	return spliced, nil
}

// runsTheSame reports whether two commands differ only by the insertions, also in the shells that they start.
func runsTheSame(before, after string, insertions []Insertion) bool {
	var pairs []string
	for _, in := range insertions {
		pairs = append(pairs, before[in.Start:in.End], in.Text)
	}
	insert, was, is := strings.NewReplacer(pairs...), Analyze(before), Analyze(after)
	sameWord := func(a, b string) bool { return insert.Replace(a) == b }
	sameWords := func(a, b []string) bool { return slices.EqualFunc(a, b, sameWord) }
	return is.Err == nil && slices.EqualFunc(was.Commands, is.Commands, sameWords) && slices.Equal(was.Variables, is.Variables)
}

// quotingAt returns what makes a text literal at an offset of a script, or nil if nothing does.
func quotingAt(script *syntax.File, offset uint) (quote func(string) string) {
	holds := func(n syntax.Node) bool { return n.Pos().Offset() <= offset && offset < n.End().Offset() }
	escape := func(special string) func(string) string {
		var pairs []string
		for _, c := range special {
			pairs = append(pairs, string(c), `\`+string(c))
		}
		return strings.NewReplacer(pairs...).Replace
	}
	inSingle := strings.NewReplacer(`'`, `'\''`).Replace
	bare := func(text string) string { return "'" + inSingle(text) + "'" }

	quote, isUnsafe := bare, false
	syntax.Walk(script, func(node syntax.Node) bool { // the innermost node comes last
		switch n := node.(type) {
		case *syntax.Redirect:
			if n.Hdoc != nil && holds(n.Hdoc) {
				quote = escape("\\$`")
				if delimiter := n.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) { // it is quoted
					quote = escape("")
				}
			}
		case *syntax.SglQuoted:
			if holds(n) && n.Dollar {
				quote = escape(`\'`)
			} else if holds(n) {
				quote = inSingle
			}
		case *syntax.DblQuoted:
			if holds(n) {
				quote = escape("\\$`\"")
			}
		case *syntax.CmdSubst:
			if holds(n) {
				quote, isUnsafe = bare, isUnsafe || n.Backquotes
			}
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd:
			isUnsafe = isUnsafe || holds(n)
		}
		return true
	})
	if isUnsafe {
		return nil
	}
	return quote
}
