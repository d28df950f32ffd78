// Package extract finds the hosts that a file of source code or configuration names. It does no I/O, and runs in the worker.
package extract

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"vigil/internal/net/hosts"
	"vigil/internal/support/lazy"
)

const (
	// maxUsed is the most hosts that a program's file calls. One that has more is a list of links.
	maxUsed = 40
	// lookBack is how much of a line before a host says what it is for.
	lookBack = 80
)

// Form says how a file's bytes are read.
type Form uint8

// The forms.
const (
	// InProject is a file whose path says what it is.
	InProject Form = iota
	// Chosen is a file that a person has pointed at, and which counts as code wherever it lies.
	Chosen
	// LooseObject and Pack are git's files. Their hosts count as mentioned.
	LooseObject
	Pack
)

// File is one file to search.
type File struct {
	Path string // from the project's root
	Form Form
	Data []byte
}

// Host is a host that a file names.
type Host struct {
	// Name starts with "*." if the code puts the start of it together as it runs.
	Name string
	// Used is set if the program may call it. Otherwise it is only mentioned: in a comment, a link, a test or a document.
	Used bool
}

// Hosts returns a file's hosts, each once, in the order of their first appearance.
func Hosts(f File) []Host {
	text, s := read(f)
	if s == nil {
		return nil
	}
	return hostsIn(f, text, s)
}

func hostsIn(f File, text string, s *syntax) []Host {
	var (
		found []Host
		index = map[string]int{}
		used  int
	)
	isCode := f.Form == Chosen || f.Form == InProject && !s.prose && !isAside(f.Path)
	for _, search := range []func(string, func(int, string, bool)){findURLs, findSettings} {
		inComments := comments{text: text, syntax: s}
		search(text, func(offset int, name string, isURL bool) {
			i, seen := index[name]
			if !seen {
				i, index[name], found = len(found), len(found), append(found, Host{Name: name})
			}
			if isCode && !found[i].Used && !inComments.contain(offset) && isCalled(lineBefore(text, offset), s, isURL) {
				found[i].Used = true
				used++
			}
		})
	}
	if used > maxUsed && f.Form != Chosen {
		for i := range found {
			found[i].Used = false
		}
	}
	return found
}

// read returns a file's text and syntax, or no syntax if it is of no interest.
func read(f File) (string, *syntax) {
	switch f.Form {
	case LooseObject:
		return Decode(looseObject(f.Data)), prose
	case Pack:
		return string(packedObjects(f.Data)), prose
	case InProject, Chosen:
	}
	text, s := Decode(f.Data), syntaxOf(f.Path)
	if s == nil && (f.Form == Chosen && !strings.Contains(text, "\x00") || strings.HasPrefix(text, "#!")) {
		s = settings
	}
	return text, s
}

// Decode returns the text of a file, which is UTF-8 unless it starts with a byte order mark.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is damaged is replaced
	return string(text)
}

func lineBefore(text string, offset int) string {
	before := text[max(0, offset-lookBack):offset]
	return before[strings.LastIndexByte(before, '\n')+1:]
}

var (
	// authority is what follows "://": a login, and a host that may start with what a program fills in.
	authority = lazy.Regexp("^(?:[^\\s/\"'`]*@)?" +
		`((?:[\w.-]*(?:[$#]?\{+[^{}\n]*\}+|\$\w+|%[sdv]|%\(\w+\)s|<[^<>\n]*>|\*|["']\s*\+[^"'\n]+\+\s*["']))*)([\w.-]+)`)
	// setting is a name that promises a host, and its value.
	setting = lazy.Regexp(`(?i)(?:host|hostname|server|endpoint|domain|addr|address|brokers?|url|api|origin|connection|connect|smtp|smtp_ssl|"tcp")` +
		`["'\]]*\s*(?:[:=(,>]|\|\||\?\?|=>|:=|:-|:\s*str(?:ing)?\s*=)\s*\[?["'` + "`" + `]?$`)
	// hostExpression ends the text inside an expression that gives a URL its host, as in `https://${host ?? "a.example"}`.
	hostExpression = lazy.Regexp(`://(?:[$#]?\{[^{}]*|["']\s*\+\s*\((?:[^;()]|\([^()]*\))*)["']$`)
	// link ends the text before a URL that is for people to follow, or that only names something.
	link = lazy.Regexp(`(?:\b(?:href|xmlns(?::\w+)?|xml|schemaLocation|[nN]amespace|homepage|repository|bugs|funding|author|licen[sc]e|` +
		`documentation|placeholder|[rR]eferr?er|metadataBase: new URL)|[$@](?:schema|id|ref|context))["']?\s*[:=(,]\s*\{?["'` + "`" + `]?$|` +
		`\]\($|DOCTYPE |^LABEL |\blink_to `)
	// fileName is what only looks like a host.
	fileName = lazy.Regexp(`^[^.]+\.(py|sh|md|rs|pl|pm|so|cc|tf|zip|java)$`)
	// stringStart ends the text before a URL that is a string by itself, or a command's argument.
	stringStart = lazy.Regexp("(?:[\"'`=]|\\b(?:curl|wget)\\b.*|jdbc:)$")
	// sentence ends the text before a URL that a message points to.
	sentence = lazy.Regexp(`(?i)\b(?:see|at|visit|to|from|on|in|here|info|details|echo\b.*):?\s+\(?$`)
)

// isCalled reports whether the text before a host leaves it possible that the program connects to it.
func isCalled(before string, s *syntax, isURL bool) bool {
	switch {
	case s.prose:
		return true
	case !isURL:
		return !s.quoted || stringStart().MatchString(before) && !strings.HasSuffix(before, "=")
	case link().MatchString(before):
		return false
	case s.quoted:
		return stringStart().MatchString(before)
	}
	return !sentence().MatchString(before)
}

// findURLs reports each URL's host, with the offset of the URL.
func findURLs(text string, report func(offset int, name string, isURL bool)) {
	const longest = 512
	for at := 0; ; {
		i := strings.Index(text[at:], "://")
		if i < 0 {
			return
		}
		start := at + i
		for start > at && (isNameByte(text[start-1]) || text[start-1] == '+') {
			start--
		}
		at += i + len("://")
		rest, _, _ := strings.Cut(text[at:min(len(text), at+longest)], "://")
		parts := authority().FindStringSubmatch(rest)
		if parts == nil {
			continue
		}
		name, prefix := parts[2], ""
		if isBuilt := parts[1] != ""; isBuilt {
			_, name, _ = strings.Cut(name, ".")
			prefix = "*."
		}
		if name = hosts.Normal(name); isRemote(name) {
			report(start, prefix+name, true)
		}
	}
}

// findSettings reports each host that stands by itself as the value of a setting or in a URL's expression, with its offset.
func findSettings(text string, report func(offset int, name string, isURL bool)) {
	for end := 0; ; {
		i := strings.IndexByte(text[end:], '.')
		if i < 0 {
			return
		}
		start := end + i
		for start > end && isNameByte(text[start-1]) {
			start--
		}
		for end += i; end < len(text) && (isNameByte(text[end]) || text[end] == '.'); {
			end++
		}
		standsAlone := start > 0 && strings.IndexByte("\"'` =>", text[start-1]) >= 0 &&
			(end == len(text) || strings.IndexByte("\"'`: \r\n<", text[end]) >= 0)
		if !standsAlone {
			continue
		}
		if name := hosts.Normal(text[start:end]); isRemote(name) && !fileName().MatchString(name) &&
			(setting().MatchString(lineBefore(text, start)) || hostExpression().MatchString(text[max(0, start-2*lookBack):start])) {
			report(start, name, false)
		}
	}
}

func isNameByte(c byte) bool { return (c|0x20)-'a' < 26 || c-'0' < 10 || c == '-' || c == '_' }

var (
	// privateSuffixes end names that resolve only within an organisation.
	privateSuffixes = []string{"internal", "local", "lan", "corp", "intranet", "home", "svc", "consul", "example", "test"}
	// neverCalled are the domains for samples, and those whose URLs only name a standard.
	neverCalled = []string{"example.com", "example.org", "example.net", "w3.org", "schema.org", "json-schema.org"}
)

// isRemote reports whether a normal name can be that of another machine.
func isRemote(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 || !hosts.Valid(name) || hosts.IsLoopback(name) {
		return false
	}
	if hosts.IsAddress(name) {
		return true
	}
	// A label under a top-level domain that exists has an ICANN suffix.
	_, exists := publicsuffix.PublicSuffix("x" + name[dot:])
	return (exists || slices.Contains(privateSuffixes, name[dot+1:])) && !slices.Contains(neverCalled, hosts.Registered(name))
}

// All returns each file's [Hosts], and after them its variables.
func All(files []File) [][]Host {
	found := make([][]Host, len(files))
	for i, f := range files {
		text, s := read(f)
		if s == nil {
			continue
		}
		found[i] = hostsIn(f, text, s)
		// Tests and migrations count, since they read variables too.
		if f.Form == InProject && !s.prose && !generated().MatchString(strings.ToLower(path.Base(f.Path))) {
			found[i] = append(found[i], findVariables(text, s)...)
		}
	}
	return found
}
