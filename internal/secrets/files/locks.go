package files

import "sync"

// Locks has a mutex for each key, so that slow work on one file holds up no other. The zero value is ready.
type Locks[K comparable] struct {
	mu    sync.Mutex
	inUse map[K]*lock
}

type lock struct {
	sync.Mutex
	users int // its holder and those who wait
}

// Lock waits for the key's mutex.
func (ls *Locks[K]) Lock(key K) (unlock func()) {
	ls.mu.Lock()
	if ls.inUse == nil {
		ls.inUse = map[K]*lock{}
	}
	l := ls.inUse[key]
	if l == nil {
		l = &lock{}
		ls.inUse[key] = l
	}
	l.users++
	ls.mu.Unlock()

	l.Lock()
	return func() {
		l.Unlock()
		ls.mu.Lock()
		defer ls.mu.Unlock()
		l.users--
		if l.users == 0 {
			delete(ls.inUse, key)
		}
	}
}

// Await returns once whoever holds the key's mutex now has let go.
func (ls *Locks[K]) Await(key K) {
	ls.mu.Lock()
	_, isHeld := ls.inUse[key]
	ls.mu.Unlock()
	if isHeld {
		ls.Lock(key)()
	}
}
