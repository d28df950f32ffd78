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
	"path/filepath"
	"time"

	"vigil/graph"
	"vigil/internal/store/statedir"
	"vigil/internal/support/atomicfile"
)

// Restored is what Restore did.
type Restored struct {
	Label
	// Former is the folder that now holds the state that was replaced, if there was any.
	Former string
}

// Restore replaces the state in dir with an archive's. It changes nothing unless
// the archive is whole and no daemon uses the folder, and deletes nothing.
func Restore(r io.Reader, dir string) (done Restored, err error) {
	lock, err := statedir.Lock(dir, 0o700)
	if err != nil {
		return done, err
	}
	defer lock.Close()
	if err := os.Chmod(dir, 0o700); err != nil {
		return done, err
	}
	unpacked := filepath.Join(dir, "unpacking")
	defer os.RemoveAll(unpacked)
	if err := errors.Join(os.RemoveAll(unpacked), os.MkdirAll(filepath.Join(unpacked, journal), 0o700)); err != nil {
		return done, err
	}
	if done.Label, err = unpack(r, unpacked); err != nil {
		return done, err
	}

	// No daemon starts on the mixture that a crash would leave from here on.
	marker := filepath.Join(dir, statedir.Restoring)
	if err := atomicfile.WritePrivate(marker, nil); err != nil {
		return done, err
	}
	former := filepath.Join(dir, "before-restore-"+time.Now().UTC().Format("20060102T150405.000"))
	if err := os.Mkdir(former, 0o700); err != nil {
		return done, err
	}
	for _, name := range append(files(), statedir.Graph) {
		for _, move := range [][2]string{{dir, former}, {unpacked, dir}} {
			if err := os.Rename(filepath.Join(move[0], name), filepath.Join(move[1], name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return done, err
			}
		}
	}
	if os.Remove(former) != nil { // it is not empty
		done.Former = former
	}
	if err := atomicfile.Sync(dir); err != nil {
		return done, err
	}
	return done, errors.Join(os.Remove(marker), atomicfile.Sync(dir))
}

func unpack(r io.Reader, into string) (label Label, _ error) {
	foreign := errors.New("this is not a backup that `vigil backup` made")
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return label, fmt.Errorf("%w: %w", foreign, err)
	}
	archive := tar.NewReader(zipped)
	if entry, err := archive.Next(); err != nil || entry.Name != labelName || json.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(&label) != nil {
		return label, foreign
	}
	if err := graph.CheckFormat(label.Format); err != nil {
		return label, err
	}
	for err == nil {
		var entry *tar.Header
		if entry, err = archive.Next(); err != nil {
			break
		}
		if !saved(entry.Name) || entry.Typeflag != tar.TypeReg {
			return label, fmt.Errorf("%w: it holds %q", foreign, entry.Name)
		}
		err = extract(archive, filepath.Join(into, entry.Name))
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, zipped) // the checksum is at the very end
	}
	if err == nil {
		_, err = os.Stat(filepath.Join(into, statedir.Facts))
	}
	if err != nil {
		return label, fmt.Errorf("the backup cannot be unpacked whole, so nothing was changed: %w", err)
	}
	return label, errors.Join(atomicfile.Sync(filepath.Join(into, journal)), atomicfile.Sync(filepath.Join(into, statedir.Graph)))
}

func extract(content io.Reader, path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Sync(), f.Close())
}
