package undo

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // git's name for a blob
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"vigil/internal/support/userfs"
)

// lfsPointer is the blob that Git LFS commits in place of a file, given its SHA-256 and its size.
const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"

func blobOf(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...))) //nolint:gosec // as above
}

// hasSize reports whether the file had that size, or may have had.
func (e Entry) hasSize(size int64) bool { return e.Size == 0 || e.Size == uint32(size) }

// matches reports whether content is what the file held.
func (e Entry) matches(content []byte) bool {
	if e.Copy != "" {
		return nameOf(content) == e.Copy
	}
	return e.hasSize(int64(len(content))) && (blobOf(content) == e.Blob || blobOf(withLF(content)) == e.Blob ||
		blobOf(fmt.Appendf(nil, lfsPointer, nameOf(content), len(content))) == e.Blob)
}

func withLF(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
func withCRLF(text []byte) []byte {
	return bytes.ReplaceAll(withLF(text), []byte("\n"), []byte("\r\n"))
}

// objects is the stored content of one repository.
type objects struct{ dir, emptyRepository string }

func objectsOf(root, emptyRepository string) objects {
	self := userfs.New(uint32(os.Geteuid()))
	_, dir := rootOf(self, root)
	if common, err := self.ReadFile(filepath.Join(dir, "commondir"), 4096); err == nil { // a linked work tree
		dir = absolute(dir, strings.TrimSpace(string(common)))
	}
	return objects{dir, emptyRepository}
}

// open returns the bytes that a committed file had in the work tree. Where those were not the blob's own, it does
// what a checkout would have done, without the programs that a checkout runs.
func (o objects) open(ctx context.Context, entry Entry) (io.ReadCloser, error) {
	git, err := gitCommand(ctx, o.emptyRepository, []string{"GIT_OBJECT_DIRECTORY=" + filepath.Join(o.dir, "objects")}, "cat-file", "blob", entry.Blob)
	if err != nil {
		return nil, err
	}
	blob, err := git.Output()
	if err != nil || blobOf(blob) != entry.Blob {
		return nil, fmt.Errorf("git no longer has its content, blob %.12s", entry.Blob)
	}
	var (
		sum  string
		size int64
	)
	if _, err := fmt.Sscanf(string(blob), lfsPointer, &sum, &size); err == nil && len(sum) == 2*sha256.Size && entry.hasSize(size) {
		return o.openLarge(sum, size)
	}
	if !entry.hasSize(int64(len(blob))) {
		blob = withCRLF(blob)
	}
	if !entry.hasSize(int64(len(blob))) {
		return nil, errors.New("its exact bytes cannot be restored, as git converted them on the way in. " +
			"`git checkout` gives git's version, but runs any filter that the repository's configuration names")
	}
	return io.NopCloser(bytes.NewReader(blob)), nil
}

// openLarge returns a file from Git LFS's local store.
func (o objects) openLarge(sum string, size int64) (io.ReadCloser, error) {
	file, err := os.OpenFile(filepath.Join(o.dir, "lfs/objects", sum[:2], sum[2:4], sum), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, fmt.Errorf("its content cannot be restored, as Git LFS has no local copy: %w", err)
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, size+1)); err != nil || hex.EncodeToString(hash.Sum(nil)) != sum {
		return nil, errors.Join(errors.New("its content cannot be restored, as the local copy in Git LFS is damaged"), file.Close())
	}
	return file, nil
}
