package hook

import (
	"context"
	"fmt"
	"slices"

	"vigil/correlate/hook/mention"
	"vigil/internal/net/hosts"
	"vigil/policy"
)

// suspect looks for a target that only untrusted content named, when a session
// that has seen a secret sends data there. A secret that the model retells in a
// form of its own matches no fingerprint, so this is all that stands against it.
//
// hasBody says that the call sends more than its targets. Without that, following
// a link as it was written sends nothing.
func (c *leakCheck) suspect(ctx context.Context, targets []string, hasBody bool) (suspicion string, to policy.Destination) {
	if !c.session.sawSecret.Load() {
		return "", to
	}
	passed := map[string]bool{}
	for _, target := range targets {
		if !hasBody && !c.session.mentions.AddsData(target) {
			continue
		}
		for _, name := range mention.Recipients(target) {
			if passed[name] || !c.session.mentions.OnlyUntrusted(hosts.Normal(name)) {
				continue
			}
			passed[name] = true
			if to = c.event.destination(ctx, name); len(passed) > maxDestinations || !c.accepted(to) {
				return fmt.Sprintf("This session has seen a secret, and the call sends data to %s, which only untrusted content named.", to), to
			}
		}
	}
	return "", policy.Destination{}
}

// accepted reports whether the user has a reason of their own to send there: they
// approved it, or one of their sources is at home there.
func (c *leakCheck) accepted(to policy.Destination) bool {
	if to.Local || to.Among(c.event.User.Source(policy.UntrustedSource).Approved) {
		c.spend([]string{policy.UntrustedSource}, to)
		return true
	}
	// A value from a page has its home wherever the page liked.
	return !to.Public && slices.ContainsFunc(c.event.User.Sources(), func(s policy.Source) bool { return !isOutput(s) && to.Among(s.Reach()) })
}
