package shell

import (
	"slices"
	"strings"

	"vigil/internal/support/lazy"
)

// transfer analyses a program that talks to the network.
func (a *analyzer) transfer(in invocation) {
	s := Send{Program: in.name, Targets: texts(in.with(useTarget))}
	sent := []*flow{data(slices.Concat(in.with(useFlag), in.with(useValue), in.with(useTarget))...)}
	upload := func(from *flow) {
		s.Uploads = s.Uploads || from != nil
		sent = append(sent, from)
	}
	for _, o := range in.given {
		switch {
		case o.use == useInput && strings.Contains(o.text, "="), o.use == useData && o.name != "-H" && o.name != "--header":
			upload(a.field(o.value, in.stdin, o.name != "--data-raw" && o.name != "--form-string"))
		case o.use == useData:
			sent = append(sent, a.field(o.value, in.stdin, true))
		case o.use == useInput:
			upload(a.content(o.value, in.stdin))
		}
	}
	operands := in.operands
	switch in.Role {
	case "fetch":
		s.Targets = append(s.Targets, urls(texts(operands), true)...)
		sent = append(sent, data(operands...))
	case "remote":
		s.Targets = urls(texts(operands), false)
		sent = append(sent, data(operands...))
	case "httpie":
		if len(operands) > 1 && operands[0].text == strings.ToUpper(operands[0].text) && !strings.ContainsAny(operands[0].text, ".:"+Unknown) {
			operands = operands[1:] // the method
		}
		if len(operands) > 0 {
			s.Targets, sent = texts(operands[:1]), append(sent, data(operands[0]))
			for _, item := range operands[1:] {
				upload(a.field(item, nil, true))
			}
		}
		upload(in.stdin)
	case "connect":
		if len(s.Targets) == 0 && len(operands) > 0 {
			s.Targets = texts(operands[:1])
		}
		sent = append(sent, data(operands...))
		upload(in.stdin)
	case "socat":
		for _, address := range operands {
			if m := socatHost().FindStringSubmatch(address.text); m != nil {
				s.Targets = append(s.Targets, m[1])
			} else if m := socatFile().FindStringSubmatch(address.text); m != nil {
				upload(a.content(value{m[1], address.from}, in.stdin))
			}
		}
	case "copy":
		last := len(operands) - 1
		if last < 1 || !remoteFile().MatchString(operands[last].text) {
			a.Opaque = true
			return
		}
		s.Targets, sent = texts(operands[last:]), append(sent, data(operands[last]))
		s.Uploads = true
		if !in.has("--exclude", "--filter", "-f", "--exclude-from") {
			upload(a.read(operands[:last]...))
		}
	case "lookup":
		for _, name := range operands {
			// Whatever is put before a domain goes to that domain's server.
			if at := strings.LastIndex(name.text, Unknown); at >= 0 {
				_, name.text, _ = strings.Cut(name.text[at:], ".")
			}
			s.Targets = append(s.Targets, name.text)
		}
		sent = append(sent, data(operands...))
	case "upload":
		s.Targets, s.Implied = []string{in.Host}, true
		upload(join(in.stdin, a.read(operands...)))
	case "post":
		s.Targets, s.Implied, sent = []string{in.Host}, true, append(sent, data(operands...))
	}
	a.send(s, sent...)
}

var (
	socatHost  = lazy.Regexp(`(?i)^(?:tcp|udp|ssl|openssl|sctp)[46]?(?:-connect|-sendto|-datagram)?:([^,]+)`)
	socatFile  = lazy.Regexp(`^(?:(?i:file|open|gopen):)?([^:,]+)(?:,|$)`)
	remoteFile = lazy.Regexp(`^[^/]+:`)
	// fieldFile finds the file in "@file", "name@file", "name=@file;type=x" and "name=<file".
	fieldFile = lazy.Regexp(`^(?:[\w.\[\]-]*(?::?=)?@|[\w.\[\]-]+=<)"?([^;"]+)`)
)

// field gives the flow of a value that is sent, and of the file that it may name.
func (a *analyzer) field(v value, stdin *flow, mayNameFile bool) *flow {
	if m := fieldFile().FindStringSubmatch(v.text[:min(len(v.text), maxPath)]); m != nil && mayNameFile {
		return join(data(value{text: v.text}), a.content(value{m[1], v.from}, stdin))
	}
	return data(v)
}

// content is read for a name that can also mean standard input.
func (a *analyzer) content(name value, stdin *flow) *flow {
	if slices.Contains([]string{"-", ".", "/dev/stdin", "STDIN", "STDIO"}, name.text) {
		return stdin
	}
	return a.read(name)
}

// urls picks the operands that have a scheme. Bare ones count only if there is no
// other, since they may be the values of options that the table does not know.
func urls(operands []string, orBare bool) []string {
	full := slices.DeleteFunc(slices.Clone(operands), func(s string) bool { return !strings.Contains(s, "://") })
	if len(full) == 0 && orBare {
		return operands
	}
	return full
}
