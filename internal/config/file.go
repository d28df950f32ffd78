package config

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"vigil/internal/support/atomicfile"
	"vigil/internal/support/health"
	"vigil/internal/support/rootonly"
)

// example is the configuration file with every key commented out.
//
//go:embed config.toml
var example []byte

// settle is how long a file must rest before it is read: editors save in steps.
const settle = 100 * time.Millisecond

// File is the machine's configuration file, with a copy of its last good content
// that outlasts the daemon.
type File struct {
	path, lastGood string
	log            *slog.Logger
	inForce        []byte

	mu               sync.Mutex
	mistake, unwatch error
}

// Open returns the configuration to start with: the file's, else the last good
// one, else the defaults. In a folder with no file, it leaves the example.
func Open(dir, stateDir string, log *slog.Logger) (*File, Config) {
	f := &File{path: filepath.Join(dir, FileName), lastGood: filepath.Join(stateDir, "last-good-"+FileName), log: log}
	// The modes let `vigil replay` read it without root.
	if _, err := os.Lstat(f.path); errors.Is(err, fs.ErrNotExist) && os.MkdirAll(dir, 0o755) == nil {
		_ = os.WriteFile(f.path, example, 0o644) // only a convenience, and /etc may be read-only
	}
	var config Config
	use := func(c Config) error {
		config = c
		return nil
	}
	if f.reload(use); f.mistake != nil {
		if data, err := read(f.lastGood); err == nil {
			if last, err := Parse(f.lastGood, data); err == nil {
				config, f.inForce = last, data
			}
		}
	}
	return f, config
}

// Load reads the configuration in a folder once. No file means the defaults.
func Load(dir string) (Config, error) {
	path := filepath.Join(dir, FileName)
	data, err := read(path)
	if err != nil {
		return Config{}, err
	}
	return Parse(path, data)
}

// read returns nothing, and not nil, for a missing file.
func read(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return []byte{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, &Mistake{File: path, Text: err.Error()}
	}
	if stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return nil, &Mistake{File: path, Text: "not a regular file"}
	}
	// Whoever can write the file can make any host a home.
	if (stat.Uid != 0 && int(stat.Uid) != os.Geteuid()) || rootonly.OtherWriters(path, &stat) != "" {
		return nil, &Mistake{File: path, Text: "others than root can change it, agents too; run `sudo chown root: FILE; sudo chmod 644 FILE`"}
	}
	return io.ReadAll(io.LimitReader(file, maxSize+1))
}

func (f *File) reload(apply func(Config) error) {
	err := f.putInForce(apply)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && (f.mistake == nil || f.mistake.Error() != err.Error()) {
		f.log.Warn("keeping the last good configuration", "error", err)
	}
	f.mistake = err
}

func (f *File) putInForce(apply func(Config) error) error {
	data, err := read(f.path)
	if err != nil || (f.inForce != nil && bytes.Equal(data, f.inForce)) {
		return err
	}
	config, err := Parse(f.path, data)
	if err != nil {
		return err
	}
	if err := apply(config); err != nil {
		return &Mistake{File: f.path, Text: err.Error()}
	}
	f.inForce = data
	f.log.Info("configuration in force", "file", f.path)

	if err := atomicfile.WritePrivate(f.lastGood, data); err != nil {
		f.log.Warn("cannot keep a copy of the configuration", "error", err)
	}
	return nil
}

// Follow calls apply with each new good configuration, until ctx ends.
func (f *File) Follow(ctx context.Context, apply func(Config) error) {
	if err := f.follow(ctx, apply); err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.unwatch = err
	}
}

func (f *File) follow(ctx context.Context, apply func(Config) error) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	// Folders are watched, since a save may replace the file, or the folder itself.
	dir := filepath.Dir(f.path)
	if err := watcher.Add(filepath.Dir(dir)); err != nil {
		return err
	}
	var target string // of a symbolic link
	for rested := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			if event.Name == dir || event.Name == target || filepath.Dir(event.Name) == dir {
				rested.Reset(settle)
			}
		case lost := <-watcher.Errors:
			f.log.Debug("may have missed a change to the configuration", "error", lost)
			rested.Reset(settle)
		case <-rested.C:
			if target, err = filepath.EvalSymlinks(f.path); err != nil {
				target = f.path
			}
			for _, folder := range []string{dir, filepath.Dir(target)} {
				if err := watcher.Add(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			f.reload(apply)
		}
	}
}

// Warnings says if what is in the file may not be what is in force.
func (f *File) Warnings() (warnings []health.Warning) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mistake != nil {
		warnings = append(warnings, health.ConfigInvalid.Warnf("%v. The last good configuration stays in force.", f.mistake))
	}
	if f.unwatch != nil {
		warnings = append(warnings, health.ConfigUnwatched.Warnf(
			"Changes to %s go unnoticed (%v). Restart vigild after each.", f.path, f.unwatch))
	}
	return warnings
}
