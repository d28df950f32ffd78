package box

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Project returns the folder where the user works, which is Repo until WorkIn names another.
func (b *Box) Project() string { return b.project }

// WorkIn makes a folder of the home the project, in which Lay puts files, and the user and new agents start.
func (b *Box) WorkIn(name string) error {
	b.project = filepath.Join(Home, name)
	return mkdirAll(b.onDisk(b.project), UID)
}

// Bring copies the content of one of the host's folders to a folder of the box, as the user's own.
func (b *Box) Bring(from, to string) error {
	owner := fmt.Sprint("dev:", UID)
	pack := exec.Command("tar", "-C", from, "--owner", owner, "--group", owner, "-c", ".")
	pack.Stderr = os.Stderr
	archive, err := pack.StdoutPipe()
	if err != nil {
		return err
	}
	if err := pack.Start(); err != nil {
		return err
	}
	unpack := b.command(rootGroup, nil, "tar", "-C", to, "-x")
	unpack.Stdin = archive
	p, err := b.start(rootGroup, unpack)
	if err == nil && p.wait() != nil {
		err = fmt.Errorf("copying %s into the box: %s", from, p.printed())
	}
	return errors.Join(err, archive.Close(), pack.Wait())
}

// InMemory puts an empty folder of the user's in memory, until a reboot. From a disk
// that discards, tens of thousands of files can take minutes to remove.
func (b *Box) InMemory(dir string) error {
	if err := mkdirAll(b.onDisk(dir), UID); err != nil {
		return err
	}
	return b.machine.Do(func() error {
		return unix.Mount("memory", dir, "tmpfs", 0, fmt.Sprintf("mode=755,uid=%d,gid=%[1]d", UID))
	})
}
