package admission

import "testing"

func TestOneUsersShareIsNotAnothers(t *testing.T) {
	const maxConnections, maxBytes = 4, 64
	a := Pool{MaxConnections: maxConnections, MaxBytes: maxBytes}
	for range maxConnections {
		if !a.Enter(&Conn{UID: 1, busy: true, bytes: maxBytes / maxConnections}) {
			t.Fatal("refused within the share")
		}
	}
	extra, other := &Conn{UID: 1}, &Conn{UID: 2}
	if a.Enter(extra) || a.Reserve(extra, 1) {
		t.Error("admitted past the share")
	}
	if !a.Enter(other) || !a.Reserve(other, maxBytes) {
		t.Error("another user was refused")
	}
}
