package box

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// installed are the parts of an installation of VIGIL that a box runs.
var installed = []string{"bin/vigil", "bin/vigild", "bin/vigil-hook", "lib/vigil/redis-server", "lib/vigil/falkordb.so"}

// installVigil decides where the box's /opt/vigil comes from. vigild refuses programs that a user can change, so
// the stage of a user's checkout is copied, and the copy is root's.
func (b *Box) installVigil() error {
	b.prefix = filepath.Join(b.Stage, "vigil")
	if b.Unguarded || b.Release == "" && isRootsAlone(b.prefix) {
		return nil
	}
	from := cmp.Or(b.Release, b.prefix)
	b.prefix = filepath.Join(b.dir, "vigil")
	return copyPrograms(from, b.prefix)
}

// Upgrade replaces the programs of Options.Release with the stage's, as `make install` does. What is running goes on.
func (b *Box) Upgrade() error {
	if b.Release == "" {
		return errors.New("the box runs no earlier release")
	}
	return copyPrograms(filepath.Join(b.Stage, "vigil"), b.prefix)
}

func copyPrograms(from, to string) error {
	// Unlike cp, install gives the same modes under any umask. As in a real installation, nobody may read the server.
	for _, name := range installed {
		mode := "755"
		if filepath.Base(name) == "redis-server" {
			mode = "711"
		}
		install := exec.Command("install", "-D", "-m", mode, filepath.Join(from, name), filepath.Join(to, name))
		if out, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("copying VIGIL into the box: %w\n%s", err, out)
		}
	}
	return nil
}

// isRootsAlone reports whether an installation would pass in a box, which has neither the host's groups nor
// the folders above the prefix.
func isRootsAlone(prefix string) bool {
	for _, name := range append([]string{".", "bin", "lib", "lib/vigil"}, installed...) {
		info, err := os.Stat(filepath.Join(prefix, name))
		if err == nil && (info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o022 != 0) {
			return false
		}
	}
	return true
}
