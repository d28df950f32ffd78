package search

import (
	"io"
	"io/fs"
	"net/rpc"
	"path/filepath"
	"time"

	"github.com/go-git/go-billy/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/secrets/gitobjects"
)

const cachedBlocks = 512

// folder is the worker's side of the socket: one served folder, as go-git wants it. It has only the methods that read.
type folder struct {
	billy.Filesystem
	root   string
	daemon *rpc.Client
	blocks *lru.Cache[gitobjects.Block, []byte]
}

func newFolder(daemon *rpc.Client, root string) *folder {
	blocks, _ := lru.New[gitobjects.Block, []byte](cachedBlocks) // it fails only for a size that is not positive
	return &folder{root: root, daemon: daemon, blocks: blocks}
}

func (*folder) Join(elem ...string) string { return filepath.Join(elem...) }

func (d *folder) Root() string { return d.root }

func (d *folder) Stat(name string) (fs.FileInfo, error) {
	var entry gitobjects.Entry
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
	var entries []gitobjects.Entry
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
		block := gitobjects.Block{Path: c.path, Number: at / gitobjects.BlockSize}
		data, cached := c.blocks.Get(block)
		if !cached {
			if err := c.daemon.Call("Files.Read", block, &data); err != nil {
				return n, err
			}
			c.blocks.Add(block, data)
		}
		if at%gitobjects.BlockSize >= int64(len(data)) {
			return n, io.EOF
		}
		n += copy(p[n:], data[at%gitobjects.BlockSize:])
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

type fileInfo struct{ gitobjects.Entry }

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
