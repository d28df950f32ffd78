package hook

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"vigil/correlate/hook/mention"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/net/hosts"
	"vigil/policy"
)

// Target is a host that a call reaches, or somebody to whom it sends. A mail address is both. It is masked.
type Target struct{ Host, Recipient string }

func (t Target) String() string { return cmp.Or(t.Recipient, t.Host) }

// Targets lists the other machines that the call plainly reaches. With recipients, it also lists to whom a tool sends.
func (p *Proposal) Targets(ctx context.Context, recipients bool) (targets []Target) {
	seen := map[Target]bool{}
	add := func(target Target) {
		if seen[target] || len(seen) > maxDestinations {
			return
		}
		seen[target] = true
		if len(seen) > maxDestinations {
			target = Target{Host: "so many destinations", Recipient: "so many destinations"}
		} else if target.Host != "" {
			target.Host = hosts.Normal(p.Mask(target.Host))
			if target.Recipient == "" && p.route().StaysHere(ctx, target.Host) {
				return
			}
		}
		target.Recipient = strings.ToLower(p.Mask(target.Recipient))
		targets = append(targets, target)
	}
	for _, s := range p.Analysis.Sends {
		if s.Deputy != "" {
			add(Target{Host: policy.Deputy(s.Deputy).Host})
		}
		for _, host := range plainHosts(s.Targets) {
			add(Target{Host: host})
		}
	}
	if p.Entry.Kind != toolcall.Fetch && p.Entry.Kind != toolcall.Send {
		return targets
	}
	for _, leaf := range p.Input.Leaves {
		picks := leaf.Kind != toolcall.Key && leaf.Text != "" && p.Picks(leaf)
		if isURL := picks && (p.Entry.Kind == toolcall.Fetch || strings.Contains(leaf.Text, "://")); isURL {
			add(Target{Host: cmp.Or(hosts.Of(leaf.Text), "an address that cannot be read")})
		} else if recipients && (picks || leaf.IsOneWord()) {
			for _, target := range recipientsIn(leaf.Text, picks) {
				add(target)
			}
		}
	}
	return targets
}

// recipientsIn gives the mail addresses in a text. One that picks the destination and holds none is itself the recipient.
func recipientsIn(text string, picks bool) (targets []Target) {
	addresses := slices.DeleteFunc(mention.Recipients(text), func(name string) bool { return !strings.Contains(name, "@") })
	for _, address := range addresses {
		targets = append(targets, Target{Host: hosts.Of(address), Recipient: address})
	}
	if picks && len(addresses) == 0 {
		target := Target{Recipient: text[:min(len(text), toolcall.MaxWord)]}
		if mention.LooksLikeHost(text) {
			target.Host = hosts.Of(text)
		}
		targets = append(targets, target)
	}
	return targets
}
