package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// flight is a request that has no answer yet.
type flight struct {
	method string
	cancel context.CancelFunc
	// own takes the answer to a request of the proxy's.
	own chan *jsonrpc.Response
	// call is set once a judged request has been let through.
	call atomic.Pointer[call]
}

// flights are the open requests in one direction. The zero value is ready.
type flights struct {
	mu    sync.Mutex
	open  map[jsonrpc.ID]*flight
	empty chan struct{}
}

func (fs *flights) add(id jsonrpc.ID, f *flight) error {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	switch {
	case fs.open[id] != nil:
		return errors.New("a request with this id is still open")
	case len(fs.open) >= maxInFlight:
		return fmt.Errorf("%d requests are open already", maxInFlight)
	case fs.open == nil:
		fs.open = map[jsonrpc.ID]*flight{}
	}
	fs.open[id] = f
	return nil
}

func (fs *flights) get(id jsonrpc.ID) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.open[id]
}

// take removes a request, and returns it if it was open.
func (fs *flights) take(id jsonrpc.ID) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.open[id]
	delete(fs.open, id)
	if len(fs.open) == 0 && fs.empty != nil {
		close(fs.empty)
		fs.empty = nil
	}
	return f
}

func (fs *flights) takeAll() map[jsonrpc.ID]*flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	all := fs.open
	fs.open = nil
	return all
}

// idle returns a channel that is closed once no request is open. It has one user.
func (fs *flights) idle() <-chan struct{} {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	empty := make(chan struct{})
	if len(fs.open) == 0 {
		close(empty)
	} else {
		fs.empty = empty
	}
	return empty
}
