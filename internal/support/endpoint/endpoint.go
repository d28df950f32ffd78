// Package endpoint checks the URL of a service that a person has named, such as a model's provider or a receiver of traces.
package endpoint

import (
	"errors"
	"net/url"
	"strings"

	"vigil/internal/support/loopback"
)

// The errors of [Parse]. Neither quotes the URL, which could hold a password.
var (
	ErrLogin   = errors.New("the URL holds a login")
	ErrNotHTTP = errors.New("not an http or https URL with a host")
)

// Parse returns an http or https URL that has a host and no login.
func Parse(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil && strings.Contains(text, "@"), err == nil && u.User != nil:
		return nil, ErrLogin
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return nil, ErrNotHTTP
	}
	return u, nil
}

// Cleartext reports whether what is sent to a URL would leave the machine unencrypted.
func Cleartext(u *url.URL) bool { return u.Scheme == "http" && !loopback.IsHost(u.Hostname()) }

// WithPath returns the URL with a path at its end, unless it already ends so.
func WithPath(u *url.URL, path string) string {
	whole := *u
	whole.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), path) + path
	return whole.String()
}
