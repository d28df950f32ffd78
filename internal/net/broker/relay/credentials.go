package relay

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/support/lazy"
)

const (
	// minKey is the length of the shortest value that is taken for a key where the tables do not say that one is.
	minKey = 16
	// maxCredentials bounds those of one request, and maxCredential the length of each.
	maxCredentials, maxCredential = 64, 16 << 10
)

// The general default: the names under which any service may take a credential.
var (
	credentialHeader = lazy.Regexp(`(?i)auth|token|key|secret|password|session`)
	// keyParameters are spelled without separators, in lower case.
	keyParameters = []string{
		"apikey", "apitoken", "apisecret", "accesstoken", "accesskey", "authtoken", "auth", "authorization", "token", "secret",
		"secretkey", "privatetoken", "clientsecret", "refreshtoken", "idtoken", "oauthtoken", "bearertoken", "assertion",
		"clientassertion", "subjecttoken", "subscriptionkey", "writekey", "appkey", "hapikey", "licensekey",
	}
	// routineHeader matches the headers that HTTP and tracing fill with random-looking values.
	routineHeader = lazy.Regexp(`(?i)^(accept|content-(type|length|encoding|md5|digest|range)$|digest$|user-agent$|if-|range$|` +
		`sec-websocket-(key|version)$|traceparent$|tracestate$|baggage$|sentry-trace$|grpc-|amz-sdk-|x-stainless-|` +
		`x-amz-(date|content-sha256|checksum-|user-agent|server-side-encryption|target)|x-goog-api-client$|x-stripe-client-)|` +
		`idempotency|(request|correlation|trace|span|parent)-?id$`)
)

// looksLikeKey is true of anything that a service could have issued, and false of words, addresses and URLs.
func looksLikeKey(value string) bool {
	if len(value) < minKey || strings.ContainsAny(value, " \t\r\n@") || strings.Contains(value, "://") {
		return false
	}
	return lex.Count(value, lex.IsDigit) > 0 || lex.Count(value, lex.IsLower) > 0 && 4*lex.Count(value, lex.IsUpper) > len(value)
}

// plainName drops the case and the separators of a name, as lenient servers do.
func plainName(name string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune("-_. []", c) {
			return -1
		}
		return c
	}, strings.ToLower(name))
}

func (x *exchange) lists(kind, name string) bool {
	return slices.ContainsFunc(x.service.Auth, func(entry string) bool {
		listed, ok := strings.CutPrefix(entry, kind)
		return ok && plainName(listed) == plainName(name)
	})
}

// isUnlisted is true of a service of which the tables do not say where it authenticates.
func (x *exchange) isUnlisted() bool { return len(x.service.Auth) == 0 }

// add notes a credential. swap is nil where a stand-in may not be swapped.
func (x *exchange) add(c Credential, swap func(standIn, secret string)) {
	if !c.Counts {
		swap = nil
	}
	c.Swappable = swap != nil
	if slices.Contains(x.Credentials, c) && swap == nil {
		return
	}
	if len(x.Credentials) >= maxCredentials || len(c.Value) > maxCredential {
		x.Unreadable = "it has too many credentials, or too long a one"
		return
	}
	x.Credentials, x.swappers = append(x.Credentials, c), append(x.swappers, swap)
}

// addParameter notes a parameter of the query or a field of the body if that may be a credential, and reports whether so.
func (x *exchange) addParameter(kind, name, value string, isUsual bool, swap func(standIn, secret string)) bool {
	value = strings.TrimSpace(value)
	if name == "grant_type" {
		if x.grant != "" && x.grant != value {
			x.Unreadable = "it asks for two kinds of grant"
		}
		x.grant = value
	}
	listed := x.lists(kind, name)
	if value == "" || !listed && (!isUsual || !looksLikeKey(strings.TrimPrefix(value, "Bearer "))) {
		return false
	}
	where := "the query's "
	if kind == detect.AuthField {
		where = "the body's "
	}
	x.add(Credential{Where: where + label(name), Value: value, Counts: listed || x.isUnlisted(), Suspect: true}, swap)
	return true
}

// label cuts a name that the call chose to a size that fits in a sentence.
func label(name string) string { return strings.ToValidUTF8(name[:min(len(name), 80)], "") }

// readURL finds the credentials in the path and the query.
func (x *exchange) readURL() {
	u := x.http.URL
	x.plainURL = u.Path
	for _, pattern := range x.service.Places(detect.AuthPath) {
		if found := expression(pattern).FindStringSubmatchIndex(u.Path); found != nil {
			before, value, after := u.Path[:found[2]], u.Path[found[2]:found[3]], u.Path[found[3]:]
			x.plainURL = before + after
			x.add(Credential{Where: "the path", Value: value, Counts: true, Suspect: true}, func(_, secret string) {
				u.Path, u.RawPath = before+secret+after, ""
			})
		}
	}
	pairs := strings.Split(u.RawQuery, "&")
	for i, pair := range pairs {
		// Some servers split at a semicolon too.
		for j, piece := range slices.Compact(append([]string{pair}, strings.Split(pair, ";")...)) {
			rawName, rawValue, _ := strings.Cut(piece, "=")
			name, value := unescape(rawName), unescape(rawValue)
			swap := func(_, secret string) {
				pairs[i] = rawName + "=" + url.QueryEscape(secret)
				u.RawQuery = strings.Join(pairs, "&")
			}
			if j > 0 {
				swap = nil
			}
			x.addRecipient(name, value)
			isUsual := !x.service.Links && (slices.Contains(keyParameters, plainName(name)) || plainName(name) == "key")
			switch {
			case piece == "" || x.signer.owns(name):
			case x.signer != nil && name == sessionToken:
				x.add(Credential{Where: "the query's " + name, Value: value, Counts: true}, swap)
			case !x.addParameter(detect.AuthQuery, name, value, isUsual, swap) && j == 0:
				x.plainURL += "\n" + name + "=" + value
			}
		}
	}
}

// unescape reads a part of a query or a form as a lenient server does, which leaves a broken escape as it is.
func unescape(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	return escape().ReplaceAllStringFunc(text, func(one string) string {
		plain, _ := url.QueryUnescape(one) // it is a whole one
		return plain
	})
}

var escape = lazy.Regexp(`(%[[:xdigit:]]{2}|\+)+`)

// headerText is a request's headers without their credentials.
type headerText struct {
	all string
	// unusual leaves out those that are random-looking in any request.
	unusual string
}

// headerKind is what a header's name says of it.
type headerKind struct{ isRoutine, isCredential bool }

// headerKinds spares each request the regular expressions.
var headerKinds = newCache[string, headerKind]()

func kindOf(name string) headerKind {
	kind, known := headerKinds.Get(name)
	if !known {
		kind.isRoutine = routineHeader().MatchString(name)
		kind.isCredential = !kind.isRoutine && credentialHeader().MatchString(name)
		if name == label(name) {
			headerKinds.Add(name, kind)
		}
	}
	return kind
}

// readHeaders finds the credentials in the headers.
func (x *exchange) readHeaders() headerText {
	var all, unusual strings.Builder
	names := make([]string, 0, len(x.http.Header))
	for name := range x.http.Header {
		names = append(names, name)
	}
	slices.Sort(names) // so that like requests have one key
	for _, name := range names {
		kind := kindOf(name)
		for i := range x.http.Header[name] {
			line := name + ": " + x.readHeader(name, kind, &x.http.Header[name][i]) + "\n"
			if all.WriteString(line); !kind.isRoutine {
				unusual.WriteString(line)
			}
		}
	}
	return headerText{all.String(), unusual.String()}
}

// readHeader notes the credentials in one value of a header, and returns the rest of it.
func (x *exchange) readHeader(name string, kind headerKind, value *string) (rest string) {
	listed := x.lists(detect.AuthHeader, name)
	isCertain := listed || name == "Authorization"
	c := Credential{Where: "the " + label(name) + " header", Suspect: true, Counts: listed || x.isUnlisted() && kind.isCredential}
	swap := func(standIn, secret string) { *value = strings.ReplaceAll(*value, standIn, secret) }
	scheme, encoded, _ := strings.Cut(*value, " ")
	switch {
	case x.signer.isIn(value):
		return ""
	case x.signer != nil && name == sessionToken: // a signature holds only with its own token
		x.add(Credential{Where: c.Where, Value: *value, Counts: true}, swap)
		return ""
	case name == "Cookie":
		return x.readCookies(*value)
	case name == "Sec-Websocket-Protocol": // a browser can set no other header
		return x.readProtocols(c, *value, swap)
	case !isCertain && !kind.isCredential && (kind.isRoutine || !x.isUnlisted() || !x.conn.plan.Shared):
		return *value
	case isCertain && strings.EqualFold(scheme, "Basic"):
		if login, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)); err == nil {
			return x.readBasic(c, string(login), value)
		}
	}
	rest = *value
	for word := range strings.FieldsFuncSeq(*value, func(c rune) bool { return strings.ContainsRune(" \t,;\"", c) }) {
		word = withoutName(word)
		// A header whose name says nothing holds a credential only if its value says so.
		if looksLikeKey(word) && (isCertain || kind.isCredential || lex.IsRandom(word) && !lex.HasStandIn(word)) {
			c.Value, rest = word, strings.Replace(rest, word, "", 1)
			x.add(c, swap)
		}
	}
	if words := strings.Fields(*value); isCertain && rest == *value && len(words) > 0 {
		c.Value = words[len(words)-1]
		rest = strings.Join(words[:len(words)-1], " ")
		x.add(c, swap)
	}
	return rest
}

// withoutName returns the value in "token=VALUE".
func withoutName(word string) string {
	name, value, ok := strings.Cut(word, "=")
	if ok && len(name) < minKey && strings.Trim(value, "=") != "" {
		return value
	}
	return word
}

// readBasic notes the halves of a login that may be credentials, and returns the one that is none.
func (x *exchange) readBasic(c Credential, login string, header *string) (rest string) {
	user, password, _ := strings.Cut(login, ":")
	swap := func(standIn, secret string) {
		before := *header
		login = strings.ReplaceAll(login, standIn, secret)
		encoded := base64.StdEncoding.EncodeToString([]byte(login))
		*header = "Basic " + encoded
		x.conn.rulings.hide(encoded, strings.TrimSpace(before[len("Basic"):]))
	}
	// Some services take the key as the name and ignore the password, and others the other way round.
	userIsKey := password == "" || lex.HasStandIn(user) || looksLikeKey(user) && !x.service.Pair && !x.isTokenEndpoint()
	if c.Value, rest = user, user; userIsKey {
		x.add(c, swap)
		rest = password
	}
	if c.Value = password; !userIsKey || looksLikeKey(password) {
		x.add(c, swap)
		rest = strings.TrimPrefix(rest, password)
	}
	x.Parts[PartURL].Secrets = x.withSecretsIn(x.Parts[PartURL].Secrets, rest) // it cannot be redacted either
	return ""
}

func (x *exchange) readProtocols(c Credential, value string, swap func(standIn, secret string)) (rest string) {
	rest = value
	for protocol := range strings.SplitSeq(value, ",") {
		word := strings.TrimSpace(protocol)
		if name, key, ok := strings.Cut(word, "."); ok && credentialHeader().MatchString(name) {
			word = key
		} else if lex.LongestRandomField(word) < minKey {
			continue
		}
		c.Value, c.Counts, rest = word, c.Counts || x.isUnlisted(), strings.Replace(rest, word, "", 1)
		x.add(c, swap)
	}
	return rest
}

// cookie is one that a service has set.
type cookie struct{ domain, value string }

func (c *connection) cookie(value string) cookie {
	return cookie{hosts.Registered(c.name), strings.Trim(value, `" `)}
}

// readCookies notes the cookies that may be a session, unless the service set them for the user, and returns the rest.
func (x *exchange) readCookies(header string) (rest string) {
	for pair := range strings.SplitSeq(header, ";") {
		name, value, _ := strings.Cut(pair, "=")
		switch known := x.conn.cookie(value); {
		case x.conn.worker.cookies.Contains(known):
		case looksLikeKey(known.value):
			x.add(Credential{Where: "the cookie " + label(strings.TrimSpace(name)), Value: known.value, Counts: x.isUnlisted(), Suspect: true}, nil)
		default:
			rest += pair + ";"
		}
	}
	return rest
}

// keepCookies notes the cookies that an answer sets.
func (c *connection) keepCookies(answer *http.Response) {
	for _, set := range answer.Cookies() {
		c.worker.cookies.Add(c.cookie(set.Value), true)
	}
}
