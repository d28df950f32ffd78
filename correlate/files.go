package correlate

import (
	"path"
	"regexp"
	"slices"
	"strconv"

	"vigil/graph"
	"vigil/internal/ledger"
	"vigil/policy"
	"vigil/sensor"
)

// maxUnseen bounds the mapped files that are remembered for a call. The kernel guards the rest while it knows the call.
const maxUnseen = 4096

// write is a file that a process has written, or may write unseen.
type write struct {
	by   *process
	file sensor.File
	// reported is set if the kernel waits for the write to be judged.
	reported bool
}

var procFile = regexp.MustCompile(`/(\d+)(?:/task/\d+)?/(environ|mem)$`)

// handleFile passes on what an agent or a call did to a file that the ledger cares about.
func (c *Correlator) handleFile(e sensor.Event) {
	switch what := e.What.(type) {
	case sensor.Author:
		c.authored(e, what.File)
	case sensor.Rewrite:
		if k := c.calls[e.Call]; k != nil && !k.exposed() {
			c.Ledger.Rewritten(refOf(e.Process, what.File))
		}
	case sensor.Move:
		c.Ledger.Moved(c.life, ledger.Ref{UID: e.UID, PID: e.PID, Path: what.To}, what.From)
		if what.Doubt {
			c.check(opSettleFile, c.Sensor.Undoubt())
		}
	}
}

func (c *Correlator) accessed(p *process, access sensor.Access) {
	k := p.call
	if access.Unseen && len(k.unseen) < maxUnseen {
		k.unseen = append(k.unseen, write{by: p, file: access.File})
	}
	if p.image.record != nil {
		c.recordAccess(p, access.Path, access.Write)
	}
}

func (c *Correlator) recordAccess(p *process, file string, write bool) {
	if file != "" {
		p.call.user.Record(graph.Access{Process: c.recordImage(p.call, p.image), Path: c.masked(p.call, file), Write: write})
	}
}

// read judges a file that the kernel suspected.
func (c *Correlator) read(p *process, read sensor.Read) {
	k := p.call
	if read.Proc {
		c.readProcess(p, read)
		return
	}
	// A writer whose own event is still to come, or was lost.
	for _, id := range read.Writers {
		if writer := c.calls[id]; writer == nil || !writer.written[read.ID] {
			c.inherit(p, id)
		}
	}
	if read.AnyWriter {
		c.linked(p, sensor.Link{})
	}
	if read.Orphan && len(read.Writers) == 0 || read.Doubted && c.Sensor.Overflowed() {
		c.exposeUnknown(k, p, "unmarked", "a file that was written while VIGIL was overloaded")
	}
	if !read.Named && !c.Sensor.Watched(read.ID) {
		return
	}
	paths := c.Ledger.Read(c.life, refOf(p.Process, read.File))
	if len(paths) == 0 {
		return
	}
	if c.roleOf(p.image).Keeps(read.Path) {
		p.image.keep(paths)
		return
	}
	if among(c.programs.Shells, p.image.Exe) && c.exports(k.agent, paths) {
		p.image.sourced = true // a shell loading its start-up file
		return
	}
	c.recordAccess(p, read.Path, false)
	c.expose(k, p, paths)
}

// readProcess judges a read of a process's environment or memory.
func (c *Correlator) readProcess(p *process, read sensor.Read) {
	parts := procFile.FindStringSubmatch(read.Path)
	if parts == nil {
		c.exposeUnknown(p.call, p, "memory", "the memory of a process")
		return
	}
	pid, _ := strconv.Atoi(parts[1]) // it is digits
	switch {
	case path.Base(read.Path) == "mem":
		if pid != p.PID {
			c.peeked(p, pid)
		}
	case pid == p.PID: // it may be gone by now, and its environment is known
		c.exposeVariables(p, c.variablesOf(p))
	default:
		c.expose(p.call, p, c.Ledger.Read(c.life, refOf(p.Process, read.File)))
	}
}

// wrote marks a file that an exposed call has written. Any other write waits for the call's judgement,
// which may find that an event was lost.
func (c *Correlator) wrote(p *process, file sensor.File) {
	k := p.call
	c.open(k)
	k.writes = append(k.writes, write{by: p, file: file, reported: true})
	if k.exposed() {
		c.settleWrites(k)
	} else {
		k.innocent = len(k.writes)
		c.touch(k)
	}
}

func (c *Correlator) settleWrites(k *call) {
	for i, w := range k.writes {
		// What was written before the call's exposure is not derived, however late this is.
		if k.exposed() && (i >= k.innocent || k.blurred) {
			c.derive(w)
		}
		if w.reported {
			c.check(opSettleFile, c.Sensor.WriteJudged(w.file.ID))
		}
	}
	k.writes, k.innocent = nil, 0
}

func (c *Correlator) derive(w write) {
	k, role := w.by.call, c.roleOf(w.by.image)
	writer := ledger.Writer{Call: k.record.ID, Exempt: role.Keeper || role.Compiler}
	var by []policy.Node
	if !w.by.image.wrapper {
		by = append(by, c.nodeOf(k, w.by.image))
	}
	for _, e := range k.exposures.sorted() {
		writer.Paths = append(writer.Paths, e.through(k, slices.Clip(by)))
	}
	c.Ledger.Wrote(c.life, refOf(w.by.Process, w.file), writer)
	if k.written == nil || len(k.written) >= maxWritten {
		k.written = map[sensor.FileID]bool{}
	}
	k.written[w.file.ID], k.derived = true, true
}

// maxWritten bounds the files that a call remembers having written. Forgetting one only makes its readers stricter.
const maxWritten = 1 << 17
