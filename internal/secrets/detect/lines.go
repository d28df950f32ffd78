package detect

import (
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// assignment is one name and value of a file that is written line by line.
type assignment struct {
	name, value string
	comment     bool // it is commented out: still a secret, but no host in use
}

// lines reads dotenv, shell, INI, properties and Terraform files, lists of URLs,
// and whatever a stricter parser gave up on.
func (r *reader) lines(text string) {
	var header string
	section := make([]assignment, 0, strings.Count(text, "\n")+1)
	for rest := text; rest != ""; {
		line, after, _ := strings.Cut(rest, "\n")
		trimmed := strings.TrimLeft(line, " \t\ufeff\u00a0")
		if opensSection(trimmed) {
			r.section(header, section)
			header, section = trimmed, section[:0]
		}
		a := assignment{comment: strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, ";") || strings.HasPrefix(trimmed, "// ")}
		if a.comment {
			trimmed = strings.TrimLeft(trimmed, "#;/ \t")
		}
		name, start := splitAssignment(trimmed)
		a.name, a.value = name, unquote(rest[len(line)-len(trimmed)+start:])
		// JSON with a comment or a comma too many has several pairs on a line.
		if !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, `"`) || strings.Count(line, `":`) < 2 {
			section = append(section, a)
		} else {
			for _, s := range pairs(line, func(string, nameKind, string) bool { return true }) {
				section = append(section, assignment{s.Name, s.Value, a.comment})
			}
		}
		// Also after a value of several lines: its quote may be a typing mistake.
		rest = after
	}
	r.section(header, section)
}

func opensSection(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") || strings.HasPrefix(line, "credentials ")
}

// section reads assignments that belong together, and so may share a host.
func (r *reader) section(header string, all []assignment) {
	var tied []string
	if _, quoted, ok := strings.Cut(header, `"`); ok { // credentials "host" {, [http "url"]
		quoted, _, _ = strings.Cut(quoted, `"`)
		tied = keyHosts(quoted)
	}
	for _, a := range all {
		if header != "" && !a.comment && namesHost(a.name) && len(tied) < maxTied {
			tied = append(tied, hostsIn(a.name, a.value)...)
		}
	}
	bySubject := r.known.hostsBySubject(all)
	for _, a := range all {
		name, hosts := a.name, append(slices.Clip(tied), bySubject.of(a.name)...)
		if registry, ok := strings.CutPrefix(name, "//"); ok { // npm's //host/path/:_authToken
			colon := strings.LastIndexByte(registry, ':')
			name, hosts = registry[colon+1:], hostList(registry[:max(colon, 0)])
		}
		switch {
		case !a.comment:
			r.setting(name, a.value, hosts)
		case kindOf(name) >= kindKey && !strings.Contains(a.value, " ") || strings.Contains(a.value, "@"):
			r.pair(name, kindOf(name), a.value, hosts)
		}
	}
	r.readBuckets(all)
}

// splitAssignment returns a line's name and where its value starts. A line with
// no name is all value.
func splitAssignment(line string) (name string, start int) {
	at, spaced := 0, false
	for {
		end := lex.Skip(line, at, func(c byte) bool { return lex.IsLetter(c) || c == '-' })
		if end == len(line) || !isBlank(line[end]) {
			break
		}
		keyword := strings.ToLower(line[at:end])
		declares := slices.Contains([]string{"export", "set", "setenv", "declare", "typeset", "readonly", "local", "env"}, keyword)
		if !declares && !strings.HasPrefix(keyword, "-") {
			break
		}
		at, spaced = lex.Skip(line, end, isBlank), spaced || keyword == "set" || keyword == "setenv"
	}
	scoped := strings.HasPrefix(line[at:], "//") || strings.HasPrefix(line[at:], "@") // npm's keys hold colons
	end := lex.Skip(line, at, func(c byte) bool { return c != '=' && (scoped || c != ':') && (!spaced || !isBlank(c)) })
	name = strings.Trim(line[at:end], " \t\u00a0\"'?+{,")
	if end == len(line) || strings.HasPrefix(line[end:], "://") || strings.Count(name, " ") > 3 {
		return "", 0
	}
	return name, lex.Skip(line, lex.Skip(line, end+1, func(c byte) bool { return c == '=' }), isBlank)
}

// unquote returns the value at the start of text, which goes on to the end of the file.
func unquote(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if line != "" && isQuote(line[0]) {
		quote := line[0]
		for i := 1; i < len(text); i++ {
			if text[i] == '\\' && quote == '"' {
				i++
				continue
			}
			if text[i] != quote {
				continue
			}
			// A quote on a later line closes this one only if the line ends there.
			if after := strings.TrimLeft(text[i+1:], " \t"); i < len(line) || after == "" || after[0] == '\n' || after[0] == '#' {
				if quote != '"' {
					return text[1:i]
				}
				return unbackslash(text[1:i])
			}
			break
		}
		line = line[1:]
	}
	for i := 1; i < len(line); i++ {
		if (line[i] == '#' || line[i] == ';') && isBlank(line[i-1]) {
			line = line[:i]
		}
	}
	return strings.TrimSpace(line)
}

func unbackslash(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`, "\\\n", "").Replace(s)
}
