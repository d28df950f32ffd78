package detect

import (
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// browserPrefixes start the names of the variables that frameworks build into what they send to browsers and phones.
var browserPrefixes = []string{
	"VITE_", "NEXT_PUBLIC_", "REACT_APP_", "EXPO_PUBLIC_", "NUXT_PUBLIC_", "NUXT_ENV_", "VUE_APP_", "GATSBY_", "NG_APP_",
	"NX_PUBLIC_", "BUN_PUBLIC_", "PLASMO_PUBLIC_", "REDWOOD_ENV_", "SANITY_STUDIO_", "STORYBOOK_", "WXT_", "PUBLIC_",
}

// IsForBrowsers reports whether a variable's name marks it for browsers. Letter case counts, as it does for the
// frameworks. PUBLIC is also an ordinary word, as in PUBLIC_API_SECRET or PUBLIC_DB_HOST, so it marks less.
func IsForBrowsers(name string) bool {
	if rest, ok := strings.CutPrefix(name, "PUBLIC_"); ok {
		return kindOf(name) == kindIdentifier && kindOf(rest) != kindPassword && !strings.HasSuffix(rest, "HOST")
	}
	return slices.ContainsFunc(browserPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// readPublic notes what a setting marks for browsers: its value, or the keys in an address or a document.
func (r *reader) readPublic(name, value string) {
	if !IsForBrowsers(name) || len(value) < minSecret {
		return
	}
	inner := r.scratch()
	inner.strict = false
	inner.pair(name, kindPassword, value, nil)
	inner.proven(value, name, nil)
	for _, found := range inner.secrets {
		if !r.isNeverPublic(found, value) {
			r.public = append(r.public, Found{Name: label(name), Value: found.Value})
		}
	}
}

// isNeverPublic reports whether the form of a secret in a setting shows that marking it was a mistake.
func (r *reader) isNeverPublic(found Found, setting string) bool {
	value := found.Value
	if r.known.isPublishable(value) {
		return false
	}
	_, isKey := privateParts(value)
	return isKey || hasLogin(setting) || r.known.issuers.byForm(value) != nil || len(r.finder.scan(value, true)) > 0 ||
		strings.HasPrefix(value, "sk_") || strings.HasPrefix(value, "sk-") || strings.Contains(claimsOf(value), `"role":"service_role"`)
}

// isPublishable reports whether a value's issuer lets such keys be given to browsers.
func (k *knowledge) isPublishable(value string) bool {
	return slices.ContainsFunc(k.issuers.publishable, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
}

// hasLogin reports whether a setting is a webhook, or an address or a connection string with a password.
func hasLogin(setting string) bool {
	for a := range addresses(setting) {
		if strings.Contains(setting[a.user.Start:a.user.End], ":") || isWebhook(setting[a.at.Start:a.at.End]) {
			return true
		}
	}
	isLogin := func(name string, kind nameKind, _ string) bool { return kind == kindPassword || name == "AccountKey" }
	return strings.Contains(setting, "PRIVATE KEY") || !lex.Every(setting, isTokenByte) && len(pairs(setting, isLogin)) > 0
}
