package inspect

import (
	"regexp"
)

// Releases is the part of [Inspector] that reads the archives in which tools are published.
type Releases interface {
	// ListRelease is [release.List].
	ListRelease(uid uint32, archive []byte) ([]string, error)
	// GrepRelease is [release.Grep].
	GrepRelease(uid uint32, pattern *regexp.Regexp, archive []byte) ([]string, error)
}

// ListRelease implements [Inspector].
func (p *Pool) ListRelease(uid uint32, archive []byte) ([]string, error) {
	a, err := p.do(uid, job{request: request{Op: opListRelease, Data: archive}})
	return a.Strings, err
}

// GrepRelease implements [Inspector].
func (p *Pool) GrepRelease(uid uint32, pattern *regexp.Regexp, archive []byte) ([]string, error) {
	a, err := p.do(uid, job{request: request{Op: opGrepRelease, Pattern: pattern.String(), Data: archive}})
	return a.Strings, err
}
