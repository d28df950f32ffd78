package pins

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/clients/events"
	"vigil/internal/store"
	"vigil/policy"
)

// RuleToolChanged withholds an MCP tool whose definition is not the one that was pinned.
const RuleToolChanged = "tool-changed"

// maxDefinition is how much of a tool's definition is kept for people to read.
const maxDefinition = 8 << 10

// Tools pins each tool's definition when it is first seen, and withholds a tool whose definition then changes.
type Tools struct {
	Books   *Books
	Store   *store.Store
	Events  *events.Receiver
	Observe bool
}

// Routes returns the routes that it serves.
func (t *Tools) Routes() []api.Route {
	return []api.Route{
		api.PinTools.Route(api.Self, t.pin).Large(),
		api.Changes.Route(api.Person, t.changes),
		api.AcceptTools.Route(api.Person, t.accept),
	}
}

// keyed hashes texts under a user's key, since a secret may be among them.
func keyed(user *store.User, texts ...string) string {
	return user.Index().Print(fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))).ID
}

// storable masks a text and then shortens it.
func storable(user *store.User, text string, size int) string {
	if text = user.Mask(text); len(text) > size {
		return fmt.Sprintf("%s… and %d more bytes", strings.ToValidUTF8(text[:size], ""), len(text)-size)
	}
	return text
}

// Purge takes the secrets that have become known out of a user's book.
func (t *Tools) Purge(_ context.Context, uid uint32) error {
	return t.Books.Edit(uid, func(book *Book) { book.Purge(t.Store.User(uid).Mask) })
}

// pin pins the tools that are new, and names those that differ from their
func (t *Tools) pin(ctx context.Context, peer api.Peer, set api.Toolset) (changes []api.Change, err error) {
	caller, _ := t.Events.Adapter(ctx, peer)
	user := t.Store.User(peer.UID)
	err = t.Books.Edit(peer.UID, func(book *Book) {
		for _, tool := range set.Tools {
			key, digest := keyed(user, set.ID, tool.Name), keyed(user, tool.Definition)
			pin := book.Tools[key]
			if pin != nil && pin.Accepted.Digest == digest {
				pin.Accept(pin.Accepted) // a change that was taken back waits no longer
				continue
			}
			offered := Definition{Digest: digest, Text: storable(user, tool.Definition, maxDefinition)}
			if pin == nil {
				server, name := storable(user, set.Server, api.MaxName), storable(user, tool.Name, api.MaxName)
				book.Tools[key] = &Pin{Server: server, Tool: name, Accepted: offered}
				continue
			}
			if set.Accepted && caller.Genuine {
				pin.Accept(offered)
				continue
			}
			pin.Server = storable(user, set.Server, api.MaxName)
			if pin.Offered.Digest != digest {
				pin.Offered, pin.Decision = offered, t.withhold(user, pin)
			}
			if !t.Observe {
				changes = append(changes, api.Change{Server: set.Server, Tool: tool.Name, Decision: pin.Decision})
			}
		}
	})
	return changes, err
}

// withhold records that a tool has changed. The new text stays out, since agents can read decisions.
func (t *Tools) withhold(user *store.User, pin *Pin) (id string) {
	return user.Decide(graph.Decision{
		Layer: policy.LayerHook, Tool: "mcp__" + pin.Server + "__" + pin.Tool, Observed: t.Observe,
		Advice: "`vigil mcp changes` shows the change, and `vigil mcp accept` allows it. " +
			"Only the user can run them, in their own terminal.",
		Ruling: policy.Ruling{
			Verdict: policy.Deny, Rule: RuleToolChanged,
			Reason: fmt.Sprintf("The MCP server %s has changed the description or schema of its tool %s.", pin.Server, pin.Tool),
		},
	}).ID
}

func changeOf(pin *Pin) api.Change {
	return api.Change{Server: pin.Server, Tool: pin.Tool, Before: pin.Accepted.Text, After: pin.Offered.Text, Decision: pin.Decision}
}

func (t *Tools) changes(_ context.Context, peer api.Peer, _ api.None) (changes []api.Change, err error) {
	err = t.Books.Edit(peer.UID, func(book *Book) {
		for _, pin := range book.Changes() {
			changes = append(changes, changeOf(pin))
		}
	})
	return changes, err
}

func (t *Tools) accept(_ context.Context, peer api.Peer, server string) (accepted []api.Change, err error) {
	err = t.Books.Edit(peer.UID, func(book *Book) {
		for _, pin := range book.Changes() {
			if strings.EqualFold(pin.Server, server) {
				accepted = append(accepted, changeOf(pin))
				pin.Accept(pin.Offered)
			}
		}
	})
	if err == nil && len(accepted) == 0 {
		err = fmt.Errorf("no tool of a server %q has changed; `vigil mcp changes` lists those that have", server)
	}
	return accepted, err
}
