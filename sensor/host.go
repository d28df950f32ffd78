package sensor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// cgroup is the part of the machine that the sensor covers.
type cgroup struct {
	dir  string // in the file system
	name string // as /proc/PID/cgroup spells it
}

// checkHost says what the machine lacks, and what to do about it.
func checkHost(options Options, types *btf.Cache) (cgroup, error) {
	if os.Geteuid() != 0 {
		return cgroup{}, errors.New("loading the probes needs root: run `sudo vigild`")
	}
	if _, err := types.Kernel(); err != nil {
		return cgroup{}, fmt.Errorf("this kernel has no BTF: boot one built with CONFIG_DEBUG_INFO_BTF=y, as the stock kernels of Debian, Ubuntu and Fedora are: %w", err)
	}
	mounts, err := procfs.GetMounts()
	if err != nil {
		return cgroup{}, err
	}
	scope, err := findCgroup(mounts, options.Cgroup)
	if err != nil {
		return cgroup{}, err
	}
	return scope, ensureBPFFS(options.PinDir)
}

func findCgroup(mounts []*procfs.MountInfo, dir string) (_ cgroup, err error) {
	if dir != "" {
		if dir, err = filepath.Abs(dir); err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return cgroup{}, fmt.Errorf("find the cgroup: %w", err)
		}
	}
	mounted := false
	for _, mount := range mounts {
		if mount.FSType != "cgroup2" {
			continue
		}
		mounted = true
		if dir == "" {
			return cgroup{mount.MountPoint, mount.Root}, nil
		}
		if below, err := filepath.Rel(mount.MountPoint, dir); err == nil && filepath.IsLocal(below) {
			return cgroup{dir, path.Join(mount.Root, below)}, nil
		}
	}
	if mounted {
		return cgroup{}, fmt.Errorf("%s is not a cgroup v2 folder: `findmnt -t cgroup2` shows where those are", dir)
	}
	return cgroup{}, errors.New("cgroup v2 is not mounted: run `mount -t cgroup2 none /sys/fs/cgroup`, or boot with systemd.unified_cgroup_hierarchy=1")
}

// InScope reports whether a process is in the cgroup that the sensor covers.
func (s *Sensor) InScope(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	groups, _ := process.Cgroups() // a process that has gone is in none
	for _, group := range groups {
		if group.HierarchyID == 0 {
			return strings.HasPrefix(group.Path+"/", strings.TrimSuffix(s.cgroup.name, "/")+"/")
		}
	}
	return false
}

// Members lists the processes in the cgroup that the sensor covers.
func (s *Sensor) Members() (pids []int) {
	_ = filepath.WalkDir(s.cgroup.dir, func(dir string, entry fs.DirEntry, err error) error { // cgroups come and go meanwhile
		if err == nil && entry.IsDir() {
			list, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
			for field := range strings.FieldsSeq(string(list)) {
				if pid, _ := strconv.Atoi(field); pid > 0 {
					pids = append(pids, pid)
				}
			}
		}
		return nil
	})
	return pids
}

// ensureBPFFS mounts the BPF file system at its usual place, if the pins belong there and nothing has.
func ensureBPFFS(pins string) error {
	const usual = "/sys/fs/bpf"
	for dir := pins; ; dir = filepath.Dir(dir) {
		var stat unix.Statfs_t
		err := unix.Statfs(dir, &stat)
		switch {
		case errors.Is(err, os.ErrNotExist) && dir != filepath.Dir(dir):
		case err == nil && stat.Type == unix.BPF_FS_MAGIC:
			return nil
		case err == nil && dir == usual && unix.Mount("bpf", usual, "bpf", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=700") == nil:
			return nil
		default:
			return fmt.Errorf("%s is not in a BPF file system: run `mount -t bpf none %s`", pins, dir)
		}
	}
}

// tryFentry attaches an empty fentry program, which is quicker than failing with the real ones.
func tryFentry() error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Tracing, AttachType: ebpf.AttachTraceFEntry, AttachTo: "security_file_open", License: "Dual BSD/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if errors.Is(err, unix.EPERM) { // the library would blame the limit on locked memory, which no supported kernel applies
		return errors.New("this kernel does not permit it")
	} else if err != nil {
		return err
	}
	defer program.Close()
	attached, err := link.AttachTracing(link.TracingOptions{Program: program})
	if err != nil {
		return err
	}
	return attached.Close()
}

func hasUnixHooks(kernel *btf.Spec) bool {
	var hooks *btf.Enum
	return kernel.TypeByName("bpf_attach_type", &hooks) == nil &&
		slices.ContainsFunc(hooks.Values, func(hook btf.EnumValue) bool { return hook.Name == "BPF_CGROUP_UNIX_CONNECT" })
}
