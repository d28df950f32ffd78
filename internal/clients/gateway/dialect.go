package gateway

import (
	"net/http"
	"path"
	"strings"
)

// dialect is how one API words a model's answer.
type dialect interface {
	// answer takes a whole answer and its masked copy, and returns the copy with each call as it was ruled on.
	answer(x *exchange, original, masked string) (string, error)
	// follow starts on a streamed answer.
	follow(s *stream) follower
}

// dialectOf returns nil for a request whose answer holds no words of a model's. It refuses the
// routes that it does not know, such as files and batches, since those would pass unguarded.
func dialectOf(r *http.Request) (dialect, error) {
	route := strings.TrimPrefix(r.URL.Path, "/v1")
	is := func(method string, patterns ...string) bool {
		for _, pattern := range patterns {
			if ok, _ := path.Match(pattern, route); ok && r.Method == method && path.Clean(route) == route {
				return true
			}
		}
		return false
	}
	switch {
	case is(http.MethodPost, "/messages"):
		return messages{}, nil
	case is(http.MethodPost, "/chat/completions"):
		return chat{}, nil
	case is(http.MethodPost, "/responses", "/responses/*/cancel"), is(http.MethodGet, "/responses/*"):
		return responses{}, nil
	case is(http.MethodPost, "/messages/count_tokens", "/responses/input_tokens", "/responses/compact", "/embeddings"),
		is(http.MethodGet, "/models", "/models/*", "/models/*/*"), is(http.MethodDelete, "/responses/*"):
		return nil, nil //nolint:nilnil // no dialect is needed
	}
	return nil, refused(http.StatusNotFound, "this route cannot be guarded; messages, chat/completions, responses, embeddings and models can")
}
