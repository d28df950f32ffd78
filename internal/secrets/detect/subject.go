package detect

import (
	"strings"

	"vigil/internal/net/hosts"
)

// subjectOf returns the word that says which service a setting is about, as "PAY" in PAY_API_KEY. A framework's or a
// stage's word, such as NEXT or PROD, is the subject only if no other follows, and is then not specific.
func subjectOf(name string) (subject string, specific bool) {
	isSeparator := func(c rune) bool { return c == '_' || c == '.' || c == '-' }
	if !strings.ContainsFunc(name, isSeparator) && !strings.EqualFold(name[:min(len(name), 2)], "PG") {
		return "", false
	}
	parts := strings.FieldsFunc(strings.ToUpper(name), isSeparator)
	if len(parts) == 1 && strings.HasPrefix(parts[0], "PG") {
		return "PG", true
	}
	for _, part := range parts[:max(len(parts)-1, 0)] { // the last says what the value is
		switch part {
		case "SECRET", "PRIVATE", "ACCESS", "TOKEN", "KEY", "PASSWORD", "CLIENT", "BASE", "ADMIN", "MASTER", "ROOT":
		case "API", "APP", "SERVICE", "SERVER", "AUTH", "JWT", "MY", "DEFAULT", "INTERNAL", "EXTERNAL", "PUBLIC",
			"NEXT", "NUXT", "VITE", "REACT", "VUE", "EXPO", "GATSBY", "NODE", "RAILS", "DJANGO", "FLASK", "SPRING", "TF", "VAR",
			"LOCAL", "DEV", "DEVELOPMENT", "TEST", "STAGING", "PROD", "PRODUCTION", "CI":
			if subject == "" {
				subject = part
			}
		default:
			return part, true
		}
	}
	return subject, false
}

// subjectHosts are the hosts that settings name, by their subject. Each is a home of the secrets with that subject.
type subjectHosts map[string][]string

// hostsBySubject gathers the hosts of settings that belong together.
func (k *knowledge) hostsBySubject(all []assignment) subjectHosts {
	bySubject := subjectHosts{}
	for _, a := range all {
		subject, specific := subjectOf(a.name)
		forBrowsers := IsForBrowsers(a.name)
		if a.comment || subject == "" || forBrowsers && !specific || leadsBack(a.name) || len(bySubject[subject]) >= maxTied {
			continue
		}
		for _, host := range hostsIn(a.name, a.value) {
			// A browser's address at a shared service, such as a Sentry DSN, takes anyone's data.
			if !hosts.IsLoopback(host) && (!forBrowsers || k.classes.Of(host) == hosts.Own) {
				bySubject[subject] = append(bySubject[subject], host)
			}
		}
	}
	return bySubject
}

// of returns the hosts for the secret under that name.
func (s subjectHosts) of(name string) []string {
	if len(s) == 0 {
		return nil
	}
	subject, _ := subjectOf(name)
	return fewHosts(s[subject])
}

// leadsBack reports whether a setting is an address of the project's that a service is told, and not the service's.
func leadsBack(name string) bool {
	return hasWord(name, "redirect", "callback", "return", "success", "cancel", "origin", "origins")
}
