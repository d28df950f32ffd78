// Package door is the daemon's end of the mod's link. It admits the link, and knows which agents have one.
package door

import (
	"context"
	"errors"
	"sync"

	"vigil/correlate"
	"vigil/internal/api"
	"vigil/internal/support/procs"
	"vigil/sensor"
)

// maxLinks bounds the links of one agent. It has one, and another for a moment when the mod is loaded again.
const maxLinks = 4

// Presence knows which agents' mods are linked to the daemon. The zero value is ready, and it is safe for concurrent use.
type Presence struct {
	mu    sync.Mutex
	links map[uint64]int
}

// Has reports whether an agent's mod is linked.
func (p *Presence) Has(agent uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links[agent] > 0
}

// count changes the number of an agent's links, unless that makes too many.
func (p *Presence) count(agent uint64, change int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch links := p.links[agent] + change; {
	case links > maxLinks:
		return false
	case links == 0:
		delete(p.links, agent)
	case p.links == nil:
		p.links = map[uint64]int{agent: links}
	default:
		p.links[agent] = links
	}
	return true
}

// Door decides whose link to accept.
type Door struct {
	Presence   *Presence
	Correlator *correlate.Correlator
	Kernel     *sensor.Sensor
}

// Admit is an [api.AdmitMod]. It takes only the installed vigil-hook, as an agent itself started it.
func (d *Door) Admit(ctx context.Context, peer api.Peer) (leave func(), err error) {
	caller, inScope := d.Correlator.Caller(ctx, peer.PID, peer.UID)
	client, _, _ := d.Kernel.Find(procs.Parent(peer.PID)) // one that has gone is in no call
	switch {
	case !inScope, caller.Agent == 0, client.Call != 0:
		return nil, api.ErrNoAgent
	case !caller.Genuine || !peer.Alive():
		return nil, errors.New("the daemon cannot tell that the client itself started its own vigil-hook; see `vigil status`")
	case !d.Presence.count(caller.Agent, 1):
		return nil, errors.New("this client has too many links to the daemon")
	}
	return func() { d.Presence.count(caller.Agent, -1) }, nil
}
