package graph

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"vigil/internal/store/statedir"
	"vigil/internal/support/rootonly"
)

const (
	serverName = "redis-server"
	moduleName = "falkordb.so"
	socketName = "graph.sock"
	// JournalDir is the folder, in the server's own, of its snapshot and journal.
	JournalDir = "journal"
	// overflowID is the kernel's own "nobody", for systems that have no such user.
	overflowID = 65534
)

// dataDir is where a server lives. The server's user may not be able to walk to
// its own folders, so they are held open and reached through /proc/self/fd,
// which also keeps the socket's path short.
type dataDir struct {
	path       string
	data, lib  *os.File
	owner      *syscall.Credential // nil when this process is not root
	scratch    string              // the folder to delete at the end, if any
	expendable bool
}

// Programs returns the server and the module that a private graph runs, unless Options.Lib names others.
func Programs() ([]string, error) {
	lib, err := defaultLib()
	return []string{filepath.Join(lib, serverName), filepath.Join(lib, moduleName)}, err
}

// defaultLib returns the folder that the user has named, or else the one installed with this program.
func defaultLib() (string, error) {
	if lib := os.Getenv(LibVariable); lib != "" {
		return lib, nil
	}
	exe, err := os.Executable()
	if err != nil {
		return "", err
	}
	lib := filepath.Join(filepath.Dir(exe), "..", "lib", "vigil")
	return lib, rootonly.CheckChildren(filepath.Join(lib, serverName), filepath.Join(lib, moduleName))
}

func openDataDir(o Options) (_ *dataDir, err error) {
	dir, lib := o.Dir, o.Lib
	if lib == "" {
		if lib, err = defaultLib(); err != nil {
			return nil, err
		}
	}
	h := &dataDir{expendable: o.Expendable}
	defer func() {
		if err != nil {
			err = errors.Join(err, h.close())
		}
	}()
	for _, name := range []string{serverName, moduleName} {
		if _, err := os.Stat(filepath.Join(lib, name)); err != nil {
			return nil, fmt.Errorf("FalkorDB is not installed (%w): run `make install`, or set %s to its folder",
				err, LibVariable)
		}
	}
	if h.lib, err = os.Open(lib); err != nil {
		return nil, err
	}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "vigil-graph-"); err != nil {
			return nil, err
		}
		h.scratch = dir
	}
	h.path = filepath.Join(dir, statedir.Graph)
	if err := os.MkdirAll(h.path, 0o700); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the state folder private: %w", err)
	}
	if h.data, err = os.Open(h.path); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(h.data.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, fmt.Errorf("%s is in use, probably by another vigild: %w", dir, err)
	}
	if os.Geteuid() == 0 {
		h.owner = nobody()
		err = h.handOver()
	}
	return h, err
}

func nobody() *syscall.Credential {
	if u, err := user.Lookup("nobody"); err == nil {
		uid, badUID := strconv.ParseUint(u.Uid, 10, 32)
		gid, badGID := strconv.ParseUint(u.Gid, 10, 32)
		if badUID == nil && badGID == nil {
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		}
	}
	return &syscall.Credential{Uid: overflowID, Gid: overflowID}
}

// handOver gives the data to the server's user, also after root restored it from a copy.
func (h *dataDir) handOver() error {
	return h.walk(func(root *os.Root, name string, _ fs.DirEntry) error {
		return root.Lchown(name, int(h.owner.Uid), int(h.owner.Gid))
	})
}

// walk visits the data folder's files without ever following a link out of it.
func (h *dataDir) walk(visit func(*os.Root, string, fs.DirEntry) error) error {
	root, err := os.OpenRoot(h.path)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return visit(root, name, entry)
	})
}

// repair cuts off the zeros that a power loss leaves at the end of a journal,
// and returns the files it shortened. The server itself drops a torn last command.
func (h *dataDir) repair() (repaired []string, err error) {
	err = h.walk(func(root *os.Root, name string, entry fs.DirEntry) error {
		if strings.HasPrefix(entry.Name(), "temp-") { // left by a server that died while taking a snapshot
			return root.Remove(name)
		}
		// A snapshot may rightly end in a zero, and is not read past its end mark.
		if !entry.Type().IsRegular() || filepath.Ext(name) == ".rdb" {
			return nil
		}
		f, err := root.OpenFile(name, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		trimmed, err := trimZeros(f)
		if trimmed {
			repaired = append(repaired, name)
		}
		return err
	})
	return repaired, err
}

// setAside moves the server's data out of its reach, and returns where it is now.
func (h *dataDir) setAside() (string, error) {
	aside := h.path + "-damaged-" + time.Now().UTC().Format("20060102T150405.000")
	return aside, os.Rename(filepath.Join(h.path, JournalDir), aside)
}

func trimZeros(f *os.File) (bool, error) {
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	end, block := info.Size(), make([]byte, 64<<10)
	for end > 0 {
		tail := block[:min(end, int64(len(block)))]
		if _, err := f.ReadAt(tail, end-int64(len(tail))); err != nil {
			return false, err
		}
		kept := len(bytes.TrimRight(tail, "\x00"))
		if end -= int64(len(tail) - kept); kept > 0 {
			break
		}
	}
	if end == info.Size() {
		return false, nil
	}
	return true, f.Truncate(end)
}

func (h *dataDir) close() error {
	for _, f := range []*os.File{h.data, h.lib} {
		if f != nil {
			_ = f.Close() // folders, open only for reading
		}
	}
	return os.RemoveAll(h.scratch)
}

// through is a path to an open folder.
func through(dir *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) }
