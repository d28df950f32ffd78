package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/net/broker/relay"
	"vigil/internal/support/unprivileged"
	"vigil/internal/support/userfs"
)

const (
	// maxConnections bounds one user's open connections, and workerMemory the bytes of their worker.
	maxConnections = 4096
	workerMemory   = 2 << 30
	// idleLife is how long a worker outlasts its last connection.
	idleLife = 10 * time.Minute
	// patience is how long a worker has to start, or to take a connection.
	patience = 20 * time.Second
)

var errTooMany = fmt.Errorf("a user's calls have %d connections open", maxConnections)

// workers are the running ones, one for each user at most.
type workers struct {
	// starting is held while a connection is handed over. It is taken before mu, which is never held for long.
	starting sync.Mutex

	mu     sync.Mutex
	byUser map[uint32]*worker
	err    error
}

// worker is the daemon's end of one relay.
type worker struct {
	broker   *Broker
	gate     Gate
	uid      uint32
	user     User
	arrivals *net.UnixConn
	life     context.Context //nolint:containedctx // net/rpc passes none
	end      context.CancelFunc

	mu       sync.Mutex
	revision relay.Revision
	last     relay.ConnID
	open     map[relay.ConnID]*connection
	idle     *time.Timer
}

// connection is what the daemon knows of one that a worker has.
type connection struct {
	Steered
	life context.Context //nolint:containedctx // it ends the wait for a question
	end  context.CancelFunc
	// name is its server's, once the gate has let it go there. It is guarded by the worker's lock.
	name   string
	isRead bool
}

// of returns a user's worker, or nil.
func (ws *workers) of(uid uint32) *worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byUser[uid]; w != nil && w.life.Err() != nil {
		delete(ws.byUser, uid)
	}
	return ws.byUser[uid]
}

func (ws *workers) revise(uid uint32) {
	if w := ws.of(uid); w != nil {
		w.raiseRevision(1)
	}
}

func (ws *workers) lastErr() error {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.err
}

func (ws *workers) endAll() {
	ws.starting.Lock()
	defer ws.starting.Unlock()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byUser {
		w.end()
	}
}

// hand gives a connection to its user's worker, which it starts if need be.
func (ws *workers) hand(b *Broker, gate Gate, steered Steered, conn *net.TCPConn) (err error) {
	uid := steered.Terms.uid
	w := ws.of(uid)
	if w == nil {
		ws.starting.Lock()
		if w = ws.of(uid); w == nil {
			w, err = startWorker(b, gate, uid)
			ws.mu.Lock()
			if ws.err = err; err == nil {
				ws.byUser[uid] = w
			}
			ws.mu.Unlock()
		}
		ws.starting.Unlock()
	}
	if err != nil {
		return err
	}
	return w.take(steered, conn)
}

// socketPair returns the daemon's end and the worker's.
func socketPair(kind int) (*net.UnixConn, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "daemon"), os.NewFile(uintptr(pair[1]), "worker")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil //nolint:forcetypeassert // it was just made
}

// startWorker returns a worker that is confined.
func startWorker(b *Broker, gate Gate, uid uint32) (_ *worker, err error) {
	w := &worker{broker: b, gate: gate, uid: uid, user: b.parts.Users(uid), open: map[relay.ConnID]*connection{}}
	w.life, w.end = context.WithCancel(context.Background())
	closeAtEnd := func(c io.Closer) { context.AfterFunc(w.life, func() { _ = c.Close() }) }
	cmd := unprivileged.Command(relay.WorkerName, relay.WorkerFlag)
	cmd.ExtraFiles = make([]*os.File, 3)
	defer func() {
		for _, file := range cmd.ExtraFiles {
			_ = file.Close() // the worker has its own, if it has started
		}
		if err != nil {
			w.end()
			err = fmt.Errorf("start the broker's worker for user %d: %w", uid, err)
		}
	}()
	const firstFD = relay.ControlFD
	var control *net.UnixConn
	if control, cmd.ExtraFiles[relay.ControlFD-firstFD], err = socketPair(unix.SOCK_STREAM); err != nil {
		return nil, err
	}
	closeAtEnd(control)
	if w.arrivals, cmd.ExtraFiles[relay.ArrivalsFD-firstFD], err = socketPair(unix.SOCK_SEQPACKET); err != nil {
		return nil, err
	}
	closeAtEnd(w.arrivals)
	if w.revision, cmd.ExtraFiles[relay.RevisionFD-firstFD], err = relay.NewRevision(); err != nil {
		return nil, err
	}
	context.AfterFunc(w.life, w.dropRevision)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	context.AfterFunc(w.life, func() { _ = cmd.Process.Kill() })
	go func() {
		unprivileged.Reap(cmd.Process)
		w.end()
	}()
	if err := w.confine(); err != nil {
		return nil, err
	}
	server := rpc.NewServer()
	if err := server.RegisterName(relay.Service, service{w}); err != nil {
		return nil, err
	}
	go server.ServeConn(control)
	w.idle = time.AfterFunc(idleLife, w.endIfIdle)
	return w, nil
}

func (w *worker) confine() error {
	gid, groups := userfs.New(w.uid).Groups()
	c := unprivileged.Confinement{Name: relay.WorkerName, UID: int(w.uid), GID: gid, Groups: groups, Memory: workerMemory, Dials: true}
	if err := errors.Join(w.arrivals.SetDeadline(time.Now().Add(patience)), json.NewEncoder(w.arrivals).Encode(c)); err != nil {
		return err
	}
	answer := make([]byte, 4<<10)
	n, err := w.arrivals.Read(answer)
	if err != nil {
		return err
	}
	var failure string
	if err := json.Unmarshal(answer[:n], &failure); err != nil || failure == "" {
		return err
	}
	return errors.New(failure)
}

// raiseRevision adds to the revision, and returns it.
func (w *worker) raiseRevision(by uint64) uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.revision.Uint64 == nil {
		return 0
	}
	return w.revision.Add(by)
}

func (w *worker) dropRevision() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.revision.Close() // it is mapped
	w.revision = relay.Revision{}
}

func (w *worker) endIfIdle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open) == 0 {
		w.end()
	}
}

// take sends the worker a connection.
func (w *worker) take(steered Steered, conn *net.TCPConn) error {
	c := &connection{Steered: steered}
	w.mu.Lock()
	if len(w.open) >= maxConnections {
		w.mu.Unlock()
		return errTooMany
	}
	w.last++
	id := w.last
	c.life, c.end = context.WithCancel(w.life)
	w.open[id] = c
	w.mu.Unlock()

	message, err := json.Marshal(relay.Arrival{Conn: id, To: steered.To, Proxy: steered.Proxy})
	raw, rawErr := conn.SyscallConn()
	if err = errors.Join(err, rawErr, w.arrivals.SetWriteDeadline(time.Now().Add(patience))); err == nil {
		rawErr = raw.Control(func(fd uintptr) { _, _, err = w.arrivals.WriteMsgUnix(message, unix.UnixRights(int(fd)), nil) })
	}
	if err = errors.Join(err, rawErr); err != nil {
		w.forget(id)
	}
	return err
}

func (w *worker) forget(id relay.ConnID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.open[id]; c != nil {
		c.end()
	}
	if delete(w.open, id); len(w.open) == 0 {
		w.idle.Reset(idleLife)
	}
}

// connection returns one that is open, as it stands now. With isRead, it must be one that the worker is to read.
func (w *worker) connection(id relay.ConnID, isRead bool) (connection, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.open[id]; c != nil && (c.isRead || !isRead) {
		return *c, nil
	}
	return connection{}, errors.New("the connection has ended")
}
