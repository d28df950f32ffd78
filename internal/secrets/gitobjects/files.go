package gitobjects

import (
	"errors"
	"io"
	"io/fs"
	"net/rpc"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/support/userfs"
)

// A worker can open no file. So the daemon reads a repository's files with the user's rights, and hands the worker
// their bytes over a socket, without looking at them.

const (
	// BlockSize is the size of a [Block].
	BlockSize  = 64 << 10
	maxEntries = 1 << 17 // of one folder
)

// Server serves the files of one repository to one search.
type Server struct {
	files *Files
	done  chan struct{}
	// Socket is the worker's end.
	Socket *os.File
}

// Serve starts to serve the files in these folders. The caller must call Close.
func Serve(user *userfs.User, dirs ...string) (*Server, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "repository")
	s := &Server{files: &Files{user: user, dirs: dirs}, done: make(chan struct{}), Socket: os.NewFile(uintptr(pair[1]), "repository")}
	server := rpc.NewServer()
	if err := server.Register(s.files); err != nil {
		return nil, errors.Join(err, ours.Close(), s.Socket.Close())
	}
	go func() {
		defer close(s.done)
		server.ServeConn(ours)
	}()
	return s, nil
}

// Close ends the service, and returns when the latest of the refs that the revisions rest on had changed.
func (s *Server) Close() (refsChanged time.Time) {
	_ = unix.Shutdown(int(s.Socket.Fd()), unix.SHUT_RDWR) // which also ends the reads that wait on either side
	_ = s.Socket.Close()
	<-s.done
	return time.Unix(0, s.files.refsChanged)
}

// Files is the daemon's side of the socket. It is exported for package rpc.
type Files struct {
	user *userfs.User
	dirs []string

	mu          sync.Mutex
	refsChanged int64
	resolved    bool
}

// Entry describes a file. The zero Entry stands for none.
type Entry struct {
	Base   string
	Length int64
	Dir    bool
}

// Block names a part of a file.
type Block struct {
	Path   string
	Number int64
}

func (f *Files) serves(path string) bool {
	return slices.ContainsFunc(f.dirs, func(dir string) bool { return userfs.Within(dir, filepath.Clean(path)) })
}

// Stat describes a file.
func (f *Files) Stat(path string, entry *Entry) error {
	if !f.serves(path) {
		return fs.ErrPermission
	}
	_, info, err := f.user.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	*entry = Entry{Base: filepath.Base(path), Length: info.Size, Dir: info.IsDir()}
	return err
}

// List describes the files in a folder, but for their lengths.
func (f *Files) List(dir string, entries *[]Entry) error {
	if !f.serves(dir) {
		return fs.ErrPermission
	}
	for _, entry := range f.user.Walk(dir, userfs.Limits{Depth: 1, Entries: 2 * maxEntries}) {
		*entries = append(*entries, Entry{Base: entry.Name(), Dir: entry.IsDir()})
	}
	return nil
}

// Resolved says that the revisions are. Other refs move at any time, as when an editor fetches.
func (f *Files) Resolved(resolved bool, _ *bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resolved = resolved
	return nil
}

// Read returns a block of a file.
func (f *Files) Read(block Block, data *[]byte) error {
	if !f.serves(block.Path) {
		return fs.ErrPermission
	}
	file, err := f.user.Open(block.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	f.mu.Lock()
	if !f.resolved && !strings.Contains(block.Path, "/objects/") {
		f.refsChanged = max(f.refsChanged, file.Info.Ctime)
	}
	f.mu.Unlock()
	content, err := file.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	*data, err = io.ReadAll(io.NewSectionReader(content, block.Number*BlockSize, BlockSize))
	return err
}
