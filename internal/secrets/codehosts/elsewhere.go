package codehosts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/secrets/codehosts/extract"
	"vigil/internal/secrets/files"
)

// maxWritten bounds the written files that wait to be read, and writtenAtOnce those of one round.
const maxWritten, writtenAtOnce = 1 << 16, 256

// readWritten credits agents with the hosts in files that they wrote, wherever those are: in /tmp, in an ignored folder or
// in another repository. It returns the files that are still being written.
func (u *user) readWritten(ids []files.ID, folders []*folder) (busy []files.ID) {
	if len(ids) == 0 {
		return nil
	}
	// The kernel names a file by its inode alone, which is opened by way of any folder on its device.
	near := map[uint64]string{}
	places := []string{os.TempDir(), u.Files.FS.Home}
	for _, f := range folders {
		places = append(places, f.project.Root)
	}
	for _, dir := range places {
		if dev, ok := u.Files.DeviceOf(dir); ok {
			near[dev] = filepath.Join(dir, "file")
		}
	}
	r := reader{user: u}
	var versions []*version
	for _, id := range ids {
		if near[id.Dev] == "" {
			continue
		}
		opened, err := u.Files.FS.OpenInode(id.Ino, id.Gen, near[id.Dev])
		if err != nil {
			continue
		}
		if form, ok := formOf(opened.Path); ok && opened.Busy() {
			busy = append(busy, id)
		} else if ok {
			if f, err := u.Files.Identify(opened); err == nil && f.ID == id {
				versions = append(versions, r.read(f, filepath.Base(f.Path), form))
			}
		}
		_ = opened.Close()
	}
	if r.flush(); r.err == nil {
		r.err = u.withCredits(func(c credits) {
			for _, v := range versions {
				c.blame(nil, v, 0)
			}
		})
	}
	if r.err != nil {
		u.index.failures.Record(opScan.For(u.uid), r.err)
	}
	return busy
}

// formOf says how to read a file anywhere, and whether a person might copy code from it.
func formOf(path string) (extract.Form, bool) {
	if form := gitFormOf(path); form != extract.InProject {
		return form, true
	}
	isForeign := slices.ContainsFunc(strings.Split(filepath.Dir(path), "/"), func(name string) bool {
		return slices.Contains(foreignFolders, name)
	})
	return extract.InProject, !isForeign && !strings.Contains(path, "/pkg/mod/") && extract.Reads(filepath.Base(path))
}
