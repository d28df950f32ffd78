package boxtest

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"vigil/e2e/box"
)

// Missing ends a test that lacks a prerequisite: it fails with CI=true, and is skipped otherwise.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

var stage = sync.OnceValues(box.Stage)

// Stage returns the folder that `make stage` filled. A test that is not root, and so can make no box, ends here.
func Stage(tb testing.TB) string {
	tb.Helper()
	if os.Geteuid() != 0 {
		Missing(tb, "end-to-end tests need root; run `make test`")
	}
	dir, err := stage()
	Must(tb, err)
	return dir
}

// Build returns the path of a part of the stage that `make stage` leaves out, and has make build it if it is not there.
func Build(tb testing.TB, name string) (string, error) {
	tb.Helper()
	dir := Stage(tb)
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	_, err := box.Make("STAGE="+dir, path)
	return path, err
}

// Must ends the test if there is an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
