package tree

import "time"

// Members returns the processes that a call knows of, with those that have lately gone. A clean call's forks are not among them.
func Members(k *Call) []*Process {
	members := make([]*Process, 0, len(k.processes))
	for _, p := range k.processes {
		members = append(members, p)
	}
	return members
}

// Started returns when the daemon heard of the run.
func (img *Image) Started() time.Time { return img.started }
