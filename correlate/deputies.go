package correlate

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"vigil/internal/userfs"
	"vigil/policy"
	"vigil/sensor"
)

// resolved stands for the name services. A process that is cut off from one goes on to DNS, where the name is
// ruled on; one that gives up instead has been stopped, and is told so.
var resolved = policy.Destination{Host: "deputy:name-service"}

// hand is one hold of a process that has a way to a deputy.
type hand struct {
	*process
	asking  sensor.Process
	stopped bool
}

// handing queues a process that the kernel holds.
func (c *Correlator) handing(k *call, p sensor.Process, stopped bool) {
	c.open(k)
	k.hands = append(k.hands, hand{c.processOf(k, p), p, stopped})
	c.touch(k)
}

// findStopped queues the processes whose stop may have gone unreported.
func (c *Correlator) findStopped() error {
	followed, err := c.Sensor.Processes()
	for _, p := range followed {
		if k := c.calls[p.Call]; p.Hands && k != nil && !k.frozen {
			if stat, _ := statOf(p.PID); stat.State == "T" {
				c.handing(k, p.Process, true)
			}
		}
	}
	return err
}

func (c *Correlator) ruleOnHands(k *call) {
	hands := k.hands
	k.hands = nil
	for _, h := range hands {
		if !c.mayGoOn(h.process) && !c.Observe {
			c.signal(h.asking, unix.SIGKILL)
		} else if h.stopped && !k.frozen {
			c.signal(h.asking, unix.SIGCONT)
		}
		c.Sensor.Release(h.asking)
	}
}

func (c *Correlator) signal(p sensor.Process, signal unix.Signal) {
	if err := c.Sensor.Signal(p, signal); !errors.Is(err, unix.ESRCH) {
		c.check(opSignal, err)
	}
}

// mayGoOn cuts a held process off from name services, and rules on each deputy that it could hand a secret to.
func (c *Correlator) mayGoOn(p *process) bool {
	paths := c.pathsTo(p)
	if len(paths) == 0 {
		return true
	}
	var deputies []string
	for fd := range sensor.Sockets(p.PID, 0) {
		peer, _ := unix.Getpeername(fd) // an unconnected socket leads nowhere
		server, ok := peer.(*unix.SockaddrUnix)
		if !ok {
			continue
		}
		if userfs.Matches(c.programs.NameServices, server.Name) && !c.Observe {
			p.severed = p.severed || strings.HasSuffix(server.Name, ".Resolve") // nscd is asked about users too
			c.check(opSever, unix.Shutdown(fd, unix.SHUT_RDWR))
		}
		for _, d := range c.programs.Deputies {
			if userfs.Matches(d.Sockets, server.Name) {
				deputies = append(deputies, d.Name)
			}
		}
	}
	for _, d := range c.programs.Deputies {
		if among(d.Programs, p.image.Exe) || among(d.Programs, p.image.Script) {
			deputies = append(deputies, d.Name)
		}
	}

	role := c.roleOf(p.image)
	paths = slices.DeleteFunc(paths, func(way policy.Path) bool { return !way.Carries || role.HandsOver(way.Source.ID) })
	if len(paths) == 0 {
		return true
	}
	for _, file := range writables(p.PID) {
		// A program may rewrite a start-up file with the secrets that it already has.
		if c.Ledger.Startup(file) && slices.ContainsFunc(paths, func(way policy.Path) bool { return way.Source.ID != file }) {
			deputies = append(deputies, "startup")
		}
	}
	for _, name := range deputies {
		if !c.decide(p, policy.LayerSocket, paths, policy.Destination{Host: "deputy:" + name}) {
			return false
		}
	}
	return true
}
