package api

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"vigil/internal/api/frame"
)

// Permission says who may use a route. Whoever passes it still reaches only the
// data that they own: see [Peer.Owns].
type Permission int

// The permissions. The zero value is the strictest.
const (
	// Person is a live process that no agent started.
	Person Permission = iota
	// Self is any live process, for a route that acts on the caller's pid.
	Self
	// Anyone is any local process, an agent's included.
	Anyone
)

// maxRequest is the largest body of any request but a hook event.
const maxRequest = 64 << 10

// Call names a route that has one answer, with the types that it takes and gives.
type Call[Request, Answer any] string

// Stream names a route that answers with any number of items.
type Stream[Request, Item any] string

// None is a request or an answer with nothing in it.
type None struct{}

// Route is one row of a server's table.
type Route struct {
	name       string
	permission Permission
	maxBody    int
	stream     bool
	waits      time.Duration // for a person, on top of handlerTimeout
	rootOnly   bool
	admit      AdmitMod // set only for the mod's link, which has no serve
	serve      func(ctx context.Context, peer Peer, body []byte, send func([]byte) error) ([]byte, error)
}

// Large lets a route's requests be as large as a hook event.
func (r Route) Large() Route {
	r.maxBody = frame.MaxEvent
	return r
}

// RootOnly refuses every user but root, for a route that shows all users' data.
func (r Route) RootOnly() Route {
	r.rootOnly = true
	return r
}

// HookRoute serves hook events.
func HookRoute(permission Permission, handle func(context.Context, Peer, []byte) []byte) Route {
	return Route{
		name: frame.Hook, permission: permission, maxBody: frame.MaxEvent,
		serve: func(ctx context.Context, peer Peer, body []byte, _ func([]byte) error) ([]byte, error) {
			return handle(ctx, peer, body), nil
		},
	}
}

// Route serves the call with handle.
func (c Call[Request, Answer]) Route(permission Permission, handle func(context.Context, Peer, Request) (Answer, error)) Route {
	return Route{
		name: string(c), permission: permission, maxBody: maxRequest,
		serve: func(ctx context.Context, peer Peer, body []byte, _ func([]byte) error) ([]byte, error) {
			request, err := decode[Request](body)
			if err != nil {
				return nil, err
			}
			answer, err := handle(ctx, peer, request)
			if err != nil {
				return nil, err
			}
			return json.Marshal(answer)
		},
	}
}

// Route serves the stream with handle, whose context ends when the client leaves.
func (s Stream[Request, Item]) Route(permission Permission, handle func(context.Context, Peer, Request, func(Item) error) error) Route {
	return Route{
		name: string(s), permission: permission, maxBody: maxRequest, stream: true,
		serve: func(ctx context.Context, peer Peer, body []byte, send func([]byte) error) ([]byte, error) {
			request, err := decode[Request](body)
			if err != nil {
				return nil, err
			}
			return nil, handle(ctx, peer, request, func(item Item) error {
				data, err := json.Marshal(item)
				if err != nil {
					return err
				}
				return send(data)
			})
		},
	}
}

func decode[T any](body []byte) (value T, err error) {
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("malformed message: %w", err)
	}
	return value, nil
}

// ConvertAll converts a list between a package's own type and its wire type. A nil list stays nil, which JSON tells from an empty one.
func ConvertAll[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
