package undo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"vigil/internal/support/rootonly"
)

// gitCommand returns a git that can start no other program. Filters, monitors, hooks and remotes to fetch from are
// all named in configuration, which an agent can write. So git is given an empty repository, no configuration and
// none of the caller's environment, and env points it at only the index or the objects that it is to read.
func gitCommand(ctx context.Context, emptyRepository string, env []string, args ...string) (*exec.Cmd, error) {
	program, err := systemGit()
	if err != nil {
		return nil, err
	}
	git := exec.CommandContext(ctx, program, args...)
	git.Dir = emptyRepository
	git.Env = append([]string{"GIT_DIR=" + emptyRepository, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0"}, env...)
	return git, nil
}

// systemGit returns a git that only root can change.
func systemGit() (string, error) {
	for _, dir := range append([]string{"/usr/bin"}, filepath.SplitList(os.Getenv("PATH"))...) {
		program, err := exec.LookPath(filepath.Join(dir, "git"))
		if err == nil && filepath.IsAbs(program) && rootonly.Check(program) == nil {
			return program, nil
		}
	}
	return "", errors.New("no git is installed where only root can change it")
}

// makeEmptyRepository makes the least that git takes for one, readable by every user.
func makeEmptyRepository(dir string) error {
	err := errors.Join(os.MkdirAll(dir+"/objects", 0o755), os.MkdirAll(dir+"/refs", 0o755), os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/main\n"), 0o644))
	return errors.Join(err, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error { // whatever the umask
		if err == nil && entry.IsDir() {
			return os.Chmod(name, 0o755)
		}
		return errors.Join(err, os.Chmod(name, 0o644))
	}))
}
