package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// suspect looks for a target that only untrusted content named, when a session
// that has seen a secret sends data there. A secret that the model retells in a
// form of its own matches no fingerprint, so this is all that stands against it.
//
// hasBody says that the call sends more than its targets. Without that, following
// a link as it was written sends nothing.
func (t *turn) suspect(ctx context.Context, targets []string, hasBody bool) (suspicion string, to policy.Destination) {
	if !t.session.sawSecret.Load() {
		return "", to
	}
	passed := map[string]bool{}
	for _, target := range targets {
		if !hasBody && !t.addsData(target) {
			continue
		}
		for _, name := range recipients(target) {
			if passed[name] || !t.session.names.onlyStrangers(hosts.Normal(name)) {
				continue
			}
			passed[name] = true
			if to = t.destination(ctx, name); len(passed) > maxDestinations || !t.accepted(to) {
				return fmt.Sprintf("This session has seen a secret, and the call sends data to %s, which only untrusted content named.", to), to
			}
		}
	}
	return "", policy.Destination{}
}

// addsData reports whether a URL carries data that no page had put in it.
func (t *turn) addsData(url string) bool {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	link := dataLink(url)
	return strings.Contains(url, shell.Unknown) || strings.ContainsAny(strings.TrimSpace(url), " \"'<>") ||
		(link != "" && !t.session.names.fromStranger(link))
}

// recipients gives the mail addresses in a target, or else its host.
func recipients(target string) []string {
	var found []string
	if !strings.Contains(target, "://") {
		for name := range mentions(target) {
			if strings.Contains(name, "@") {
				found = append(found, name)
			}
		}
	}
	if host := hosts.Of(target); found == nil && host != "" {
		return []string{host}
	}
	return found
}

// accepted reports whether the user has a reason of their own to send there: they
// approved it, or one of their sources is at home there.
func (t *turn) accepted(to policy.Destination) bool {
	if to.Local || to.Among(t.user.Source(policy.UntrustedSource).Approved) {
		t.spend([]string{policy.UntrustedSource}, to)
		return true
	}
	// A value from a page has its home wherever the page liked.
	return !to.Public && slices.ContainsFunc(t.user.Sources(), func(s policy.Source) bool { return !isOutput(s) && to.Among(s.Homes()) })
}
