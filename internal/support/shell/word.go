package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a word for a part whose value only running the command
// would tell.
const Unknown = "\x00"

// literal gives a word's text with its quoting removed. Each expansion in it is
// replaced by what dynamic returns, or by Unknown if that is nil.
func literal(word *syntax.Word, dynamic func(syntax.WordPart) string) string {
	var text strings.Builder
	writeParts(&text, word.Parts, false, dynamic)
	return text.String()
}

func writeParts(text *strings.Builder, parts []syntax.WordPart, quoted bool, dynamic func(syntax.WordPart) string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			writeUnescaped(text, part.Value, quoted)
		case *syntax.SglQuoted:
			value := part.Value
			if part.Dollar {
				// With no arguments there are no directives to get wrong.
				value, _, _ = expand.Format(nil, value, nil)
			}
			text.WriteString(value)
		case *syntax.DblQuoted:
			writeParts(text, part.Parts, true, dynamic)
		default:
			if dynamic == nil {
				text.WriteString(Unknown)
			} else {
				text.WriteString(dynamic(part))
			}
		}
	}
}

// writeUnescaped drops backslashes as the shell does: all of them outside
// quotes, and inside double quotes those before a character special there.
func writeUnescaped(text *strings.Builder, s string, quoted bool) {
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 || i == len(s)-1 {
			text.WriteString(s)
			return
		}
		text.WriteString(s[:i])
		if quoted && !strings.ContainsRune("$`\"\\\n", rune(s[i+1])) {
			text.WriteByte('\\')
		}
		if s[i+1] != '\n' {
			text.WriteByte(s[i+1])
		}
		s = s[i+2:]
	}
}
