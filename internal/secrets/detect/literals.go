package detect

import (
	"iter"
	"strings"

	"vigil/internal/secrets/lex"
)

// literal is a value that a text spells out after a name.
type literal struct {
	text   string
	at     int
	quoted bool
	// direct says that it is plainly the name's own value, and not just near it.
	direct bool
	// assigned says that an "=" or a ":" stands before it, so that it is no argument of a function with that name.
	assigned bool
	// follows says that it is an argument after another.
	follows bool
}

// gap is what has been passed between a name and a value.
type gap struct {
	quotedName bool
	argument   bool // the name is a call's argument, and so may have its value in the next
	directive  bool // the name is a flag or starts its line, and so may be followed by a bare value
	assigned   bool
	spaced     bool
	calls      int // open brackets
	words      int
	literals   int
	newItem    bool // a comma has been passed
	last       byte // the last that is no blank
}

// maxLiterals is how many values after a name are looked at, as in connect(host, user, password).
const maxLiterals = 4

// valuesAfter yields the values that follow a name in its statement. nextLiteral is where the next quote or bracket is.
func valuesAfter(text string, name lex.Span, nextLiteral int) iter.Seq[literal] {
	return func(yield func(literal) bool) {
		i, g := name.End, gap{directive: isDirective(text, name)}
		if _, size := quoteAt(text, i); size > 0 {
			i, g.quotedName, g.argument = i+size, true, isArgument(text, name)
		}
		if i < len(text) && text[i] == ',' && !g.quotedName { // a constant that names a setting
			g.argument = isVariable(text[name.Start+strings.LastIndexByte(text[name.Start:i], '.')+1:i]) && isArgument(text, name) ||
				strings.HasSuffix(text[:name.Start], "set :") // Ruby's
		}
		if g.quotedName && strings.HasSuffix(text[:name.Start], `variable "`) {
			i = defaultOf(text, i)
		}
		limit := min(i+maxGap, len(text))
		for i < limit && g.literals < maxLiterals && (g.words == 0 || nextLiteral <= limit) { // only the first word can be a bare value
			v, next, goesOn := g.step(text, i)
			if v.text != "" && !yield(v) || !goesOn {
				return
			}
			i = next
		}
	}
}

// defaultOf returns where the default stands in the block of a Terraform variable that starts at i.
func defaultOf(text string, i int) int {
	block, _, _ := strings.Cut(text[i:min(i+maxCommand, len(text))], "\n}")
	if at := strings.Index(block, " default "); at >= 0 {
		return i + at + len(" default")
	}
	return len(text)
}

// step passes what starts at i, and returns it if it is a value.
func (g *gap) step(text string, i int) (v literal, next int, goesOn bool) {
	c, first := text[i], g.words == 0 && g.literals == 0
	if isBlank(c) || c == '\r' {
		g.spaced = true
		return v, i + 1, true
	}
	last := g.last
	g.last = c
	if _, size := quoteAt(text, i); size > 0 {
		v, next = quotedAt(text, i)
		v.direct = g.literals == 0 && (g.assigned && g.calls == 0 || first) || g.assigned && (last == '|' || last == '?' || last == ',') && g.literals <= 1
		if (g.newItem || last == '\n') && strings.HasPrefix(text[next:], ":") { // the next member's key
			return literal{}, next, strings.EqualFold(v.text, "value")
		}
		v.assigned, v.follows = g.assigned, last == ',' && g.calls > 0
		g.literals++
		return v, next, next > i
	}
	if c == '-' && last == ':' && text[i-1] == ':' { // ${NAME:-value}
		g.last = last
		return v, i + 1, true
	}
	follows := last == '=' || last == ':' || last == '>' || g.spaced && (last == 0 || last == '|')
	if first && follows && g.calls == 0 && !g.newItem && strings.IndexByte("=:>([{)]}<,;|\\\n", c) < 0 {
		if v = bareAt(text, i, last); v.text != "" {
			v.direct = last == '=' || last == ':' || last == '>' || last == 0 && g.directive && endsLine(text, i+len(v.text))
		}
	}
	switch {
	case first && last == 0 && lex.IsDigit(c) && strings.HasPrefix(text[i+1:], ":"): // "Key 1: …"
		g.last = last
		return literal{}, i + 1, true
	case c == '{' && last == '(' && g.literals == 0: // an object as the first argument, whose members have their own names
		end := strings.IndexByte(text[i:min(i+maxGap, len(text))], '}')
		g.words++
		return v, i + end + 1, end > 0
	case isNameByte(c) && c != '-':
		next = lex.Skip(text, i, isDottedNameByte)
		return v, next, g.passWord(text[i:next], text[next:])
	case c == '[' || c == '{':
		if end := strings.IndexByte(text[i:min(i+maxSecret/4, len(text))], c+2); end > 0 && opensNumbers(text[i+1:i+end]) {
			return literal{text: text[i : i+end+1], at: i}, i, false
		}
		fallthrough
	case c == '(':
		g.calls++
	case c == ')' || c == ']' || c == '}':
		g.calls = max(g.calls-1, 0)
		return v, i + 1, c != '}' && (!g.assigned || g.literals <= 1)
	case c == '=' || c == ':' || c == '<' && strings.HasPrefix(text[i:], "<-"):
		g.assigned = true
	case c == ',':
		g.newItem = true
		return v, i + 1, g.calls > 0 || g.argument && !g.assigned
	case c == '\n' && last == ':':
		next = lex.Skip(text, i+1, isBlank)
		return v, next, next < len(text) && isQuote(text[next])
	case c == '\n':
		return v, i + 1, g.literals == 0 && strings.IndexByte("=([{\\", last) >= 0 || last == ',' && g.calls > 0 || last == '|' || last == '?'
	case c == ';' || c == '#' || c == '<' && strings.HasPrefix(text[i:], "</") || c == '+' && g.literals > 0:
		return v, i, false
	}
	return v, i + 1, true
}

// passWord reports whether the name's value may still come after a word: a type, a function or "default=" may stand
// before it, but not the name of another value.
func (g *gap) passWord(word, rest string) bool {
	rest = strings.TrimLeft(rest[:min(len(rest), 8)], " ")
	isLabel := rest != "" && (rest[0] == '=' || rest[0] == ':' && !strings.HasPrefix(rest, "::"))
	switch strings.ToLower(word) {
	case "value", "default", "fallback", "defaultvalue":
		g.newItem = false
		return true
	case "or", "by":
		g.last = '|'
		return true
	}
	g.words++
	namesAnother := isLabel && (g.newItem || g.calls > 0 || g.quotedName || g.assigned && g.literals > 0)
	return g.words <= 4 && !namesAnother
}

// isArgument reports whether the string that ends with a name is the first string of a call or a pair.
func isArgument(text string, name lex.Span) bool {
	before := text[max(name.Start-48, 0):name.Start]
	before = strings.TrimRight(before, " \t\r\n\"'`\\:")
	if variable, ok := strings.CutSuffix(before, ","); ok { // as in StringVar(&token, "token", …)
		before = variable[:lex.SkipBack(variable, len(variable), func(c byte) bool { return isDottedNameByte(c) || c == '&' })]
	}
	return strings.HasSuffix(before, "(") || strings.HasSuffix(before, "{") || strings.HasSuffix(before, "[[")
}

// isDirective reports whether a name is a flag, or the first or second word of its line.
func isDirective(text string, name lex.Span) bool {
	if text[name.Start] == '-' {
		return true
	}
	floor := max(name.Start-32, 0)
	before := text[floor:name.Start]
	start := strings.LastIndexByte(before, '\n')
	if start < 0 && floor > 0 {
		return false
	}
	before = strings.ToLower(strings.TrimSpace(before[start+1:]))
	return before == "" || before == "env" || before == "set" || before == "setenv" || before == "setx" || strings.HasPrefix(before, "set -")
}

// endsLine reports whether only blanks, or more flags, follow i on its line.
func endsLine(text string, i int) bool {
	i = lex.Skip(text, i, isBlank)
	return i == len(text) || strings.IndexByte("\r\n;#-\\", text[i]) >= 0
}

func opensNumbers(list string) bool {
	list = strings.TrimLeft(list, " \t\r\n")
	return list != "" && lex.IsDigit(list[0])
}

// quoteAt returns the quote that stands at i and its size, which is 2 where the text is itself inside a string.
func quoteAt(text string, i int) (quote byte, size int) {
	switch {
	case i < len(text) && isQuote(text[i]):
		return text[i], 1
	case i+1 < len(text) && text[i] == '\\' && isQuote(text[i+1]):
		return text[i+1], 2
	}
	return 0, 0
}

// quotedAt reads the string that opens at i. next is i if that quote rather closes one.
func quotedAt(text string, i int) (v literal, next int) {
	quote, size := quoteAt(text, i)
	if strings.HasPrefix(text[i:], `"""`) || strings.HasPrefix(text[i:], "'''") {
		size = 3
	}
	start := i + size
	end := lex.Skip(text[:min(start+maxSecret, len(text))], start, func(c byte) bool { return c != quote && c != '\n' })
	if end == len(text) || text[end] != quote || end+1 < len(text) && (lex.IsAlnum(text[end+1]) || text[end+1] == '$') {
		return v, i
	}
	value := text[start:end]
	if size == 2 {
		value = strings.TrimSuffix(value, `\`)
	}
	if value != "" && strings.IndexByte(",;)]}:+.", value[0]) >= 0 && strings.IndexByte("+,(:=[{?|&;", value[len(value)-1]) >= 0 &&
		!lex.Every(value, isTokenByte) {
		return v, i
	}
	return literal{text: value, at: start, quoted: true}, end + 1
}

func isBareByte(c byte) bool {
	return !lex.IsBreak(c) && c != '&' && c != ';' && c != ',' && c != '<' && c != '\\'
}

// bareAt reads the value without quotes that starts at i, after the byte last.
func bareAt(text string, i int, last byte) literal {
	text = text[:min(i+maxSecret/4, len(text))]
	if scheme := lex.Skip(text, i, lex.IsLetter); scheme < len(text) && text[scheme] == ' ' && isScheme(text[i:scheme]) {
		return literal{text: text[i:lex.Skip(text, scheme+1, isTokenByte)], at: i}
	}
	end := lex.Skip(text, i, isBareByte)
	if last == '>' && !strings.HasPrefix(text[end:], "<") || strings.HasPrefix(text[end:], "…") {
		return literal{}
	}
	value := text[i:end]
	if !strings.HasSuffix(value, "...") {
		value = strings.TrimRight(value, ".)]}>")
	}
	return literal{text: value, at: i}
}

// isExpression reports whether a value without quotes may be code: a call, a variable, a constant or a number.
func isExpression(value string) bool {
	if strings.ContainsAny(value, "()[]{}") || strings.Contains(value, "::") || strings.Contains(value, "->") || strings.Contains(value, "?.") ||
		strings.Contains(value, "==") && !strings.HasSuffix(value, "==") || strings.Contains(value, "|=") || strings.Contains(value, "||") ||
		strings.IndexByte("$@*&!%~?", value[0]) >= 0 || strings.HasPrefix(value, "0x") && len(value) < 60 {
		return true
	}
	isIdentifier := !lex.IsDigit(value[0]) && lex.Every(value, func(c byte) bool { return lex.IsAlnum(c) || c == '_' || c == '.' })
	endsInYear := len(value)-len(strings.TrimRight(value, lex.Digits)) >= 2 && lex.IsUpper(value[0]) && !isVariable(value) && !strings.Contains(value, ".")
	return isIdentifier && !endsInYear && (!isMachineMade(value, kindPassword) || strings.Contains(value, ".") && lex.LongestRandomField(value) < 16)
}
