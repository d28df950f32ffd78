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

	"github.com/go-git/go-billy/v5"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"

	"vigil/internal/support/userfs"
)

// A worker can open no file. So the daemon reads a repository's files with the user's rights, and hands the worker
// their bytes over a socket, without looking at them.

const (
	blockSize    = 64 << 10
	cachedBlocks = 512
	maxEntries   = 1 << 17 // of one folder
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
	*data, err = io.ReadAll(io.NewSectionReader(content, block.Number*blockSize, blockSize))
	return err
}

// folder is the worker's side of the socket: one served folder, as go-git wants it. It has only the methods that read.
type folder struct {
	billy.Filesystem
	root   string
	daemon *rpc.Client
	blocks *lru.Cache[Block, []byte]
}

func newFolder(daemon *rpc.Client, root string) *folder {
	blocks, _ := lru.New[Block, []byte](cachedBlocks) // it fails only for a size that is not positive
	return &folder{root: root, daemon: daemon, blocks: blocks}
}

func (*folder) Join(elem ...string) string { return filepath.Join(elem...) }

func (d *folder) Root() string { return d.root }

func (d *folder) Stat(name string) (fs.FileInfo, error) {
	var entry Entry
	if err := d.daemon.Call("Files.Stat", filepath.Join(d.root, name), &entry); err != nil {
		return nil, err
	}
	if entry.Base == "" {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return fileInfo{entry}, nil
}

func (d *folder) Lstat(name string) (fs.FileInfo, error) { return d.Stat(name) }

func (d *folder) ReadDir(name string) (infos []fs.FileInfo, err error) {
	var entries []Entry
	err = d.daemon.Call("Files.List", filepath.Join(d.root, name), &entries)
	for _, entry := range entries {
		infos = append(infos, fileInfo{entry})
	}
	return infos, err
}

func (d *folder) Open(name string) (billy.File, error) {
	info, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	return file{name: name, SectionReader: io.NewSectionReader(content{d, filepath.Join(d.root, name)}, 0, info.Size())}, nil
}

// content is the bytes of a served file.
type content struct {
	*folder
	path string
}

func (c content) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		block := Block{c.path, at / blockSize}
		data, cached := c.blocks.Get(block)
		if !cached {
			if err := c.daemon.Call("Files.Read", block, &data); err != nil {
				return n, err
			}
			c.blocks.Add(block, data)
		}
		if at%blockSize >= int64(len(data)) {
			return n, io.EOF
		}
		n += copy(p[n:], data[at%blockSize:])
	}
	return n, nil
}

// file is a served file that is open.
type file struct {
	*io.SectionReader
	name string
}

func (f file) Name() string            { return f.name }
func (file) Close() error              { return nil }
func (file) Lock() error               { return nil }
func (file) Unlock() error             { return nil }
func (file) Write([]byte) (int, error) { return 0, billy.ErrReadOnly }
func (file) Truncate(int64) error      { return billy.ErrReadOnly }

type fileInfo struct{ Entry }

func (i fileInfo) Name() string     { return i.Base }
func (i fileInfo) Size() int64      { return i.Length }
func (i fileInfo) IsDir() bool      { return i.Dir }
func (fileInfo) ModTime() time.Time { return time.Time{} }
func (fileInfo) Sys() any           { return nil }

func (i fileInfo) Mode() fs.FileMode {
	if i.Dir {
		return fs.ModeDir
	}
	return 0
}
