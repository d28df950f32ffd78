package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"vigil/correlate/questions"
	"vigil/graph"
	"vigil/internal/api"
)

const (
	maxRequest = 64 << 10
	// patience is how long an answer may take, and activityLimit how long a decision waits for what its call did.
	patience, activityLimit = 15 * time.Second, 2 * time.Second
)

// visit says who asks, and about whom.
type visit struct {
	api.Peer
	// of is the viewer's own uid, unless the viewer is root.
	of      uint32
	browser uint32
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	files, _ := fs.Sub(static, staticDir) // the name is valid
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /api/changes", s.changes)
	route(mux, "overview", s.overview)
	route(mux, "decisions", s.decisions)
	route(mux, "decision", s.decision)
	route(mux, "sessions", s.sessions)
	route(mux, "session", s.session)
	route(mux, "sources", s.sources)
	route(mux, "source", s.source)
	route(mux, "questions", s.questions)
	route(mux, "answer", s.answer)
	route(mux, "stories", stories)
	route(mux, "play", s.play)
	route(mux, "approve", func(ctx context.Context, v visit, grant api.Grant) (api.Approval, error) {
		if grant.For < 0 {
			return api.Approval{}, errors.New("an approval lasts for a time to come")
		}
		return s.daemon.Decisions.Approve(ctx, v.Peer, grant)
	})
	route(mux, "revoke", func(ctx context.Context, v visit, approval byID) (api.Approval, error) {
		return s.daemon.Decisions.Revoke(ctx, v.Peer, approval.ID)
	})
	return mux
}

type byID struct {
	ID string `json:"id"`
}

// route serves a function with JSON in and out. A failure is its message, as text.
func route[Request, Answer any](mux *http.ServeMux, name string, handle func(context.Context, visit, Request) (Answer, error)) {
	mux.HandleFunc("POST /api/"+name, func(w http.ResponseWriter, r *http.Request) {
		viewer := ticketOf(r).viewer
		body := struct {
			User    uint32  `json:"user"`
			Request Request `json:"request"`
		}{User: viewer}
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&body); err != nil {
			http.Error(w, fmt.Sprintf("the request is not JSON of the right form and at most %d KB: %v", maxRequest>>10, err), http.StatusBadRequest)
			return
		}
		v := visit{api.Peer{UID: viewer}, body.User, ticketOf(r).browser}
		if !v.Owns(v.of) {
			http.Error(w, "only root sees another user's data", http.StatusForbidden)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		answer, err := handle(ctx, v, body.Request)
		switch {
		case errors.Is(err, graph.ErrDown):
			http.Error(w, fmt.Sprintf("history cannot be read just now, though guarding goes on: %v", err), http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer) // it fails only if the browser has left
		}
	})
}

// changes sends an event at once, and then after each decision or question. The page asks for what it shows.
// It follows only while it is in view, and its user then counts as there to be asked.
func (s *Server) changes(w http.ResponseWriter, r *http.Request) {
	decided := s.daemon.Memory.Follow(r.Context(), ticketOf(r).viewer)
	asked := s.daemon.Questions.Board.Follow(r.Context(), questions.Audience{UID: ticketOf(r).browser})
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // otherwise the browser reconnects
	w.Header().Set("Content-Type", "text/event-stream")
	for open := true; open; {
		if _, err := fmt.Fprint(w, "retry: 1000\ndata: changed\n\n"); err != nil || control.Flush() != nil {
			return
		}
		select {
		case _, open = <-decided:
		case _, open = <-asked:
		}
		for len(decided) > 0 {
			<-decided
		}
	}
}

// history returns the graph once it has caught up, or an error if it is down.
func (s *Server) history(ctx context.Context) (*graph.Graph, error) {
	if err := s.daemon.Graph.Status().Err; err != nil {
		return nil, err
	}
	s.daemon.Memory.CatchUp(ctx)
	return s.daemon.Graph, nil
}
