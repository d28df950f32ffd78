package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/clients/mcp/pins"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// RuleToolChanged withholds an MCP tool whose definition is not the one that was pinned.
const RuleToolChanged = "tool-changed"

// maxDefinition is how much of a tool's definition is kept for people to read.
const maxDefinition = 8 << 10

// mcpDesk serves `vigil mcp` and its proxy.
type mcpDesk struct {
	*daemon
	pins *pins.Store
}

func (d *daemon) mcpRoutes() []api.Route {
	m := mcpDesk{d, &pins.Store{Dir: filepath.Join(d.StateDir, "mcp")}}
	d.stores = append(d.stores, m)
	return []api.Route{
		api.Check.Route(api.Self, m.check).Large(),
		api.PinTools.Route(api.Self, m.pinTools).Large(),
		api.Credentials.Route(api.Self, m.credentials),
		api.Changes.Route(api.Person, m.changes),
		api.AcceptTools.Route(api.Person, m.acceptTools),
		api.Trust.Route(api.Person, m.trust),
	}
}

func (m mcpDesk) check(ctx context.Context, peer api.Peer, e api.Event) (api.Forecast, error) {
	e.Moment = api.BeforeTool
	event, unreadable, err := eventOf(e)
	if err = cmp.Or(err, unreadable); err != nil {
		return api.Forecast{}, err
	}
	caller, _ := m.adapter(ctx, peer)
	ruling := m.hooks.Check(ctx, caller, event)
	return api.Forecast{Verdict: cmp.Or(ruling.Verdict, policy.Allow), Rule: ruling.Rule, Reason: ruling.Reason}, nil
}

// keyed hashes texts under a user's key, since a secret may be among them.
func (m mcpDesk) keyed(uid uint32, texts ...string) string {
	return m.memory.User(uid).Index().Print(fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))).ID
}

// storable masks a text and then shortens it.
func (m mcpDesk) storable(uid uint32, text string, size int) string {
	if text = m.memory.User(uid).Mask(text); len(text) > size {
		return fmt.Sprintf("%s… and %d more bytes", strings.ToValidUTF8(text[:size], ""), len(text)-size)
	}
	return text
}

// Purge makes the pins a memory.Store.
func (m mcpDesk) Purge(_ context.Context, uid uint32) error {
	return m.pins.Edit(uid, func(book *pins.Book) { book.Purge(m.memory.User(uid).Mask) })
}

// pinTools pins the tools that are new, and names those that differ from their pins.
func (m mcpDesk) pinTools(ctx context.Context, peer api.Peer, set api.Toolset) (changes []api.Change, err error) {
	caller, _ := m.adapter(ctx, peer)
	uid := peer.UID
	err = m.pins.Edit(uid, func(book *pins.Book) {
		for _, tool := range set.Tools {
			key, digest := m.keyed(uid, set.ID, tool.Name), m.keyed(uid, tool.Definition)
			pin := book.Tools[key]
			if pin != nil && pin.Accepted.Digest == digest {
				pin.Accept(pin.Accepted) // a change that was taken back waits no longer
				continue
			}
			offered := pins.Definition{Digest: digest, Text: m.storable(uid, tool.Definition, maxDefinition)}
			if pin == nil {
				book.Tools[key] = &pins.Pin{Server: m.storable(uid, set.Server, maxName), Tool: m.storable(uid, tool.Name, maxName), Accepted: offered}
				continue
			}
			if set.Accepted && caller.Genuine {
				pin.Accept(offered)
				continue
			}
			if pin.Server = m.storable(uid, set.Server, maxName); pin.Offered.Digest != digest {
				pin.Offered, pin.Decision = offered, m.withhold(uid, pin)
			}
			if !m.Observe {
				changes = append(changes, api.Change{Server: set.Server, Tool: tool.Name, Decision: pin.Decision})
			}
		}
	})
	return changes, err
}

// withhold records that a tool has changed. The new text stays out, since agents can read decisions.
func (m mcpDesk) withhold(uid uint32, pin *pins.Pin) (id string) {
	return m.memory.User(uid).Decide(graph.Decision{
		Layer: policy.LayerHook, Tool: "mcp__" + pin.Server + "__" + pin.Tool, Observed: m.Observe,
		Advice: "`vigil mcp changes` shows the change, and `vigil mcp accept` allows it. Only the user can run them, in their own terminal.",
		Ruling: policy.Ruling{
			Verdict: policy.Deny, Rule: RuleToolChanged,
			Reason: fmt.Sprintf("The MCP server %s has changed the description or schema of its tool %s.", pin.Server, pin.Tool),
		},
	}).ID
}

func changeOf(pin *pins.Pin) api.Change {
	return api.Change{Server: pin.Server, Tool: pin.Tool, Before: pin.Accepted.Text, After: pin.Offered.Text, Decision: pin.Decision}
}

func (m mcpDesk) changes(_ context.Context, peer api.Peer, _ api.None) (changes []api.Change, err error) {
	err = m.pins.Edit(peer.UID, func(book *pins.Book) {
		for _, pin := range book.Changes() {
			changes = append(changes, changeOf(pin))
		}
	})
	return changes, err
}

func (m mcpDesk) acceptTools(_ context.Context, peer api.Peer, server string) (accepted []api.Change, err error) {
	err = m.pins.Edit(peer.UID, func(book *pins.Book) {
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

// declare makes a file of credentials a source, whatever its name, and reads it with its user's rights.
func (m mcpDesk) declare(ctx context.Context, uid uint32, file string) ([]byte, error) {
	if !filepath.IsAbs(file) {
		return nil, fmt.Errorf("%q is not an absolute path", file)
	}
	data, err := userfs.New(uid).ReadFile(file, api.MaxCredentials)
	if err != nil {
		return nil, err
	}
	return data, m.ledger.Declare(ctx, uid, file)
}

// launchKey names a launch in its user's book. A URL has no folder.
func (m mcpDesk) launchKey(uid uint32, launch api.Launch) string {
	if launch.Folder == "" {
		return m.keyed(uid, launch.ID, launch.File)
	}
	return m.keyed(uid, launch.ID, launch.File, launch.Folder)
}

// resolved hashes where a program's links lead. An agent can point a link at another program without writing a file.
func (m mcpDesk) resolved(uid uint32, program string) string {
	if program == "" {
		return ""
	}
	target, _, _ := userfs.New(uid).Stat(program) // one that is gone leads nowhere, and cannot be started
	return m.keyed(uid, target)
}

func (m mcpDesk) trust(ctx context.Context, peer api.Peer, launch api.Launch) (api.None, error) {
	data, err := m.declare(ctx, peer.UID, launch.File)
	if err != nil {
		return api.None{}, err
	}
	if kept := strings.Join(launch.Env, "\n") + "\n" + launch.Program; m.memory.User(peer.UID).Mask(kept) != kept {
		return api.None{}, errors.New("the program's path, or PATH, HOME or another variable that is kept with the server, holds a secret")
	}
	trusted := pins.Launch{
		Content: m.keyed(peer.UID, string(data)), Env: launch.Env, Program: launch.Program, Resolved: m.resolved(peer.UID, launch.Program),
	}
	return api.None{}, m.pins.Edit(peer.UID, func(book *pins.Book) { book.Launches[m.launchKey(peer.UID, launch)] = trusted })
}

// credentials reads a file for a proxy, whose call thus stays unexposed until it runs code that an agent wrote.
// That is only for a genuine proxy, with the server, the folder, the program and the very content that a person trusted.
func (m mcpDesk) credentials(ctx context.Context, peer api.Peer, launch api.Launch) (*api.Credentialed, error) {
	data, err := m.declare(ctx, peer.UID, launch.File)
	if err != nil {
		return nil, err
	}
	var trusted pins.Launch
	if err := m.pins.Edit(peer.UID, func(book *pins.Book) { trusted = book.Launches[m.launchKey(peer.UID, launch)] }); err != nil {
		return nil, err
	}
	caller, _ := m.adapter(ctx, peer)
	unchanged := trusted.Content == m.keyed(peer.UID, string(data)) && trusted.Resolved == m.resolved(peer.UID, trusted.Program)
	if !caller.Genuine || !unchanged {
		return nil, nil
	}
	emptyDir := filepath.Join(m.RunDir, "empty")
	if err := errors.Join(os.MkdirAll(emptyDir, 0o755), os.Chmod(emptyDir, 0o755)); err != nil { // whatever the umask
		return nil, err
	}
	// An agent could empty the file between the two reads, to leave nothing to be exposed to.
	paths := m.ledger.Inspect(ctx, peer.UID, launch.File)
	if len(paths) == 0 {
		return nil, nil
	}
	if err := m.guard.Entrust(peer.PID, paths); err != nil {
		return nil, err
	}
	return &api.Credentialed{File: data, Env: trusted.Env, Program: trusted.Program, EmptyDir: emptyDir}, nil
}
