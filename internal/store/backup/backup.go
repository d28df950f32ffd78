// Package backup copies a state folder into one archive, and back.
package backup

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"vigil/graph"
	"vigil/internal/store/statedir"
)

const (
	// labelName is an archive's first entry.
	labelName = "vigil-backup.json"
	journal   = statedir.Graph + "/" + graph.JournalDir
)

// Label says what an archive is.
type Label struct {
	Format int       `json:"format"`
	Time   time.Time `json:"time"`
}

// files are what is saved beside the journal, in the order in which facts pass
// through them. So one that moves on during a backup is found in the next.
func files() []string { return []string{statedir.Key, statedir.Team, statedir.Spool, statedir.Facts} }

// Write writes the state in dir as a gzipped tar. The daemon may be running: the
// archive holds what a crash would have left, with every acknowledged fact.
func Write(w io.Writer, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(statedir.Facts); err != nil {
		return fmt.Errorf("%s holds no state of VIGIL's: %w", dir, err)
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	label, err := json.Marshal(Label{graph.Format, time.Now()})
	if err == nil {
		err = add(archive, labelName, label)
	}
	if err != nil {
		return err
	}
	for _, name := range files() {
		data, err := root.ReadFile(name)
		if err == nil {
			err = add(archive, name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := addJournal(archive, root); err != nil {
		return err
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func header(name string, size int64) *tar.Header {
	return &tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now()}
}

func add(archive *tar.Writer, name string, data []byte) error {
	if err := archive.WriteHeader(header(name, int64(len(data)))); err != nil {
		return err
	}
	_, err := archive.Write(data)
	return err
}

// addJournal adds the server's files. They are only appended to or replaced, so
// those that are open at one moment stay whole while they are copied.
func addJournal(archive *tar.Writer, root *os.Root) error {
	for range 20 {
		opened, steady, err := openJournal(root)
		for name, f := range opened {
			if steady && err == nil {
				err = addOpen(archive, name, f)
			}
			_ = f.Close() // open only for reading
		}
		if steady || err != nil {
			return err
		}
	}
	return errors.New("FalkorDB keeps replacing its files; try again")
}

// openJournal reports false if the server replaced a file meanwhile.
func openJournal(root *os.Root) (opened map[string]*os.File, steady bool, _ error) {
	list := func() []string {
		names, _ := fs.Glob(root.FS(), journal+"/graph*") // the pattern is valid
		return names
	}
	names, opened := list(), map[string]*os.File{}
	for _, name := range names {
		f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return opened, false, nil
		} else if err != nil {
			return opened, false, err
		}
		opened[name] = f
	}
	return opened, slices.Equal(names, list()), nil
}

func addOpen(archive *tar.Writer, name string, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(header(name, info.Size())); err != nil {
		return err
	}
	_, err = io.CopyN(archive, f, info.Size())
	return err
}

// saved reports whether Write could have given an entry this name.
func saved(name string) bool {
	inJournal, _ := path.Match(journal+"/graph*", name) // the pattern is valid
	return inJournal || slices.Contains(files(), name)
}
