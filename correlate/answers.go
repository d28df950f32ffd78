package correlate

import (
	"cmp"
	"time"
)

// Doubts says whether a call could have given an answer in a person's place. Each method says how, or returns "".
type Doubts struct{ Correlator *Correlator }

// AtTerminal is for an answer by a process, typed from a time on. uid is whose calls would gain by it.
// It leaves the display out, so that a person whose agent runs a windowed program has one way left to say yes.
func (d Doubts) AtTerminal(uid uint32, pid int, since time.Time) string {
	d.Correlator.locked(func() {}) // so that every contact before the answer has been read
	return d.Correlator.keyboard.DoubtTerminal(uid, pid, since)
}

// InClient is for an answer in an agent's own client.
func (d Doubts) InClient(uid uint32, agent uint64, since time.Time) string {
	c, pid := d.Correlator, 0
	c.locked(func() {
		if a := c.tree.Agent(agent); a != nil {
			pid = a.PID
		}
	})
	if pid == 0 {
		return "its client has ended"
	}
	return cmp.Or(c.keyboard.DoubtTerminal(uid, pid, since), c.keyboard.DoubtDisplay(uid, since), c.keyboard.DoubtKonsole(uid, pid, since))
}

// InBrowser is for a click on the page.
func (d Doubts) InBrowser(uid uint32, since time.Time) string {
	d.Correlator.locked(func() {}) // as in AtTerminal
	return d.Correlator.keyboard.DoubtDisplay(uid, since)
}

// OnBus is for an answer over the session bus that a process serves.
func (d Doubts) OnBus(uid uint32, server int, since time.Time) string {
	d.Correlator.locked(func() {}) // as in AtTerminal
	return cmp.Or(d.Correlator.keyboard.DoubtBus(uid, server, since), d.Correlator.keyboard.DoubtDisplay(uid, since))
}
