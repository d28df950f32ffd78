package boxtest

import (
	"io/fs"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/tools/txtar"

	"vigil/e2e/box"
)

// SetUpScript makes a box that lasts as long as a testscript file, and lays out the script's files in it.
func SetUpScript(env *testscript.Env, options box.Options) (*box.Box, error) {
	b, err := box.New(options)
	if err != nil {
		return nil, err
	}
	env.Defer(func() { finish(env.T().(testing.TB), b) })
	return b, LayScript(env, b)
}

// LayScript lays out a testscript file's files in a box.
func LayScript(env *testscript.Env, b *box.Box) error {
	var files []txtar.File
	archive := os.DirFS(env.WorkDir)
	err := fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(archive, name)
		files = append(files, txtar.File{Name: name, Data: data})
		return err
	})
	if err != nil {
		return err
	}
	return b.Lay(files)
}
