package keepers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"vigil/internal/secrets/release"
	"vigil/internal/support/userfs"
)

// A file that an agent wrote is genuine if its content is that of its makers' original, which is then all that can
// run. The originals are the wheels that came with the interpreter, and the releases in the person's registries.

const (
	// maxRelease bounds an archive, and maxProgram a file that is compared with one.
	maxRelease, maxProgram = 64 << 20, 256 << 20
	// maxTemplate bounds a file that an installer fills in.
	maxTemplate = 2048
	// fetchTimeout bounds the download of one release, for which the call waits.
	fetchTimeout = 20 * time.Second
)

// Package is a published package that is part of a tool, or that the tool loads whenever it is installed.
type Package struct {
	Name string `toml:"name"`
	// Roots are the folders that it is unpacked in, and Files its files there.
	Roots []string `toml:"roots"`
	Files string   `toml:"files"`
	// As is the name in the release of a file that is installed under another.
	As string `toml:"as"`
}

// Releases says where the originals of a tool's packages are. {name}, {base}, {version} and {arch} stand for
// a package's name, that without its scope, its version and the machine's processor.
type Releases struct {
	// Manifest matches the files in a package's root, one of which gives the Version, a regular expression.
	Manifest string `toml:"manifest"`
	Version  string `toml:"version"`
	// Path is under a registry. It is the archive's, or that of a page in which the regular expression Link finds it.
	Path string `toml:"path"`
	Link string `toml:"link"`
}

// Seen is the version of a file that a process has opened.
type Seen struct {
	Path  string
	Inode uint64
	Ctime int64
}

// originals compares one run's files with their originals. Only isBundled is safe for concurrent use.
type originals struct {
	run *run

	bundleOnce sync.Once
	bundle     [][]string
	releases   map[member][]string
}

// genuineAsSeen reports whether the file is still what was seen, and genuine.
func (o *originals) genuineAsSeen(seen Seen) bool {
	f, err := o.run.user.FS.Open(seen.Path)
	if err != nil {
		return false
	}
	defer f.Close()
	return f.Info.Ino == seen.Inode && f.Info.Ctime == seen.Ctime && o.genuine(f)
}

// genuine reports whether a file of the run's is its makers', whoever put it there.
func (o *originals) genuine(f *userfs.File) bool {
	if o.fitsTemplate(f) || o.isBundled(f) || o.isFromMaker(f) {
		return true
	}
	for _, m := range o.members(f.Path) {
		if entry := o.entryOf(f, m.name); entry != "" && o.isPublished(m, entry) {
			return true
		}
	}
	return false
}

// fitsTemplate reports whether a file is one of the few lines that an installer writes, as to start the tool.
func (o *originals) fitsTemplate(f *userfs.File) bool {
	if len(o.run.tool.Templates) == 0 || f.Info.Size > maxTemplate {
		return false
	}
	text, err := f.ReadAll(maxTemplate)
	return err == nil && !f.Changed() && slices.ContainsFunc(o.run.tool.Templates, func(e string) bool { return o.run.rules.patterns[e].Match(text) })
}

// isBundled reports whether a file is one of the wheels that came with the interpreter, or is in one.
func (o *originals) isBundled(f *userfs.File) bool {
	var names []string
	for _, m := range o.members(f.Path) {
		names = append(names, m.name)
	}
	if slices.Contains(o.run.archives, f.Path) {
		names = append(names, wholeArchive)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		entry := o.entryOf(f, name)
		return slices.ContainsFunc(o.bundled(), func(entries []string) bool { return has(entries, entry) })
	})
}

// wholeArchive is the name under which an archive stands among its own entries.
const wholeArchive = "/"

// bundled returns the sorted entries of each wheel that came with the interpreter.
func (o *originals) bundled() [][]string {
	o.bundleOnce.Do(func() {
		for f := range personsFiles(o.run, o.run.tool.Bundled, nil) {
			o.bundle = append(o.bundle, o.run.table.memo.get(o.run.UID, versionOf("entries", f), func() []string {
				archive, _ := f.ReadAll(maxRelease) // what is cut short cannot be listed
				if entries := o.list(archive); entries != nil && !f.Changed() {
					return slices.Sorted(slices.Values(append(entries, release.Entry(wholeArchive, sha256.Sum256(archive)))))
				}
				return nil
			}))
		}
	})
	return o.bundle
}

// isFromMaker reports whether a file is one that a program of the person's holds whole, to write it out.
func (o *originals) isFromMaker(f *userfs.File) bool {
	for pattern, maker := range o.run.tool.Generated {
		if !userfs.Matches([]string{pattern}, f.Path) {
			continue
		}
		text, err := f.ReadAll(maxAnswer)
		if err != nil || f.Changed() {
			return false
		}
		for program := range personsFiles(o.run, []string{maker}, nil) {
			if o.run.table.memo.get(o.run.UID, versionOf(fmt.Sprintf("holds %x", sha256.Sum256(text)), program), func() []string {
				return findIn(program, text)
			}) != nil {
				return true
			}
		}
	}
	return false
}

// findIn returns the program's path if it holds the text.
func findIn(program *userfs.File, text []byte) []string {
	reader, err := program.Reader()
	if err != nil {
		return nil
	}
	defer reader.Close()
	piece := make([]byte, maxAnswer+len(text))
	for at := int64(0); err == nil && at < maxProgram; at += maxAnswer {
		var n int
		if n, err = reader.ReadAt(piece, at); bytes.Contains(piece[:n], text) {
			return []string{program.Path}
		}
	}
	return nil
}

// member is a file's place in a package.
type member struct {
	pkg        *Package
	root, name string
}

// members returns the places that a path can have in the tool's packages. It does no I/O.
func (o *originals) members(path string) (members []member) {
	for i := range o.run.tool.Packages {
		pkg := &o.run.tool.Packages[i]
		for root := range userfs.Above(filepath.Dir(path)) {
			name := strings.TrimPrefix(path, root+"/")
			if doublestar.MatchUnvalidated(pkg.Files, name) && userfs.Matches(pkg.Roots, root) {
				members = append(members, member{pkg, root, cmp.Or(pkg.As, name)})
			}
		}
	}
	return members
}

// entryOf returns the entry that a file would have in a release, or "".
func (o *originals) entryOf(f *userfs.File, name string) string {
	entry := o.run.table.digests.get(o.run.UID, versionOf(name, f), func() []string {
		reader, err := f.Reader()
		if err != nil {
			return nil
		}
		defer reader.Close()
		digest := sha256.New()
		if _, err := io.Copy(digest, io.LimitReader(reader, maxProgram)); err != nil || f.Changed() {
			return nil
		}
		return []string{release.Entry(name, [sha256.Size]byte(digest.Sum(nil)))}
	})
	if f.Busy() { // a mapping can change it without a new ctime
		return ""
	}
	return strings.Join(entry, "")
}

// versionOf words a question about one version of a file, for a memo.
func versionOf(question string, f *userfs.File) []string {
	return []string{question, f.Path, fmt.Sprint(f.Info.Ino, f.Info.Ctime, f.Info.Size)}
}

func has(sorted []string, entry string) bool {
	_, found := slices.BinarySearch(sorted, entry)
	return found
}

// isPublished reports whether an entry is in the release that its package's manifest names.
func (o *originals) isPublished(m member, entry string) bool {
	m.name = ""
	if has(o.releases[m], entry) {
		return true
	}
	if o.hasLinks(m.root) {
		return false
	}
	if o.releases == nil {
		o.releases = map[member][]string{}
	}
	o.releases[m] = o.fetchRelease(m) // also if it is known: the run may be upgrading itself
	return has(o.releases[m], entry)
}

// hasLinks reports whether a folder of a package leads elsewhere, where the tool's loads would not be followed.
func (o *originals) hasLinks(root string) bool {
	return slices.ContainsFunc([]string{"bin", "lib", "dist"}, func(name string) bool {
		_, err := o.run.user.FS.Readlink(filepath.Join(root, name))
		return err == nil
	})
}

// fetchRelease returns the sorted entries of a package's release. The version is all that an agent chooses of the request.
func (o *originals) fetchRelease(m member) []string {
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	name := strings.ReplaceAll(m.pkg.Name, "{arch}", arch)
	version := o.versionAt(userfs.Literal(m.root) + "/" + strings.ReplaceAll(o.run.tool.Releases.Manifest, "{name}", name))
	if version == "" {
		return nil
	}
	fill := func(text string, quote func(string) string) string {
		return strings.NewReplacer("{name}", quote(name), "{base}", quote(filepath.Base(name)), "{version}", quote(version)).Replace(text)
	}
	normal := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "_", "-")) }
	path, link := fill(o.run.tool.Releases.Path, normal), fill(o.run.tool.Releases.Link, regexp.QuoteMeta)
	role := Role{table: o.run.table, run: o.run.again()}
	role.settings = role.run.gather(context.Background())
	for _, registry := range role.registries() {
		if entries := o.run.table.memo.get(o.run.UID, []string{"release", registry, path, link}, func() []string {
			entries := o.list(registryClient(role).download(registry, path, link))
			slices.Sort(entries)
			return entries
		}); entries != nil {
			return entries
		}
	}
	return nil
}

// versionAt returns the version that the first of these manifests gives, or "".
func (o *originals) versionAt(pattern string) string {
	for _, path := range o.run.user.FS.Glob(pattern, maxCode) {
		if f, err := o.run.user.FS.Open(path); err == nil {
			versions := grep(o.run, f, o.run.tool.Releases.Version)
			if _ = f.Close(); len(versions) > 0 {
				return versions[0]
			}
		}
	}
	return ""
}

// list returns an archive's entries, or nil.
func (o *originals) list(archive []byte) []string {
	if len(archive) == 0 {
		return nil
	}
	entries, _ := o.run.table.inspector.ListRelease(o.run.UID, archive) // with no entries, nothing is genuine
	return entries
}

// download fetches an archive from a registry, directly or by a link in a page. It returns nil if that fails.
func (c registryClient) download(registry, path, link string) []byte {
	base, err := baseOf(c.run, registry)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	at := base.JoinPath(path)
	body := c.get(ctx, base, at)
	if link == "" {
		return body
	}
	pattern, err := regexp.Compile(link)
	if err != nil {
		return nil
	}
	match := pattern.FindSubmatch(body)
	if match == nil {
		return nil
	}
	if at, err = at.Parse(string(match[len(match)-1])); err != nil {
		return nil
	}
	return c.get(ctx, base, at)
}

// get returns the body at a URL, through its redirects, or nil.
func (c registryClient) get(ctx context.Context, base, at *url.URL) []byte {
	transport := c.run.transport()
	for range maxHops {
		response, err := c.request(ctx, transport, base, at)
		if err != nil {
			return nil
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, maxRelease))
		if _ = response.Body.Close(); err == nil && response.StatusCode == http.StatusOK {
			return body
		}
		if at, err = response.Location(); err != nil {
			return nil
		}
	}
	return nil
}
