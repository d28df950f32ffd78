// Package backend is the daemon's end of the vigil command and the web page: status, decisions, approvals, secrets and
// queries. Both go through it, so they give the same answers and obey the same limits.
package backend

import (
	"vigil/internal/api"
	"vigil/internal/store"
)

// Gate rules again on the connections that it has open or shut, after a person has changed what is allowed.
type Gate interface{ Reconsider() }

// OwnedBy lists the known users whose data the peer may see and change.
func OwnedBy(users *store.Store, peer api.Peer) (uids []uint32) {
	for _, u := range users.Users() {
		if peer.Owns(u.UID()) {
			uids = append(uids, u.UID())
		}
	}
	return uids
}
