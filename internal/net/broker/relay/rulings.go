package relay

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"vigil/internal/secrets/fingerprint"
)

// maxKept bounds the rulings that a connection keeps.
const maxKept = 64

// rulings are what a connection has learned from the daemon.
type rulings struct {
	certificateWanted atomic.Bool

	mu       sync.Mutex
	revision uint64
	index    *fingerprint.Index
	// kept are those that allowed a request as it was, since the revision changed.
	kept map[string]Ruling
	// hidden are the real values that have been sent in place of stand-ins.
	hidden []replacement
}

// current returns the index and the revision by which to judge what has been read by now.
func (c *connection) current() (*fingerprint.Index, uint64, error) {
	r := &c.rulings
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := c.worker.revision.Load(); now != r.revision {
		index, err := c.worker.indexOf(-1)
		if err != nil {
			return nil, 0, err
		}
		r.index, r.revision, r.kept = index, now, nil
	}
	return r.index, r.revision, nil
}

// rule returns the daemon's ruling on a request, which it need not ask for if it has allowed the like.
func (c *connection) rule(request *Request) (Ruling, error) {
	_, revision, err := c.current()
	if err != nil {
		return Ruling{}, err
	}
	r, key := &c.rulings, request.key()
	r.mu.Lock()
	ruling, known := r.kept[key]
	r.mu.Unlock()
	isForged := func(c Credential) bool { return c.Signature != nil && !c.Signature.IsBy(ruling.Keys.Verify) }
	if known && !slices.ContainsFunc(request.Credentials, isForged) {
		return ruling, nil
	}
	if ruling, err = ask[Ruling](c.worker, "Rule", request); err != nil || ruling.Refusal != "" || len(ruling.Redact) > 0 {
		return ruling, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kept == nil || len(r.kept) >= maxKept {
		r.kept = map[string]Ruling{}
	}
	if r.revision == revision {
		r.kept[key] = ruling
	}
	return ruling, nil
}

// key spells all of a request that a ruling depends on, but for whether its signature holds.
func (r *Request) key() string {
	var key strings.Builder
	for _, c := range r.Credentials {
		if c.Signature != nil {
			c.Value = c.Signature.KeyID + "/" + c.Signature.Scope
		}
		fmt.Fprintf(&key, "%q %t %t %t %t\n", c.Value, c.Counts, c.Suspect, c.Swappable, c.Signature != nil)
	}
	fmt.Fprintf(&key, "%d %q %q %t %t", r.Service, r.OtherHost, r.Unreadable, r.Unseen, r.Packed)
	if len(r.Strays)+len(r.Places) > 0 {
		fmt.Fprintf(&key, "%q %q %v", r.Strays, r.Places, r.Opaque)
	}
	for i, part := range r.Parts {
		if len(part.Secrets) > 0 {
			fmt.Fprint(&key, i, part)
		}
	}
	return key.String()
}

// hide notes a real value that no answer on the connection may hold.
func (r *rulings) hide(secret, standIn string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.hidden, func(h replacement) bool { return string(h.secret) == secret }) && len(r.hidden) < maxKept {
		r.hidden = append(slices.Clip(r.hidden), newReplacement(secret, standIn))
	}
}

func (r *rulings) allHidden() []replacement {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hidden
}
