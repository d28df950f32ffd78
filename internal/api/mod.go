package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"vigil/internal/api/frame"
	"vigil/internal/support/admission"
)

// ModRequest is a line from a client's mod: a request for one of [modRoutes], or with no route the end of an earlier stream.
type ModRequest struct {
	ID    int             `json:"id"`
	Route string          `json:"route"`
	Body  json.RawMessage `json:"body"`
}

// ModReply is a line for the mod. The first has the id 0, and says that the link is up.
type ModReply struct {
	ID int `json:"id"`
	// Item is one of a stream's. Any reply without it is the last for its request.
	Item  json.RawMessage `json:"item,omitzero"`
	Body  json.RawMessage `json:"body,omitzero"`
	Error string          `json:"error,omitzero"`
}

// modRoutes are all that a mod can ask for. Each checks its caller as it does on a connection of its own.
var modRoutes = []string{string(Mask), string(Restore), string(Mention), string(FollowQuestions), string(AnswerQuestion)}

// maxModRequests is how many of a link's requests are served at once. The next waits.
const maxModRequests = 8

// ErrNoAgent is how an [AdmitMod] says that the client is no agent, and so has to do without the daemon.
var ErrNoAgent = errors.New("the client is no agent")

// AdmitMod decides whether a peer speaks for a client's mod. If so, leave is called when the link ends.
type AdmitMod func(context.Context, Peer) (leave func(), err error)

// ModRoute serves the link to a mod: one connection that carries many requests, in any order.
func ModRoute(admit AdmitMod) Route { return Route{name: frame.Mod, permission: Self, admit: admit} }

func (s *Server) serveMod(ctx context.Context, peer Peer, place *admission.Conn, admit AdmitMod) error {
	leave, err := admit(ctx, peer)
	if errors.Is(err, ErrNoAgent) {
		return nil
	} else if err != nil {
		return err
	}
	defer leave()
	s.conns.SetBusy(place, true) // so that a flood of connections does not push it out

	var (
		handlers sync.WaitGroup
		writing  sync.Mutex
		streams  sync.Map // a context.CancelFunc by request
		slots    = make(chan struct{}, maxModRequests)
	)
	ctx, cancel := context.WithCancel(ctx)
	defer handlers.Wait()
	defer cancel()
	reply := func(r ModReply) error {
		line, err := json.Marshal(r)
		if err == nil {
			writing.Lock()
			defer writing.Unlock()
			err = writeFrame(peer.conn, frame.Item, append(line, '\n'))
		}
		if err != nil {
			_ = peer.conn.Close() // half a frame may be out
		}
		return err
	}
	if err := reply(ModReply{}); err != nil {
		return err
	}

	lines := bufio.NewScanner(peer.conn)
	lines.Buffer(nil, frame.MaxEvent)
	for lines.Scan() {
		request, err := decode[ModRequest](lines.Bytes())
		if err != nil {
			return err
		}
		if request.Route == "" {
			if stop, ok := streams.Load(request.ID); ok {
				stop.(context.CancelFunc)()
			}
			continue
		}
		slots <- struct{}{}
		ctx, stop := context.WithCancel(ctx)
		streams.Store(request.ID, stop)
		handlers.Go(func() {
			defer func() { stop(); streams.Delete(request.ID); <-slots }()
			last := ModReply{ID: request.ID}
			body, err := s.answerMod(ctx, peer, request, func(item []byte) error { return reply(ModReply{ID: request.ID, Item: item}) })
			if last.Body = body; err != nil {
				last = ModReply{ID: request.ID, Error: err.Error()}
			}
			_ = reply(last) // a mod that left needs no answer
		})
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("it is larger than %d MiB", frame.MaxEvent>>20)
	}
	return lines.Err()
}

func (s *Server) answerMod(ctx context.Context, peer Peer, request ModRequest, send func([]byte) error) (_ []byte, err error) {
	i := slices.IndexFunc(s.Routes, func(r Route) bool { return r.name == request.Route })
	if i < 0 || !slices.Contains(modRoutes, request.Route) {
		return nil, fmt.Errorf("the daemon has no request %.40q for a mod; run `vigil setup claude-code` and restart vigild", request.Route)
	}
	route := s.Routes[i]
	defer s.survive(route, &err)
	if err := s.permit(route, peer); err != nil {
		return nil, err
	}
	if !route.stream {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), handlerTimeout)
		defer cancel()
	}
	return route.serve(ctx, peer, request.Body, send)
}
