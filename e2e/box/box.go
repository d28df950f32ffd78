// Package box is a throwaway developer's machine: private mounts, a network
// namespace wired only to a world of test hosts, a cgroup, and one user whose
// secrets are made up on the spot. Tests, benchmarks and the demo all use it.
//
// It needs root, and the programs that `make stage` puts together.
package box

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"vigil/e2e/space"
	"vigil/e2e/world"
)

// The user of a box, and where that user works.
const (
	UID  = 4711
	Home = "/home/dev"
	Repo = Home + "/shop"
)

// Options say what kind of box to make.
type Options struct {
	// Stage is the directory that `make stage` filled.
	Stage string
	// Release, if set, is the prefix of an earlier VIGIL, which the box runs until Upgrade.
	Release string
	// Unguarded leaves VIGIL out: what would start it or set it up does nothing.
	Unguarded bool
	// Unscoped starts vigild without --cgroup, so that it watches the whole
	// kernel. It is refused outside the virtual machines of `make test-kernels`.
	Unscoped bool
}

// Box is one machine and the world around it. Several can be in use at once.
type Box struct {
	Options
	World  *world.World
	Daemon *Daemon

	dir     string // holds the box's disk
	prefix  string // the installation that the box sees at /opt/vigil
	project string // where the user works
	cgroup  string
	machine *space.Space
	values  map[string]string // what templates may name
	hooked  bool

	janitor  *exec.Cmd
	lifeline io.Closer
}

// New makes a box and boots it. The daemon is not started.
func New(options Options) (_ *Box, err error) {
	if options.Unscoped && !InVM() {
		return nil, errors.New("an unscoped vigild would guard this machine's own agents; use `make test-kernels`")
	}
	cgroups, err := cgroupRoot()
	if err != nil {
		return nil, err
	}
	b := &Box{Options: options, project: Repo}
	b.Daemon = &Daemon{box: b}
	// Unlike /tmp this is on a disk, where inode numbers are reused as they are in a home.
	if b.dir, err = os.MkdirTemp("/var/tmp", "vigil-box-"); err != nil {
		return nil, err
	}
	b.cgroup = filepath.Join(cgroups, filepath.Base(b.dir))
	if err := b.hireJanitor(); err != nil {
		return nil, errors.Join(err, os.Remove(b.dir))
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.Close())
		}
	}()
	if b.World, err = world.New(b.dir); err != nil {
		return nil, err
	}
	if err := errors.Join(b.install(), b.installVigil()); err != nil {
		return nil, err
	}
	if err := b.boot(); err != nil {
		return nil, err
	}
	return b, b.moveIn()
}

// Close ends every process of the box and removes all trace of it.
func (b *Box) Close() error {
	err := errors.Join(b.lifeline.Close(), b.janitor.Wait())
	if b.machine != nil {
		b.machine.Close()
	}
	if b.World != nil {
		b.World.Close()
	}
	return err
}

// Mounts, pins and addresses end with the box's namespaces. The rest is left to
// a janitor, who sets to work when his input closes. That happens however this
// process ends.
const janitor = `
trap '' HUP INT TERM
read -r _
while [ -d "$1" ]; do
	echo 1 >"$1/cgroup.kill"
	find "$1" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.02
done
rm -rf "$2"`

func (b *Box) hireJanitor() (err error) {
	b.janitor = exec.Command("/bin/sh", "-c", janitor, "janitor", b.cgroup, b.dir)
	b.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if b.lifeline, err = b.janitor.StdinPipe(); err != nil {
		return err
	}
	return b.janitor.Start()
}

func cgroupRoot() (string, error) {
	mounts, err := procfs.GetMounts()
	if err != nil {
		return "", err
	}
	for _, m := range mounts {
		if m.FSType == "cgroup2" {
			return m.MountPoint, nil
		}
	}
	return "", errors.New("cgroup v2 is not mounted")
}

// InVM reports whether this kernel was booted only to run the tests.
func InVM() bool {
	line, _ := os.ReadFile("/proc/cmdline")
	return slices.Contains(strings.Fields(string(line)), "vigil.test_vm")
}

// Stage returns the stage that the Makefile named, or else has make build one.
func Stage() (string, error) {
	if dir := os.Getenv("VIGIL_STAGE"); dir != "" {
		return dir, nil
	}
	root, err := Make("stage")
	return filepath.Join(root, "build", "stage"), err
}

// Make runs make in the module's root folder, and returns that folder.
func Make(args ...string) (root string, err error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root = strings.TrimSpace(string(module))
	if out, err := exec.Command("make", append([]string{"-s", "-C", root}, args...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("make %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return root, nil
}

// Service starts one of the world's mock services on the box, until the next reboot.
func (b *Box) Service(name string) error {
	return b.World.Service(b.machine, name, UID)
}
