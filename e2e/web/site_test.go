// Package web tests the page of `vigil ui` in headless Chromium, against a real daemon in a box.
package web

import (
	"flag"
	"strings"
	"testing"

	"vigil/e2e/boxtest"
)

var screenshots = flag.String("screenshots", "", "a `folder` to save a picture of each page in")

// site is a box with a daemon, whose user has run `vigil ui`.
type site struct {
	*boxtest.Machine
	address string
}

func newSite(t *testing.T) site {
	m := boxtest.New(t)
	m.LayArchive("testdata/project.txtar")
	m.StartDaemon()
	return site{Machine: m, address: strings.TrimSpace(m.Human("vigil ui | tee address"))}
}

// as runs a shell command as another user, and returns what it printed, also if it failed.
func (m site) as(uid int, command string) string {
	output, _ := m.Box.As(uid, command)
	return strings.TrimSpace(output)
}

// in returns the same site for a subtest.
func (m site) in(t *testing.T) site { return site{Machine: m.In(t), address: m.address} }
