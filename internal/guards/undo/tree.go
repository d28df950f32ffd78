package undo

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"vigil/internal/support/userfs"
)

// Modes, as git has them.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
)

// tree is a work tree as it is now.
type tree struct {
	root string
	// indexed are the files in git's index, and committed those of them that have not changed since.
	indexed, committed map[string]Entry
	// doubtful are the files that git takes for unchanged, though a filter or a flag may hide a difference.
	doubtful []string
	// others are all the rest that git does not ignore.
	others []string
	// encrypted is true of the files that a filter such as git-crypt keeps secret.
	encrypted map[string]bool
}

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// rootOf returns the repository that a folder is in, or else the folder, with the repository's git folder.
func rootOf(user *userfs.User, dir string) (root, gitDir string) {
	for above := range userfs.Above(dir) {
		gitDir = filepath.Join(above, ".git")
		if _, info, err := user.Stat(gitDir); err == nil && info.IsDir() {
			return above, gitDir
		}
		if link, err := user.ReadFile(gitDir, 4096); err == nil { // a linked work tree, or a submodule
			return above, absolute(above, strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")))
		}
	}
	return dir, ""
}

// survey lists a work tree. Where git cannot, it walks.
func (s *Store) survey(ctx context.Context, user *userfs.User, dir string) (tree, error) {
	root, gitDir := rootOf(user, dir)
	t := tree{root: root, indexed: map[string]Entry{}, committed: map[string]Entry{}, encrypted: map[string]bool{}}
	if gitDir != "" && s.askGit(ctx, user, gitDir, &t) == nil {
		return t, nil
	}
	if root == user.Home || root == "/" {
		return t, fmt.Errorf("%s is no project's folder", root)
	}
	skip := func(dir string) bool {
		return strings.HasPrefix(filepath.Base(dir), ".") || filepath.Base(dir) == "node_modules"
	}
	for file, entry := range user.Walk(root, userfs.Limits{Depth: 32, Entries: 2 * maxFiles, Skip: skip}) {
		if entry.Type().IsRegular() {
			t.others = append(t.others, strings.TrimPrefix(file, root+"/"))
		}
	}
	return t, ctx.Err()
}

// askGit has git compare the work tree with its index, and write nothing.
func (s *Store) askGit(ctx context.Context, user *userfs.User, gitDir string, t *tree) error {
	env := []string{"GIT_WORK_TREE=" + t.root, "GIT_INDEX_FILE=" + gitDir + "/index", "HOME=" + user.Home}
	ask := func(input []string, args ...string) ([]string, error) {
		git, err := gitCommand(ctx, s.emptyRepository, env, append([]string{"-c", "core.attributesFile=" + gitDir + "/info/attributes"}, args...)...)
		if err != nil {
			return nil, err
		}
		git.Dir, git.SysProcAttr, git.Stdin = t.root, user.Sandbox(), strings.NewReader(strings.Join(input, "\x00"))
		out, err := git.Output()
		return strings.Split(string(out), "\x00"), err
	}

	var (
		listing, converted []string
		asking             errgroup.Group
	)
	asking.Go(func() (err error) {
		args := []string{"ls-files", "-z", "-v", "--stage", "--debug", "--modified", "--others", "--exclude-standard"}
		if _, _, err := user.Stat(gitDir + "/info/exclude"); err == nil {
			args = append(args, "--exclude-from="+gitDir+"/info/exclude")
		}
		listing, err = ask(nil, args...)
		return err
	})
	asking.Go(func() (err error) {
		converted, err = ask(nil, "ls-files", "-z", "--", ":(exclude,attr:!filter !ident !working-tree-encoding)", ":(exclude,attr:filter=lfs)")
		converted = converted[:max(0, len(converted)-1)]
		return err
	})
	if err := asking.Wait(); err != nil {
		return err
	}
	t.read(listing)
	if len(converted) == 0 {
		return nil
	}
	for _, file := range converted {
		t.doubt(file)
	}
	filters, err := ask(converted, "check-attr", "-z", "--stdin", "filter")
	for i := 0; i+2 < len(filters); i += 3 { // the file, the attribute and its value
		t.encrypted[filters[i]] = strings.Contains(filters[i+2], "crypt") || strings.Contains(filters[i+2], "sops")
	}
	return err
}

// read takes in the records of ls-files. What --debug says of one is at the start of the next.
func (t *tree) read(records []string) {
	for i, record := range records[:len(records)-1] {
		_, record = cutDebug(record)
		tag, rest, _ := strings.Cut(record, " ")
		about, file, _ := strings.Cut(rest, "\t")
		fields := strings.Fields(about)
		switch {
		case tag == "?" && !strings.HasSuffix(rest, "/"):
			t.others = append(t.others, rest)
		case strings.EqualFold(tag, "H") && len(fields) == 3 && slices.Contains([]string{modeFile, modeExecutable, modeLink}, fields[0]):
			size, _ := cutDebug(records[i+1])
			t.indexed[file] = Entry{Path: file, Mode: fields[0], Blob: fields[1], Size: size}
			t.committed[file] = t.indexed[file]
			assumedUnchanged, sizeUnknown := tag == "h", size == 0 && fields[1] != blobOf(nil)
			if assumedUnchanged || sizeUnknown {
				t.doubt(file)
			}
		case strings.EqualFold(tag, "C") || strings.EqualFold(tag, "M"):
			if last := len(t.doubtful) - 1; last >= 0 && t.doubtful[last] == file {
				t.doubtful = t.doubtful[:last]
			}
			delete(t.committed, file)
			t.others = append(t.others, file)
		}
	}
}

// cutDebug takes the lines of --debug off the start of a record, and returns the size that they give, or else 0.
func cutDebug(record string) (size uint32, rest string) {
	for strings.HasPrefix(record, "  ") {
		var line string
		line, record, _ = strings.Cut(record, "\n")
		if field, ok := strings.CutPrefix(line, "  size: "); ok {
			field, _, _ = strings.Cut(field, "\t")
			parsed, _ := strconv.ParseUint(field, 10, 32)
			size = uint32(parsed)
		}
	}
	return size, record
}

// doubt notes that a committed file may not hold its blob's bytes.
func (t *tree) doubt(file string) {
	if _, committed := t.committed[file]; committed {
		delete(t.committed, file)
		t.doubtful = append(t.doubtful, file)
	}
}
