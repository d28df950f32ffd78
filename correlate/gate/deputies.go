package gate

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"vigil/correlate/tree"
	"vigil/internal/support/procs"
	"vigil/policy"
	"vigil/sensor"
)

// nameService is the deputy that would look a name up outside the gate.
var nameService = policy.Deputy("name-service")

// deputyHold is one hold of a process that has a way to a deputy.
type deputyHold struct {
	process *tree.Process
	// asking is the process as it was when it asked, which says which of its holds this is.
	asking  sensor.Process
	stopped bool
}

// Held queues a process that the kernel holds because it could hand something to a deputy.
func (c *Call) Held(p sensor.Process, stopped bool) {
	c.call.Open()
	c.holds, c.call.Mark.Due = append(c.holds, deputyHold{c.call.ProcessOf(p), p, stopped}), true
}

// Severed notes that a process has been cut off from systemd-resolved.
func (c *Call) Severed(p *tree.Process) { c.severed[p.ID] = true }

// Exiting tells of a process that was cut off from a name service and gave up. One that goes on to DNS instead
// has its name ruled on there.
func (c *Call) Exiting(id uint64) {
	if p := c.call.Known(id); p != nil && c.severed[id] {
		c.decide(p, byLookup, c.pathsTo(p), nameService)
	}
	delete(c.severed, id)
}

// RuleOnDeputies releases or kills each held process. Those of a frozen call stay stopped.
// Call it only when all of the call's facts are counted.
func (c *Call) RuleOnDeputies(frozen bool) {
	holds := c.holds
	c.holds = nil
	for _, h := range holds {
		if !c.mayGoOn(h.process) && !c.gate.tree.Observe {
			c.gate.Signal(h.asking, unix.SIGKILL)
		} else if h.stopped && !frozen {
			c.gate.Signal(h.asking, unix.SIGCONT)
		}
		c.gate.Kernel.Release(h.asking)
	}
}

// Signal signals a process of a call, if it is still there.
func (g *Gate) Signal(p sensor.Process, signal unix.Signal) {
	if err := g.Kernel.Signal(p, signal); !errors.Is(err, unix.ESRCH) {
		g.Check(opSignal, err)
	}
}

// mayGoOn rules on each deputy that a held process could hand a secret to.
func (c *Call) mayGoOn(p *tree.Process) bool {
	paths := c.pathsTo(p)
	if len(paths) == 0 {
		return true
	}
	deputies := c.gate.tree.Programs.DeputiesOf(c.severNameServices(p), p.Image.Exe, p.Image.Script)
	role := c.call.RoleOf(p.Image)
	paths = slices.DeleteFunc(paths, func(way policy.Path) bool { return !way.Carries || role.HandsOver(way.Source.ID) })
	if len(paths) == 0 {
		return true
	}
	for _, file := range procs.Writables(p.PID) {
		// A program may rewrite a start-up file with the secrets that it already has. A sandbox only makes an empty one, to mount over.
		if c.gate.Startup(file) && !p.Image.BuildsSandbox() && slices.ContainsFunc(paths, func(way policy.Path) bool { return way.Source.ID != file }) {
			deputies = append(deputies, "startup")
		}
	}
	return !slices.ContainsFunc(deputies, func(name string) bool {
		return c.decide(p, bySocket, paths, policy.Deputy(name)).Verdict != policy.Allow
	})
}

// severNameServices cuts a process off from name services, and returns the paths of all its Unix sockets' servers.
func (c *Call) severNameServices(p *tree.Process) (servers []string) {
	t := c.gate.tree
	for fd := range sensor.Sockets(p.PID, 0) {
		peer, _ := unix.Getpeername(fd) // an unconnected socket leads nowhere
		server, ok := peer.(*unix.SockaddrUnix)
		if !ok {
			continue
		}
		if servers = append(servers, server.Name); t.Observe || !t.Programs.IsNameService(server.Name) {
			continue
		}
		if strings.HasSuffix(server.Name, ".Resolve") { // nscd is asked about users too
			c.Severed(p)
		}
		c.gate.Check(opSever, unix.Shutdown(fd, unix.SHUT_RDWR))
	}
	return servers
}
