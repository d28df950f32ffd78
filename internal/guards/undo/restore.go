package undo

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Restore carries out a plan with the rights of the calling process, and returns how many files it put back.
// It writes nothing outside root, whatever links have been planted, and goes on past a file that fails.
// It runs nothing but the system's git, in the [Store.EmptyRepository].
func Restore(ctx context.Context, root, emptyRepository string, steps []Step, copyOf func(name string) ([]byte, error)) (restored int, err error) {
	if err := os.MkdirAll(root, 0o777); err != nil {
		return 0, err
	}
	tree, err := os.OpenRoot(root)
	if err != nil {
		return 0, err
	}
	defer tree.Close()
	committed := objectsOf(root, emptyRepository)
	open := func(entry Entry) (io.ReadCloser, error) {
		if entry.Copy == "" {
			return committed.open(ctx, entry)
		}
		content, err := copyOf(entry.Copy)
		return io.NopCloser(bytes.NewReader(content)), err
	}
	for _, step := range steps {
		content, failure := open(step.Entry)
		if failure == nil {
			failure = errors.Join(put(tree, step.Entry, content), content.Close())
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", step.Path, failure))
			continue
		}
		restored++
	}
	return restored, err
}

func put(tree *os.Root, entry Entry, content io.Reader) (err error) {
	if err := tree.MkdirAll(filepath.Dir(entry.Path), 0o777); err != nil {
		return err
	}
	fresh := filepath.Join(filepath.Dir(entry.Path), ".vigil-undo-"+rand.Text())
	switch entry.Mode {
	case modeLink:
		var target []byte
		if target, err = io.ReadAll(content); err == nil {
			err = tree.Symlink(string(target), fresh)
		}
	case modeExecutable:
		err = create(tree, fresh, content, 0o777)
	default:
		err = create(tree, fresh, content, 0o666)
	}
	if err == nil {
		err = tree.Rename(fresh, entry.Path)
	}
	if err != nil {
		_ = tree.Remove(fresh) // it may never have been made
	}
	return err
}

func create(tree *os.Root, name string, content io.Reader, mode os.FileMode) error {
	file, err := tree.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
