package detect

import (
	"net/url"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/lex"
)

// address is a URL in a text. net/url refuses many that programs accept, such as
// those with several hosts or with a bare "#" in the password.
type address struct {
	at      lex.Span
	user    lex.Span // with the password
	rest    lex.Span // path and query
	servers string   // what stands between them
}

func (a address) hosts() []string { return hostList(a.servers) }

// addresses yields the URLs in a text.
func addresses(text string) func(yield func(address) bool) {
	return func(yield func(address) bool) {
		for done := 0; ; {
			i := strings.Index(text[done:], "://")
			if i < 0 {
				return
			}
			start := done + i + len("://")
			end := len(text)
			if next := strings.Index(text[start:], "://"); next >= 0 {
				end = start + lex.SkipBack(text[start:], next, lex.IsAlnum)
			}
			end = lex.Skip(text[:end], start, func(c byte) bool { return !lex.IsBreak(c) && c != '<' && c != '>' && c != '\\' })
			a := address{
				at:   lex.Span{Start: done + lex.SkipBack(text[done:], i, lex.IsAlnum), End: end},
				user: lex.Span{Start: start, End: start},
			}
			a.rest.Start = start + userinfoLength(text[start:end])
			if a.rest.Start > start {
				a.user.End = a.rest.Start - 1
			}
			servers := text[a.rest.Start:lex.Skip(text[:end], a.rest.Start, func(c byte) bool { return strings.IndexByte("/?#;)", c) < 0 })]
			a.servers, a.rest = servers, lex.Span{Start: a.rest.Start + len(servers), End: end}
			if done = end; !yield(a) {
				return
			}
		}
	}
}

// userinfoLength measures "user:password@" at the start of s.
func userinfoLength(s string) int {
	end := lex.Skip(s, 0, func(c byte) bool { return c != '/' && c != '?' && c != '#' })
	if at := strings.LastIndexByte(s[:end], '@'); at >= 0 {
		return at + 1
	}
	// What follows the colon is no port, so it is a password with a delimiter in it.
	colon := strings.LastIndexByte(s[:end], ':')
	if at := strings.IndexByte(s, '@'); at >= 0 && colon >= 0 && s[0] != '[' && !lex.Every(s[colon+1:end], lex.IsDigit) {
		return at + 1
	}
	return 0
}

// hostList reads "a.example:5432,b.example", and leaves out what is no host.
func hostList(list string) (found []string) {
	for item := range strings.SplitSeq(list, ",") {
		item, _, _ = strings.Cut(item, "/")
		host := hosts.Of(item)
		// A mail address or a name such as "arn:aws:s3" only starts or ends like a host.
		isMore := strings.ContainsAny(item, "@?#") || strings.Count(item, ":") > 1 && !strings.Contains(host, ":")
		if host = hosts.Normal(host); !isMore && hosts.Valid(host) {
			found = append(found, host)
		}
	}
	return found
}

func isWebhook(address string) bool {
	return strings.Contains(address, "://hooks.") || strings.Contains(address, "/api/webhooks/")
}

// inAddress returns the secrets that a URL holds by its form: a password, a token
// in place of the user, or the last part of a webhook. keyed says that the name
// over the URL promises a key in its path. isSecret rules on a password.
func (k *knowledge) inAddress(text string, a address, keyed bool, isSecret func(nameKind, string) bool) []sighting {
	var out []sighting
	see := func(name string, at lex.Span) {
		value := text[at.Start:at.End]
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		if name == "password" && isSecret(kindPassword, value) || opaque(value) && !k.placeholder(value) {
			out = append(out, sighting{Found{Name: name, Value: value, Homes: a.hosts()}, at})
		}
	}
	whole := text[a.at.Start:a.at.End]
	user, _, hasPassword := strings.Cut(text[a.user.Start:a.user.End], ":")
	if hasPassword {
		see("password", lex.Span{Start: a.user.Start + len(user) + 1, End: a.user.End})
	}
	// The key in a Sentry DSN is public.
	if len(out) == 0 && user != "" && !strings.Contains(whole, "sentry") {
		see("token", lex.Span{Start: a.user.Start, End: a.user.Start + len(user)})
	}
	if keyed || isWebhook(whole) {
		end := lex.Skip(text[:a.rest.End], a.rest.Start, func(c byte) bool { return c == '/' || lex.IsAlnum(c) || c == '-' || c == '_' })
		end = lex.SkipBack(text, end, func(c byte) bool { return c == '/' })
		if start := lex.SkipBack(text, end, func(c byte) bool { return c != '/' }); start > a.rest.Start {
			see("webhook", lex.Span{Start: start, End: end})
		}
	}
	return out
}
