package detect

import (
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// nameKind is what a name says about the value stored under it.
type nameKind int

const (
	kindIdentifier nameKind = iota // CLIENT_ID, PUBLIC_KEY, nextPageToken
	kindPlain                      // nothing either way
	kindKey                        // MAPS_KEY, which may be either
	kindSecret                     // API_KEY, authToken
	kindPassword                   // a secret that a person may have chosen
)

// kindOf reads a name such as "DB_PASSWORD", "client-key-data" or "_authToken".
// It runs for every pair in every output, so it allocates nothing.
func kindOf(name string) nameKind {
	var buffers [2][24]byte
	var last []byte
	r, public, private := kindPlain, false, false
	turn := 0
	for start, end := range lex.Segments(name) {
		if lex.IsDigit(name[start]) {
			continue
		}
		turn ^= 1
		current := buffers[turn][:copy(buffers[turn][:], name[max(start, end-24):end])]
		for i := range current {
			current[i] |= 0x20
		}
		before, word := string(last), string(current)
		r = max(r, wordRole(before, word))
		switch word {
		case "public", "publishable", "pub", "anon":
			public = true
		case "secret", "private", "password":
			private = true
		}
		if last != nil && describes(before, word) {
			public = true
		}
		last = current
	}
	if public && !private || identifies(string(last)) {
		return kindIdentifier
	}
	if private && string(last) == "key" { // privateVapidKey
		return max(r, kindSecret)
	}
	return r
}

func wordRole(before, w string) nameKind {
	switch w {
	case "pass", "pwd", "pw", "passcode", "passwords":
		return kindPassword
	case "pat", "auth", "authorization", "bearer", "credential", "credentials", "creds", "jwt", "psk", "mnemonic", "secrets":
		return kindSecret
	case "salt", "pepper", "cookie", "seed", "tokens":
		return kindKey
	case "key", "keys":
		if guardsKey(before) {
			return kindSecret
		}
		return kindKey
	}
	switch {
	case strings.HasSuffix(w, "password"), strings.HasSuffix(w, "passwd"), strings.HasSuffix(w, "passphrase"),
		strings.HasSuffix(w, "pass") && takesPass(w[:len(w)-4]), strings.HasSuffix(w, "pwd") && takesPass(w[:len(w)-3]):
		return kindPassword
	case w == "passwordsalt", strings.HasSuffix(w, "secret"), strings.HasSuffix(w, "token"), strings.HasSuffix(w, "key") && guardsKey(w[:len(w)-3]):
		return kindSecret
	}
	return kindPlain
}

// takesPass is true of the words that are run together with "pass" to name a password, unlike "by" and "com".
func takesPass(w string) bool {
	switch w {
	case "db", "sql", "mysql", "pg", "smtp", "mail", "imap", "ftp", "ssh", "ldap", "bind", "proxy", "wifi", "admin", "root", "user",
		"auth", "require", "store", "key":
		return true
	}
	return false
}

// guardsKey is true of the words that make the "key" after them a secret.
func guardsKey(w string) bool {
	switch w {
	case "api", "secret", "private", "priv", "access", "signing", "encryption", "master", "license", "auth", "app", "admin",
		"service", "role", "client", "shared", "preshared", "account", "subscription", "deploy", "hmac", "application",
		"decryption", "validation", "aes", "crypt", "unseal", "recovery":
		return true
	}
	return false
}

// describes is true of the pairs of words that name a key or token that is no secret.
func describes(before, w string) bool {
	if w != "key" && w != "token" {
		return false
	}
	switch before {
	case "idempotency", "cache", "partition", "sort", "row", "object", "foreign", "routing", "issue", "site", "dedup", "lock",
		"page", "next", "prev", "continuation", "pagination", "cursor", "sync", "resume", "change", "progress",
		"csrf", "xsrf", "authenticity", "cancellation", "request", "websocket", "public":
		return true
	}
	return false
}

// identifies is true of the words that, at the end of a name, say that the value
// names or describes something.
func identifies(w string) bool {
	switch w {
	case "id", "ids", "uuid", "guid", "sid", "arn", "name", "user", "username", "login", "email", "ref", "sha", "hash", "digest",
		"checksum", "integrity", "fingerprint", "thumbprint", "etag", "commit", "revision", "release", "version", "tag", "branch",
		"path", "file", "dir", "sock", "socket", "host", "domain", "address", "addr", "bucket", "region", "project", "tenant",
		"type", "kind", "method", "scope", "scopes", "prefix", "header", "field", "format", "algorithm", "model", "image",
		"cert", "certificate", "expiry", "expires", "expiration", "at", "ttl", "length", "helper", "command", "audience", "issuer",
		"policy", "template", "subject", "message", "label", "pattern", "regex", "provider", "strategy", "backend", "contract":
		return true
	}
	return false
}

// isDoubtful reports whether a name that reads as an identifier's may still be a secret's. Its last word may say what
// the secret is for, as in API_KEY_BACKEND, and its first what the key is for, as in SYNC_KEY.
func isDoubtful(name string) bool {
	all := words(name)
	if len(all) < 2 || IsForBrowsers(name) || hasWord(name, "public", "publishable", "pub", "anon", "site") {
		return false
	}
	switch all[len(all)-1] {
	case "id", "ids", "uuid", "guid", "sid", "arn", "name", "ref", "sha", "hash", "digest", "checksum", "integrity", "fingerprint",
		"thumbprint", "etag", "commit", "revision", "version", "path", "file", "dir", "cert", "certificate", "address", "addr", "contract":
		return false
	}
	for i := range all {
		if wordRole(all[max(i-1, 0)], all[i]) >= kindKey {
			return true
		}
	}
	return false
}

// headKind is the kind of the word that says what a value is, which is the last but for a stage or a filler.
// So it tells DB_PASSWORD_PROD from passwordHint.
func headKind(name string) nameKind {
	all := words(name)
	for i, w := range slices.Backward(all) {
		switch w {
		case "prod", "production", "staging", "stage", "live", "dev", "development", "test", "qa", "old", "new", "value", "default":
		default:
			return wordRole(all[max(i-1, 0)], w)
		}
	}
	return kindPlain
}

// namesHost reports whether a value under that name is a server.
func namesHost(name string) bool {
	switch last := lastWord(name); last {
	case "server", "servers", "endpoint", "addr", "address", "domain", "url", "uri", "hosts", "hostname", "broker", "brokers",
		"registry", "repository", "nodes", "base":
		return true
	default:
		return strings.HasSuffix(last, "host")
	}
}

// isVariable reports whether the name is spelled as environment variables are.
func isVariable(name string) bool {
	return name != "" && lex.Every(name, func(c byte) bool { return lex.IsUpper(c) || lex.IsDigit(c) || c == '_' })
}
