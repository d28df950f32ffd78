package fingerprint

// Update keeps a replica of an index, in another process, in step with it. The first one holds the index's key, with
// which guesses can be tested against the prints: hand it only to a process that is as safe as the index.
type Update struct {
	Key    []byte
	From   int      // how many prints the replica has already; with 0 it starts afresh
	Prints [][]byte // as they are stored
}

// Since returns the update for a replica that has the first n prints.
func (x *Index) Since(n int) (Update, error) {
	x.mu.RLock()
	added := x.added[n:]
	x.mu.RUnlock()
	u := Update{From: n}
	if n == 0 {
		u.Key = x.key
	}
	for _, p := range added {
		text, err := p.MarshalText()
		if err != nil {
			return Update{}, err
		}
		u.Prints = append(u.Prints, text)
	}
	return u, nil
}

// Len returns how many prints a replica has after the update.
func (u Update) Len() int { return u.From + len(u.Prints) }

// Apply returns the replica, brought up to date. For a first update it may be nil.
func (u Update) Apply(replica *Index) (*Index, error) {
	if u.From == 0 {
		replica = NewIndex(u.Key)
	}
	for _, text := range u.Prints {
		var p Print
		if err := p.UnmarshalText(text); err != nil {
			return nil, err
		}
		replica.Add(p)
	}
	return replica, nil
}
