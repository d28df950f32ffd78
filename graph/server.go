package graph

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	// queryLimit is the longest that any query may take.
	queryLimit = 60 * time.Second
	// hangLimit is how long the server may ignore a ping before it is restarted.
	hangLimit = 5 * time.Second
	// The pause before a restart doubles between these, while restarts keep failing.
	shortestPause, longestPause = 50 * time.Millisecond, 5 * time.Second
)

// settings is the server's command line. File descriptor 3 is its library folder.
func settings(durable bool) []string {
	args := []string{
		"--port", "0", "--unixsocket", socketName, "--unixsocketperm", "600",
		"--save", "", "--rdbcompression", "no", "--loglevel", "warning", "--crash-log-enabled", "no", "--set-proc-title", "no",
		"--slowlog-log-slower-than", "-1", "--hz", "1", "--dynamic-hz", "no",
	}
	if durable {
		args = append(args, "--appendonly", "yes", "--appendfsync", "always", "--appenddirname", JournalDir,
			"--appendfilename", "graph", "--aof-load-truncated", "yes",
			// A snapshot loads far faster than the commands that it replaces.
			"--auto-aof-rewrite-percentage", "25", "--auto-aof-rewrite-min-size", "8mb")
	}
	return append(args, "--loadmodule", "/proc/self/fd/3/"+moduleName,
		"DELTA_MAX_PENDING_CHANGES", "1000", // keeps a lookup after a write fast on a large graph
		"EFFECTS_THRESHOLD", "0", // journals effects, which replay without running the queries again
		"CACHE_SIZE", "200", // room for the plan of every query
		"TIMEOUT_MAX", fmt.Sprint(queryLimit.Milliseconds()), // without it, writes never time out
		"THREAD_COUNT", "2", "OMP_THREAD_COUNT", "1", "CMD_INFO", "no")
}

// supervise has serve use one server after another until ctx ends.
func (s *server) supervise(ctx context.Context, serve func(context.Context, func()) error) {
	defer close(s.ended)
	// The parent-death signal comes when the forking thread ends, so it must not.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var first sync.Once
	start := func(err error) {
		first.Do(func() {
			s.failure = err
			close(s.started)
		})
	}
	var told string
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began, loaded := time.Now(), false
		err := serve(ctx, func() {
			loaded, told = true, ""
			start(nil)
		})
		s.setDown(err)
		if !loaded && s.salvage(err) {
			continue
		}
		if s.remote != nil {
			start(fmt.Errorf("connecting to FalkorDB at %s: %w", s.remote.host, err))
		} else {
			start(fmt.Errorf("starting FalkorDB in %s: %w", s.dir.path, err))
		}
		if ctx.Err() != nil {
			return
		}
		if kind := numbers().ReplaceAllString(err.Error(), ""); kind != told {
			told = kind
			s.log.Warn("FalkorDB is down; trying again", "cause", err)
		}
		// One that gave up by itself, as on a full disk, is likely to do so again.
		ended, _ := errors.AsType[*endedError](err)
		switch lived := time.Since(began); {
		case loaded && (ended == nil || !ended.state.Exited() || lived > longestPause):
			pause = shortestPause
		case ended != nil && ended.signal() == syscall.SIGKILL: // while loading, perhaps for want of memory
			pause = min(max(lived, shortestPause), longestPause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// numbers matches what differs between two reports of the same failure.
var numbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })

// endedError says how a private server ended.
type endedError struct {
	state  *os.ProcessState
	output *tail
}

func (e *endedError) Error() string {
	return fmt.Sprintf("the server ended (%s): %s", e.state, e.output)
}

func (e *endedError) signal() syscall.Signal {
	status, _ := e.state.Sys().(syscall.WaitStatus)
	return status.Signal()
}

// blamesData reports whether a server that ended while loading did so over its
// files. The module aborts or faults on a damaged snapshot without a word.
func (e *endedError) blamesData() bool {
	return slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS}, e.signal()) ||
		slices.ContainsFunc([]string{
			"Bad file format", "Unexpected end of file", "Short read", "Error reading the RDB", "RDB reading", "Wrong signature",
			"Wrong RDB checksum", "AOF MANIFEST", "doesn't exist", "Unknown command",
		}, func(sign string) bool { return bytes.Contains(e.output.text, []byte(sign)) })
}

// salvage sets aside, once, expendable data that a server could not load.
func (s *server) salvage(cause error) bool {
	ended, _ := errors.AsType[*endedError](cause)
	if ended == nil || !s.dir.expendable || !ended.blamesData() || s.status().SetAside != "" {
		return false
	}
	aside, err := s.dir.setAside()
	if err != nil {
		return false
	}
	s.log.Error("FalkorDB cannot load its data, and starts without its history", "cause", cause, "moved to", aside)
	s.update(func() { s.setAside = aside })
	return true
}

// serve runs one server for its whole life, and returns why that ended. It calls
// loaded once the data can be read.
func (s *server) serve(ctx context.Context, loaded func()) error {
	repaired, err := s.dir.repair()
	if err != nil {
		return fmt.Errorf("repairing the journal: %w", err)
	}
	if len(repaired) > 0 {
		s.log.Warn("cut a tail of zeros off FalkorDB's journal", "files", repaired)
	}
	var output tail
	cmd := &exec.Cmd{
		Path: "/proc/self/fd/3/" + serverName, Args: append([]string{serverName}, settings(s.durable())...),
		Dir: through(s.dir.data), Env: []string{"LC_ALL=C"}, ExtraFiles: []*os.File{s.dir.lib},
		Stdout: &output, Stderr: &output, WaitDelay: time.Second,
		// In a group of its own it does not hear Ctrl-C, and is there for the last flush.
		SysProcAttr: &syscall.SysProcAttr{Credential: s.dir.owner, Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("running %s from %s: %w", serverName, s.dir.lib.Name(), err)
	}
	life, end := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState says the same
		end(&endedError{cmd.ProcessState, &output})
	}()
	err = s.connectLocal(life, cmd.Process.Pid, loaded)
	if errors.Is(err, ErrDown) { // it may be dying, and about to say why
		select {
		case <-life.Done():
		case <-time.After(time.Second):
		}
	}
	end(err)
	// Each write was synced before it was answered, so there is nothing to shut down.
	select {
	case <-exited:
	default:
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if it has just ended
		<-exited
	}
	return context.Cause(life)
}

// connectLocal brings a new server into service, and returns when it is of no more use.
func (s *server) connectLocal(life context.Context, pid int, loaded func()) error {
	socket := through(s.dir.data) + "/" + socketName
	client := redis.NewClient(clientOptions("unix", socket))
	defer client.Close()
	defer context.AfterFunc(life, func() { _ = client.Close() })() // ends queries in flight

	for !listening(life, socket) || client.Ping(life).Err() != nil {
		select {
		case <-life.Done():
			return life.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	if err := prepare(life, client, s.name); err != nil {
		return err
	}
	return use(life, s, client, pid, loaded, func(ctx context.Context) error { return client.Ping(ctx).Err() })
}

func clientOptions(network, address string) *redis.Options {
	return &redis.Options{
		Network: network, Addr: address, Protocol: 2, DisableIdentity: true, PoolSize: 8,
		MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true, ReadTimeout: queryLimit, ConnMaxIdleTime: -1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// use sends queries to a prepared server, until it fails a probe.
func use(life context.Context, s *server, client *redis.Client, pid int, loaded func(), probe func(context.Context) error) error {
	s.update(func() {
		s.client, s.pid, s.cause = client, pid, fmt.Errorf("%w: it is building its indexes", ErrDown)
		close(s.epoch)
		s.epoch = make(chan struct{})
	})
	if !s.scratch() {
		loaded() // building takes seconds on a large graph, and guarding need not wait
	}
	if err := awaitIndexes(life, client, s.name); err != nil {
		return err
	}
	s.update(func() {
		s.cause = nil
		close(s.ready)
	})
	loaded()
	return s.watch(life, probe)
}

// listening keeps the client from dialling too early: it would log each failure.
func listening(ctx context.Context, socket string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	return err == nil && conn.Close() == nil
}

// watch probes the server whenever a query went unanswered, and never otherwise.
func (s *server) watch(life context.Context, probe func(context.Context) error) error {
	for {
		select {
		case <-life.Done():
			return life.Err()
		case <-s.unanswered:
		}
		s.update(func() { s.cause = fmt.Errorf("%w: a query was late", ErrDown) })
		ctx, cancel := context.WithTimeout(life, hangLimit)
		err := probe(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("the server failed a check: %w", err)
		}
		s.update(func() { s.cause = nil })
	}
}

func (s *server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) setDown(cause error) {
	s.update(func() {
		s.client, s.pid, s.cause = nil, 0, fmt.Errorf("%w: %w", ErrDown, cause)
		select {
		case <-s.ready:
			s.ready = make(chan struct{})
		default:
		}
	})
}

// tail keeps the end of the server's output, to say why it ended.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-2048):]
	return len(p), nil
}

func (t *tail) String() string {
	lines := strings.Split(strings.TrimSpace(string(t.text)), "\n")
	lines = lines[max(0, len(lines)-3):]
	for i, line := range lines {
		if _, message, stamped := strings.Cut(line, " # "); stamped {
			lines[i] = message
		}
	}
	return strings.Join(lines, "; ")
}
