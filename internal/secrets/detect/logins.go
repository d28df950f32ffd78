package detect

import (
	"strings"

	"vigil/internal/secrets/lex"
)

// netrc reads "machine HOST login NAME password SECRET", on one line or several.
func (r *reader) netrc(text string) {
	var tied []string
	key, inMacro := "", false
	for line := range strings.Lines(text) {
		if inMacro = inMacro && strings.TrimSpace(line) != ""; inMacro {
			continue
		}
		for line = strings.TrimSpace(line); line != "" && (key != "" || line[0] != '#'); line = strings.TrimSpace(line) {
			var field string
			field, line = netrcField(line)
			switch key {
			case "":
				if key = strings.ToLower(field); key == "default" {
					key, tied = "", nil
				} else if !strings.Contains(" machine login user password account macdef port ", " "+key+" ") {
					key = ""
				}
				continue
			case "machine":
				tied = hostList(field)
				r.hosts = append(r.hosts, tied...)
			case "password", "account":
				r.simple("password", kindPassword, field, tied)
			case "login", "user":
				if opaque(field) { // some forges take the token as the login
					r.simple("login", kindSecret, field, tied)
				}
			case "macdef":
				inMacro = true
			}
			key = ""
		}
	}
}

func netrcField(line string) (field, rest string) {
	if line[0] != '"' {
		end := lex.Skip(line, 0, func(c byte) bool { return !isBlank(c) })
		return line[:end], line[end:]
	}
	return cutEscaped(line[1:], '"')
}

// pgpass reads lines of "host:port:database:user:password".
func (r *reader) pgpass(text string) {
	for line := range strings.Lines(text) {
		var fields [5]string
		line = strings.TrimSpace(line)
		for i := range fields {
			fields[i], line = cutEscaped(line, ':')
		}
		tied := hostList(fields[0])
		r.hosts = append(r.hosts, tied...)
		r.simple("password", kindPassword, fields[4], tied)
	}
}

// cutEscaped cuts s at the first separator that has no backslash before it.
func cutEscaped(s string, separator byte) (before, after string) {
	var out []byte
	for i := 0; i < len(s); i++ {
		if s[i] == separator {
			return string(out), s[i+1:]
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		out = append(out, s[i])
	}
	return string(out), ""
}
