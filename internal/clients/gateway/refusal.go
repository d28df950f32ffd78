package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// refusal is an error of the gateway's own, as opposed to the provider's.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refused(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// unchecked is the refusal for when the daemon did not answer.
func unchecked(err error) error {
	return refused(http.StatusServiceUnavailable, "nothing passes unchecked, and %v", err)
}

func unreadableAnswer(cause any) error {
	return refused(http.StatusBadGateway, "the provider's answer could not be checked: %v", cause)
}

// errorBody words an error in a form that the clients of all three APIs read, as a body or as an event.
func errorBody(err error) (status int, body string) {
	status = http.StatusBadGateway
	if r, ok := errors.AsType[*refusal](err); ok {
		status = r.status
	}
	kind := "api_error"
	switch status {
	case http.StatusBadRequest:
		kind = "invalid_request_error"
	case http.StatusUnauthorized:
		kind = "authentication_error"
	case http.StatusForbidden:
		kind = "permission_error"
	case http.StatusNotFound:
		kind = "not_found_error"
	case http.StatusRequestEntityTooLarge:
		kind = "request_too_large"
	}
	return status, fmt.Sprintf(`{"type":"error","code":"vigil","message":%[2]s,"error":{"type":%[1]q,"code":"vigil","message":%[2]s}}`,
		kind, quote("VIGIL gateway: "+err.Error()))
}

func refuse(w http.ResponseWriter, err error) {
	status, body := errorBody(err)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // a client that left needs no answer
}
