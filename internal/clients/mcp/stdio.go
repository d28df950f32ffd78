package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxMessage is the size of the largest message that is relayed.
const maxMessage = 64 << 20

// link carries messages to and from one peer. Write is safe for concurrent use.
type link interface {
	Read(context.Context) (jsonrpc.Message, error)
	Write(context.Context, jsonrpc.Message) error
	Close() error
}

// lines is a message on each line. Unlike the SDK's transport it goes on after a line
// that is none, as clients do: many servers print a banner.
type lines struct {
	in    *bufio.Scanner
	out   io.Writer
	stray func(line []byte, cause error)
}

func newLines(in io.Reader, out io.Writer, stray func([]byte, error)) *lines {
	return &lines{in: scanLines(in), out: &lockedWriter{w: out}, stray: stray}
}

func scanLines(in io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, maxMessage)
	return scanner
}

func (l *lines) Read(context.Context) (jsonrpc.Message, error) {
	for l.in.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(l.in.Bytes(), []byte(byteOrderMark)))
		if len(line) == 0 {
			continue
		}
		msg, err := jsonrpc.DecodeMessage(bytes.Clone(line))
		if err == nil {
			return msg, nil
		}
		l.stray(line, err)
	}
	switch err := l.in.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("a message is larger than %d MiB", maxMessage>>20)
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

func (l *lines) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err = errors.Join(err, ctx.Err()); err == nil {
		_, err = l.out.Write(append(data, '\n'))
	}
	return err
}

func (*lines) Close() error { return nil }

// child is a server that the proxy has started.
type child struct {
	*lines
	stop func() error
}

func (c child) Close() error { return c.stop() }

// start runs the server's command, with its credentials in its environment.
func (r *relay) start(ctx context.Context) (link, error) {
	life, terminate := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(life, r.Server.Command[0], r.Server.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.Server.Dir, r.Held.Env(), grace
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }

	// These two end only after all that the server wrote has been read.
	stdout, serverOut := io.Pipe()
	stderr, serverErr := io.Pipe()
	cmd.Stdout, cmd.Stderr = serverOut, serverErr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		terminate()
		return nil, fmt.Errorf("starting the server: %w", err)
	}

	show := func(line []byte, _ error) { _, _ = fmt.Fprintln(r.Stderr, r.Held.mask(string(line))) } // as in notef
	var status error
	var running sync.WaitGroup
	running.Go(func() {
		for log := scanLines(stderr); log.Scan(); {
			show(log.Bytes(), nil)
		}
		_, _ = io.Copy(io.Discard, stderr) // after a line that is too long
	})
	running.Go(func() { status = errors.Join(cmd.Wait(), serverOut.Close(), serverErr.Close()) })
	return child{newLines(stdout, stdin, show), func() error {
		defer terminate()
		defer time.AfterFunc(grace, terminate).Stop()
		_ = stdout.CloseWithError(os.ErrClosed)
		_ = stdin.Close() // Wait has done so if the server has ended
		running.Wait()
		return status
	}}, nil
}
