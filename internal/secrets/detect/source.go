package detect

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"vigil/internal/secrets/lex"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxNesting bounds values inside values, as in ${A:-${B:-x}}.
	maxNesting = 16
	// maxKeyName bounds the name that values are read under.
	maxKeyName = 256
)

// shortName and fewHosts bound what a heading hands to each of the values under it, which would
// otherwise cost their number times its size. The end of a name says most about its value.
func shortName(name string) string { return name[max(len(name)-maxKeyName, 0):] }

func fewHosts(hosts []string) []string { return slices.Clip(hosts[:min(len(hosts), maxTied)]) }

// Source reads a file by its structure. What it holds decides, so a template
// gives no secrets, and one line that cannot be read costs only that line.
func (f *Finder) Source(file string, data []byte) Content {
	text := unixLines(decode(data))
	r := reader{harvest: f.harvest(file), finder: f}
	base := strings.ToLower(path.Base(file))
	switch {
	case strings.Contains(base, "netrc") || strings.HasPrefix(base, ".authinfo"):
		r.netrc(text)
		return r.finish(text)
	case strings.Contains(base, "pgpass"):
		r.pgpass(text)
		return r.finish(text)
	case r.derKey(string(data)):
	case r.documentOfSecrets(base, text):
	default:
		r.odd = isDotenv(base, text)
		r.lines(text)
		// Some files are nothing but the secret.
		if token := strings.TrimSpace(text); opaque(token) && !strings.Contains(strings.TrimRight(token, "="), "=") {
			r.pair(base, kindSecret, token, nil)
		}
	}
	r.wholeFile(base, text)
	bound, _ := binder{&r}.find(text)
	binder{&r}.add(text, bound)
	return r.finish(text)
}

// finish adds what needs no structure, and returns all that the source holds.
func (r *reader) finish(text string) Content {
	r.proven(text, "", nil)
	for _, at := range keyIDs(text) {
		r.public = append(r.public, Found{Value: text[at.Start:at.End]})
	}
	return r.content()
}

// decode returns a file's text, without its byte-order mark.
func decode(data []byte) string {
	if len(data) == 0 || data[0] < 0xef {
		return string(data)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders replace bad input, and never fail
	return string(text)
}

func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// documentOfSecrets is document for a source. In one that is named for secrets, any random value is one.
func (r *reader) documentOfSecrets(base, text string) bool {
	r.odd = strings.Contains(base, "secrets")
	return r.document(base, text)
}

// isDotenv reports whether a file is a project's variables. A shell's start-up
// file is not: it holds too much else for a value's look to prove anything.
func isDotenv(base, text string) bool {
	return strings.Contains(base, "env") && !strings.Contains(base, "shenv") || strings.HasSuffix(base, ".vars") ||
		strings.Contains(base, "secret") && !strings.Contains(text, "\n[")
}

// Environ reads variables, each as NAME=value. A value is a secret only if its
// name or its form says so. Its homes include the hosts in the variables whose
// names start with the same word, as X_URL for X_TOKEN. Unlike in a file any word will
// do, since a variable has no project whose hosts it could fall back on.
func (f *Finder) Environ(env []string) Content {
	all := f.harvest("")
	hosts := map[string][]string{}
	var settings []assignment
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc(all.known.quiet, func(pattern string) bool {
			matched, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name)) // patterns are validated
			return matched
		}) {
			continue
		}
		settings = append(settings, assignment{name: name, value: value})
		all.readAccount(name, value)
		r := reader{harvest: f.harvest(""), finder: f}
		r.setting(name, value, nil)
		r.proven(value, name, nil)
		hosts[stem(name)] = append(hosts[stem(name)], r.hosts...)
		all.public = append(all.public, r.public...)
		// A value that two variables share is listed for each: both must be unset.
		for _, found := range r.secrets {
			found.Name = name
			all.secrets = append(all.secrets, found)
		}
	}
	all.readBuckets(settings)
	bySubject := all.known.hostsBySubject(settings)
	for i, found := range all.secrets {
		if s := stem(found.Name); s != "" {
			all.secrets[i].Homes = slices.Concat(found.Homes, fewHosts(hosts[s]), bySubject.of(found.Name))
		}
	}
	return all.content()
}

// stem returns the first word of a variable's name.
func stem(name string) string {
	first, _, cut := strings.Cut(strings.ToUpper(name), "_")
	if !cut && strings.HasPrefix(first, "PG") {
		return "PG"
	}
	return first
}

// reader gathers the secrets and hosts of one source.
type reader struct {
	*harvest
	finder *Finder
	odd    bool // a strong value is a secret even under a name that says nothing
	strict bool // the file is not meant for secrets, so doubt means that a value is none
	// depth counts the values, and documents the JSON documents, that the value being read is inside.
	depth, documents int
}

// scratch returns a reader at the same place, whose finds are kept apart.
func (r *reader) scratch() reader {
	inner := *r
	inner.harvest = &harvest{known: r.known, index: map[string]int{}}
	return inner
}

// proven adds the secrets that need no name.
func (r *reader) proven(text, name string, tied []string) {
	for _, s := range r.finder.scan(text, true) {
		r.add(cmp.Or(name, s.Name), s.Value, slices.Concat(s.Homes, tied)...)
		r.add(s.Name, s.Value) // what found it may know an issuer that its name does not
	}
}

// setting reads one named value. tied are the hosts that its place in the file ties it to.
func (r *reader) setting(name, value string, tied []string) {
	r.nameHosts(name, hostsIn(name, value))
	r.hosts = append(r.hosts, r.known.placesIn(value)...)
	r.readAccount(name, value)
	r.readPublic(name, value)
	r.pair(name, kindOf(name), value, tied)
}

// hostsIn returns the hosts that a setting names.
func hostsIn(name, value string) []string {
	var hosts []string
	for a := range addresses(value) {
		hosts = append(hosts, a.hosts()...)
	}
	if hosts != nil || len(value) > maxSecret {
		return hosts
	}
	if _, rest, ok := strings.Cut(value, "@tcp("); ok { // Go's MySQL driver
		server, _, _ := strings.Cut(rest, ")")
		return hostList(server)
	}
	if strings.Contains(value, "=") { // a connection string
		for field := range strings.FieldsFuncSeq(value, func(c rune) bool { return c == ';' || c == ' ' }) {
			if key, server, _ := strings.Cut(field, "="); namesHost(key) || strings.EqualFold(key, "source") {
				hosts = append(hosts, hostList(strings.TrimPrefix(server, "tcp:"))...)
			}
		}
		return append(hosts, storageAccountHosts(value)...)
	}
	host, port, _ := strings.Cut(value, ":")
	if namesHost(name) && kindOf(name) < kindKey && !opaque(strings.ReplaceAll(host, ".", " ")) ||
		strings.Contains(host, ".") && port != "" && lex.Every(port, lex.IsDigit) {
		return hostList(value)
	}
	return nil
}

// pair looks for secrets in a value whose name is of that kind.
func (r *reader) pair(name string, is nameKind, value string, tied []string) {
	name, value, tied = shortName(name), strings.TrimSpace(value), fewHosts(tied)
	if r.depth++; r.depth <= maxNesting && len(value) >= minSecret && !r.compound(name, is, value, tied) {
		r.simple(name, is, value, tied)
	}
	r.depth--
}

// compound reads a value that has a structure of its own, and reports whether it has.
func (r *reader) compound(name string, is nameKind, value string, tied []string) bool {
	if strings.Contains(value, "-----BEGIN") && value[0] != '{' {
		r.proven(value, name, tied)
		return true
	}
	if r.embedded(name, value, tied) {
		return true
	}
	if inner, ok := strings.CutPrefix(value, "${"); ok && strings.HasSuffix(inner, "}") {
		end := lex.Skip(inner, 0, func(c byte) bool { return isDottedNameByte(c) && (c != '-' || !isVariable(inner[:1])) })
		if variable := inner[:end]; kindOf(variable) > is || name == "" {
			name, is = variable, kindOf(variable)
		}
		if fallback := inner[end : len(inner)-1]; !strings.HasPrefix(fallback, ":?") {
			r.pair(name, is, unquote(strings.TrimLeft(fallback, ":-=")), tied)
		}
		return true
	}
	if login, _, ok := strings.Cut(value, "@tcp("); ok {
		_, password, _ := strings.Cut(login, ":")
		r.simple(name, kindPassword, password, hostsIn(name, value))
		return true
	}
	var found []sighting
	structured := false
	upper := strings.ToUpper(name)
	keyed := is >= kindSecret && !strings.Contains(upper, "AUTH") || strings.Contains(upper, "HOOK") || strings.Contains(upper, "RPC")
	for a := range addresses(value) {
		structured = true
		found = append(found, r.known.inAddress(value, a, keyed, r.judgeAt(a.hosts()))...)
	}
	if structured || strings.ContainsAny(value, "; ") {
		hosts := sync.OnceValue(func() []string { return slices.Concat(hostsIn(name, value), tied) })
		inner := pairs(value, func(key string, is nameKind, value string) bool { return r.isSecret(key, is, value, hosts()) })
		for _, s := range inner {
			r.add(cmp.Or(name, s.Name), s.Value, hosts()...)
		}
		structured = structured || len(inner) > 0 || strings.Count(value, "=") > 1 && strings.Contains(strings.ToLower(value), "password=")
	}
	for _, s := range found {
		r.add(cmp.Or(name, s.Name), s.Value, s.Homes...)
	}
	return structured
}

// simple reads a value that is all one secret or none.
func (r *reader) simple(name string, is nameKind, value string, tied []string) {
	if scheme, rest, _ := strings.Cut(value, " "); isScheme(scheme) && !isRecoveryPhrase(value) {
		is, value = max(is, kindSecret), rest
	}
	is = r.benefitOfDoubt(name, is, value)
	if is == kindPlain && r.odd && lex.Count(name, lex.IsLetter) > 0 && lex.Every(name, isNameByte) && len(name) < 40 && opaque(value) &&
		(!r.strict || mixedCase(value)) {
		is = kindSecret
	}
	if plain, ok := decodedText(value); ok {
		if r.encoded(name, is, plain, tied) {
			return
		}
	} else if _, ok := privateParts(value); ok && is < kindSecret {
		return // a certificate or public key with its armour left off
	}
	if is == kindSecret && isVariable(name) && strings.Contains(name, "SECRET") {
		is = kindPassword
	}
	if r.isSecret(name, is, value, tied) {
		r.add(name, value, tied...)
	}
}

// encoded reads the text that a value spells in base64, and reports whether that
// settles the value. The search decodes base64, so the text stands for both.
func (r *reader) encoded(name string, is nameKind, plain string, tied []string) bool {
	if r.compound(name, is, plain, tied) {
		return true
	}
	if _, password, ok := strings.Cut(plain, ":"); ok && is == kindSecret && strings.Contains(strings.ToLower(name), "auth") {
		is, plain = kindPassword, password
	}
	if r.isSecret(name, is, plain, tied) {
		r.add(name, plain, tied...)
		return true
	}
	return len(plain) < 16 && lex.Every(plain, lex.IsAlnum) || r.known.placeholder(plain)
}
