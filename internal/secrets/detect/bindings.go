package detect

import (
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// This file finds the values that a text gives to the names of secrets, in any language. Languages differ in what
// stands between a name and its value, but little in how they spell either, so no parser is needed. Nor would one do:
// secrets also stand in comments, in logs, and in the code inside a notebook's strings.

// binding is a secret that a text gives to a name.
type binding struct {
	name, value string
	at          int
}

// binder finds bindings for a reader, which rules on their values.
type binder struct{ r *reader }

// A cue is a part of a word that makes its surroundings worth a look.
type cue struct {
	text string
	// isProgram says that the word is a program that takes a password among its arguments.
	isProgram bool
}

var cues = []cue{
	{}, {text: "pass"}, {text: "pwd"}, {text: "_pw"}, {text: "secret"}, {text: "token"}, {text: "key"}, {text: "auth"}, {text: "cred"},
	{text: "bearer"}, {text: "jwt"}, {text: "psk"}, {text: "_pat"}, {text: "_api"}, {text: "salt"}, {text: "pepper"}, {text: "cookie"}, {text: "seed"},
	{text: "mnemonic"}, {text: "phrase"}, {text: "login"}, {text: "connect"}, {text: "identified"}, {text: "@tcp("}, {text: ":AA"},
	{"mysql", true}, {"mariadb", true}, {"sshpass", true}, {"curl ", true}, {"redis-cli", true}, {"mongo", true}, {"sqlcmd", true},
	{"docker login", true}, {"ldap", true}, {"lftp", true}, {"smbclient", true},
}

// cueByHead finds a cue by its first three bytes, packed. No two cues share them.
var cueByHead = func() (index [1 << 15]uint8) {
	for i, s := range cues[1:] {
		index[lex.Pack([]byte(s.text[:3]))] = uint8(i + 1)
	}
	return index
}()

// nextCue returns the first cue that starts at or after from, or the text's length. It is the only loop that every
// byte of a file goes through.
func nextCue(text string, from int) (at int, s cue) {
	var head uint64
	for i := from; i < len(text); i++ {
		head = lex.Roll(head, text[i])
		if n := cueByHead[head&(1<<15-1)]; n != 0 && i >= from+2 {
			if s, at = cues[n], i-2; len(text)-at >= len(s.text) && strings.EqualFold(text[at:at+len(s.text)], s.text) {
				return at, s
			}
		}
	}
	return len(text), cue{}
}

const (
	maxName        = 96
	maxNamesInWord = 16
	// maxGap bounds what stands between a name and its value, and maxCommand what is read of one command.
	maxGap, maxCommand = 160, 1024
)

func isDottedNameByte(c byte) bool { return isNameByte(c) || c == '.' }

// find returns the secrets that a text gives to names. suspect says that a parser may find more.
func (x binder) find(text string) (found []binding, suspect bool) {
	var commandsEnd, searched, wordEnd, inWord, nextLiteral int
	suspect = !x.r.strict // a source is parsed anyway
	for i := 0; ; {
		at, s := nextCue(text, i)
		if at == len(text) {
			return found, suspect || found != nil
		}
		// A bare value can go on to the end of its word, so many names in one word would take quadratic time.
		if inWord++; at >= wordEnd {
			wordEnd, inWord = lex.Skip(text, at, isBareByte), 0
		} else if inWord > maxNamesInWord {
			i = wordEnd
			continue
		}
		i = at + 1
		floor := max(at-maxName, 0)
		switch {
		case s.text[0] == '@':
			found = append(found, x.inDSN(text, floor, at)...)
		case s.text[0] == ':':
			found = append(found, x.inBotToken(text, floor, at)...)
		case s.isProgram:
			if at >= commandsEnd {
				commandsEnd = commandEnd(text, at)
				found = append(found, x.inCommand(text, at, commandsEnd)...)
			}
		default:
			name := lex.Span{Start: floor + lex.SkipBack(text[floor:], at-floor, isDottedNameByte), End: lex.Skip(text, at, isDottedNameByte)}
			if i = max(i, name.End); name.End-name.Start > maxName || name.Start == floor && floor > 0 {
				continue
			}
			if nextLiteral < name.End {
				nextLiteral = lex.Skip(text, name.End, func(c byte) bool { return !isQuote(c) && c != '[' && c != '{' })
			}
			if b, ok := x.boundTo(text, name, nextLiteral); ok && (!x.r.strict || !isInManual(text, name.Start)) {
				found = append(found, b)
			} else if !suspect && opensSetting(text, name.End) && kindOf(text[name.Start:name.End]) != kindPlain {
				end := min(name.End+2*maxGap, len(text))
				suspect, searched = hasLikelyValue(text[max(floor, min(searched, end)):end]), max(searched, end-maxName)
			}
		}
	}
}

// isInManual reports whether a place is in a doc comment, a docstring or a doctest, whose values are examples.
func isInManual(text string, at int) bool {
	before := text[max(at-maxSecret/2, 0):at]
	if quotes := strings.LastIndex(before, `"""`); quotes >= 0 && strings.HasSuffix(strings.TrimSpace(before[:quotes]), "):") {
		return true
	}
	start := strings.LastIndexByte(before, '\n') + 1
	line := strings.TrimLeft(before[start:], " \t")
	isIndented := len(line) < len(before)-start // unlike an item of a list in someone's notes
	return isIndented && strings.HasPrefix(line, "* ") || strings.HasPrefix(line, ">>> ") || strings.HasPrefix(line, "/// ") || strings.HasPrefix(line, "//! ")
}

// opensSetting reports whether the name that ends at i may be a key or a tag.
func opensSetting(text string, i int) bool {
	i = lex.Skip(text, i, isBlank)
	return i < len(text) && strings.IndexByte(":=<>,]\r\n\"'", text[i]) >= 0
}

// hasLikelyValue reports whether a text has a word with both letters and digits, or with many changes of case.
func hasLikelyValue(text string) bool {
	for i := 0; i < len(text); i++ {
		end := lex.Skip(text, i, func(c byte) bool { return !lex.IsBreak(c) && c != '<' && c != '>' })
		if word := text[i:end]; len(word) >= minSecret && lex.Count(word, lex.IsLetter) > 0 && (lex.Count(word, lex.IsDigit) > 0 || mixedCase(word)) {
			return true
		}
		i = end
	}
	return false
}

// commandEnd returns the end of a command, which may go on over several lines.
func commandEnd(text string, start int) int {
	text = text[:min(start+maxCommand, len(text))]
	for end := start; ; end++ {
		if end = lex.Skip(text, end, func(c byte) bool { return c != '\n' }); end == len(text) ||
			!strings.HasSuffix(strings.TrimSuffix(text[:end], "\r"), `\`) {
			return end
		}
	}
}

func (x binder) inCommand(text string, start, end int) (found []binding) {
	command := text[start:end]
	if !strings.Contains(command, " -") {
		return nil
	}
	for _, at := range commandPasswords(command) {
		if value := strings.Trim(command[at.Start:at.End], `"'\`); x.r.isSecret("password", kindPassword, value, nil) {
			found = append(found, binding{"password", value, start + at.Start})
		}
	}
	return found
}

// inDSN reads the "user:password" that ends at an "@tcp(", as Go's MySQL driver has it.
func (x binder) inDSN(text string, floor, end int) []binding {
	start := floor + lex.SkipBack(text[floor:], end-floor, func(c byte) bool { return !lex.IsBreak(c) })
	if _, password, _ := strings.Cut(text[start:end], ":"); x.r.isSecret("password", kindPassword, password, nil) {
		return []binding{{"password", password, end}}
	}
	return nil
}

// inBotToken reads a token of Telegram's, which has its bot's number before the colon at a place.
func (x binder) inBotToken(text string, floor, colon int) []binding {
	start := floor + lex.SkipBack(text[floor:], colon-floor, lex.IsDigit)
	token := text[start:lex.Skip(text[:min(colon+maxName, len(text))], colon+1, isNameByte)]
	if colon-start >= 8 && x.r.known.issuers.byForm(token) != nil && x.r.known.stored(kindSecret, token) {
		return []binding{{"token", token, start}}
	}
	return nil
}

// boundTo returns the secret that the text gives to the name at a place.
func (x binder) boundTo(text string, at lex.Span, nextLiteral int) (binding, bool) {
	for v := range valuesAfter(text, at, nextLiteral) {
		if len(v.text) < minSecret {
			continue
		}
		name := fullName(text, at)
		is := kindOf(name)
		switch {
		case !v.quoted:
		case isRecoveryPhrase(v.text):
			is = kindSecret
		case takesPassword(name, v):
			is, name, v.direct = kindPassword, "password", !hasDomain(v.text)
		}
		if value, ok := x.secretIn(name, is, v); ok {
			return binding{name, value, v.at}, true
		}
	}
	return binding{}, false
}

// fullName returns the name at a place. A bare "key" gets the word before it, as in "API key" and in crypt: {key: …}.
func fullName(text string, at lex.Span) string {
	name := strings.TrimLeft(text[at.Start:at.End], "-.")
	if constant := name[strings.LastIndexByte(name, '.')+1:]; strings.Contains(constant, "_") && isVariable(constant) {
		return constant // without its class, or "process.env"
	}
	if !strings.EqualFold(name, "key") {
		return name
	}
	before := text[max(at.Start-maxName/2, 0):at.Start]
	end := lex.SkipBack(before, len(before), func(c byte) bool { return lex.IsBreak(c) || strings.IndexByte(":=>[{", c) >= 0 })
	if word := before[lex.SkipBack(before, end, lex.IsLetter):end]; guardsKey(strings.ToLower(word)) && (before[end:] == " " || strings.ContainsAny(before[end:], "[{")) &&
		!strings.EqualFold(word, "private") {
		return word + " " + name
	}
	return name
}

// takesPassword reports whether a value is in a password's place: after the user's name in a call, or in SQL's clause.
func takesPassword(name string, v literal) bool {
	switch lastWord(name) {
	case "auth", "credential", "credentials":
		return v.follows
	case "login", "connect", "connection":
		return v.follows && !v.assigned
	}
	return strings.EqualFold(name, "identified")
}

// hasDomain reports whether a value ends as a host, a mail address or a file's name does.
func hasDomain(value string) bool {
	dot := strings.LastIndexByte(value, '.')
	return dot > 0 && len(value)-dot > 2 && lex.Every(value[dot+1:], lex.IsLower)
}

// secretIn returns the secret that a value is or holds.
func (x binder) secretIn(name string, is nameKind, v literal) (secret string, ok bool) {
	if is = x.r.benefitOfDoubt(name, is, v.text); is < kindKey || !v.direct && !isScheme(name) && isObjectID(v.text) {
		return "", false
	}
	if key, isBytes := byteArray(v.text); isBytes {
		return key, is >= kindSecret
	}
	if scheme, rest, _ := strings.Cut(v.text, " "); isScheme(scheme) {
		v.text = rest
		if password, isLogin := basicPassword(scheme, rest); isLogin {
			return password, x.r.isSecret("password", kindPassword, password, nil)
		}
	}
	switch {
	case isRecoveryPhrase(v.text):
		return v.text, true
	case !v.quoted && isExpression(v.text), strings.Contains(v.text, "-----BEGIN"):
		return "", false
	case v.direct:
		ok = x.r.isSecret(name, is, v.text, nil) && (x.r.strict || v.quoted || x.r.known.evident(name, is, v.text))
	default:
		ok = x.r.known.evident(name, is, v.text) && isMachineMade(v.text, is) && (v.quoted || !lex.Every(v.text, lex.IsHex) && !isUUID(v.text) || isScheme(name))
	}
	if _, isEncoded := decodedText(v.text); ok && isEncoded {
		inner := x.r.scratch()
		inner.simple(name, is, v.text, nil)
		if ok = len(inner.secrets) > 0; ok {
			v.text = inner.secrets[0].Value
		}
	}
	return v.text, ok
}

// isObjectID reports whether a value has the form of an API's ids, as "cus_0Ab3".
func isObjectID(value string) bool {
	label, rest, _ := strings.Cut(value, "_")
	return len(label) <= 6 && lex.Every(label, lex.IsLower) && rest != "" && len(rest) <= 28 && lex.Every(rest, lex.IsAlnum)
}

func isScheme(word string) bool {
	return strings.EqualFold(word, "bearer") || strings.EqualFold(word, "basic") || strings.EqualFold(word, "token")
}

// add adds the secrets that no parser has found, each with the hosts that stand with it.
func (x binder) add(text string, found []binding) {
	if len(found) == 0 {
		return
	}
	keys := privateKeys(text)
	for _, b := range found {
		for len(keys) > 0 && keys[0].at.End <= b.at {
			keys = keys[1:]
		}
		// One line of a key may end like a name, and the next then passes for its value.
		if len(keys) > 0 && keys[0].at.Start <= b.at && strings.Contains(keys[0].Value, b.value) {
			continue
		}
		if _, seen := x.r.index[b.value]; seen || x.isPartOfOne(b.value) {
			continue
		}
		if x.r.strict { // a source would name the hosts for all its secrets
			x.r.readPublic(b.name, b.value)
			x.r.add(b.name, b.value, hostsBeside(text, b)...)
		} else {
			x.r.add(b.name, b.value)
		}
	}
}

// isPartOfOne reports whether a value overlaps one that a parser found, and so is that one, cut or escaped otherwise.
func (x binder) isPartOfOne(value string) bool {
	const recent = 256
	return slices.ContainsFunc(x.r.secrets[:min(len(x.r.secrets), recent)], func(s Found) bool {
		return strings.HasPrefix(s.Value, value[:minSecret]) && (strings.HasPrefix(s.Value, value) || strings.HasPrefix(value, s.Value) ||
			strings.ContainsAny(value, `&\%`))
	})
}

// hostsBeside returns the hosts on a secret's own line, and in the settings of its paragraph that have no other subject.
func hostsBeside(text string, b binding) (tied []string) {
	const reach = 400
	start, end := max(b.at-reach, 0), min(b.at+reach, len(text))
	before, after := unixLines(text[start:b.at]), unixLines(text[b.at:end])
	before = before[strings.LastIndex(before, "\n\n")+1:]
	after, _, _ = strings.Cut(after, "\n\n")
	subject, specific := subjectOf(b.name)
	offset := 0
	for line := range strings.Lines(before + after) {
		isOwn := offset <= len(before) && len(before) < offset+len(line)
		isCut := offset == 0 && start > 0 && !strings.HasPrefix(before, "\n") || offset+len(line) == len(before)+len(after) && b.at+len(after) == end && end < len(text)
		offset += len(line)
		if line = strings.TrimSpace(line); isCut || !isOwn && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")) {
			continue
		}
		name, from := splitAssignment(line)
		name = name[lex.SkipBack(name, len(name), isDottedNameByte):]
		other, isOthers := subjectOf(name)
		switch {
		case isOwn:
			tied = append(tied, hostsIn("", strings.Trim(line[from:], `"',;`))...)
		case namesHost(name) && !leadsBack(name) && (other == subject || !specific && !isOthers):
			tied = append(tied, hostsIn(name, strings.TrimRight(unquote(strings.TrimLeft(line[from:], "> ")), ",;"))...)
		}
	}
	return slices.DeleteFunc(tied, func(host string) bool { return !strings.Contains(host, ".") })
}
