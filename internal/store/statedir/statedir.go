// Package statedir names what is in the daemon's state folder, and locks a folder.
package statedir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"vigil/internal/support/atomicfile"
)

// Default is the state folder, unless a flag moves it.
const Default = "/var/lib/vigil"

// The entries of a state folder.
const (
	Key   = "key"       // the hashing key, on a box that is in no team
	Team  = "team.json" // who this box and its users are in a team
	Facts = "facts"     // a copy of the facts that the graph has
	Spool = "spool"     // facts that the graph may not have yet
	Graph = "graph"     // the private server's folder
	// Restoring is there while a restore replaces the others.
	Restoring = "restoring"

	lockName = "vigild.lock"
)

// Lock takes a folder for this process until the file is closed, making it with
// that mode if it is missing. The lock is on a file that only root can open, so
// that no user can hold it.
func Lock(dir string, mode fs.FileMode) (*os.File, error) {
	if err := atomicfile.MakeDir(dir, mode); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		defer file.Close()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
		}
		pid, _ := io.ReadAll(file)
		return nil, fmt.Errorf("another vigild (pid %s) is already running in %s; stop it first", bytes.TrimSpace(pid), dir)
	}
	// The pid only serves the message above, and a full disk must not stop the start.
	_ = file.Truncate(0)
	_, _ = file.WriteString(strconv.Itoa(os.Getpid()) + "\n")
	return file, nil
}
