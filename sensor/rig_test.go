package sensor

import (
	"bufio"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"vigil/e2e/space"
	"vigil/internal/support/veth"
)

// outside is routed to a cable that leads nowhere.
const outside = "192.0.2.7"

// rig is a sensor on a cgroup of its own, in private mount and network namespaces.
type rig struct {
	*Sensor
	t       *testing.T
	space   *space.Space
	options Options
	dir     string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	t.Helper()
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("needs root")
	}
	mounts, err := procfs.GetMounts()
	must(t, err)
	root, err := findCgroup(mounts, "")
	must(t, err)
	group, err := os.MkdirTemp(root.dir, "vigil-sensor-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.Remove(group)) })

	r := &rig{t: t, dir: t.TempDir(), options: Options{PinDir: "/sys/fs/bpf/vigil", Cgroup: group}}
	r.space, err = space.New(unix.CLONE_NEWNS | unix.CLONE_NEWNET)
	must(t, err)
	t.Cleanup(r.space.Close)
	must(t, r.space.Do(func() error {
		must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
		must(t, unix.Mount("bpf", "/sys/fs/bpf", "bpf", 0, ""))
		own, err := os.Open("/proc/thread-self/ns/net")
		must(t, err)
		defer own.Close()
		must(t, veth.Add("near", "far", own))
		return veth.Up("near", netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1"))
	}))
	r.open()
	t.Cleanup(func() {
		must(t, r.Close())
		must(t, r.space.Do(func() error { return Unpin(r.options.PinDir) }))
	})
	return r
}

func (r *rig) open() {
	r.t.Helper()
	must(r.t, r.space.Do(func() (err error) {
		r.Sensor, err = Open(r.options)
		return err
	}))
	must(r.t, r.SetNames([]Name{{Match: MatchFile, Text: ".env", Prefix: true, Role: RoleSource}}))
}

// shell is a bash in the rig that runs what it is told.
type shell struct {
	Process
	t   *testing.T
	in  io.Writer
	out *bufio.Reader
}

// shell starts one. With an enrolment it is followed, and any first fact of its call is judged.
func (r *rig) shell(as *Enrolment) *shell {
	r.t.Helper()
	group, err := os.Open(r.options.Cgroup)
	must(r.t, err)
	defer group.Close()
	cmd := exec.Command("bash", "--norc")
	cmd.Dir, cmd.SysProcAttr = r.dir, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(group.Fd())}
	in, err := cmd.StdinPipe()
	must(r.t, err)
	out, err := cmd.StdoutPipe()
	must(r.t, err)
	must(r.t, r.space.Do(cmd.Start))
	r.t.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	s := &shell{t: r.t, in: in, out: bufio.NewReader(out)}
	s.run("true")
	if as != nil {
		s.Process, _, err = r.Enrol(cmd.Process.Pid, *as)
		must(r.t, err)
		s.run("true")
		r.settle(s, Judgement{Facts: 1})
	}
	return s
}

func (s *shell) run(command string) bool {
	s.t.Helper()
	fmt.Fprintf(s.in, "{ %s\n} >/dev/null 2>&1; echo $?\n", command)
	status, err := s.out.ReadString('\n')
	must(s.t, err)
	return strings.TrimSpace(status) == "0"
}

// sends reports whether the gate lets a datagram out.
func (s *shell) sends() bool { return s.run("echo hello >/dev/udp/" + outside + "/9") }

func (r *rig) events() (all []Event) {
	r.t.Helper()
	_, err := r.Drain(func(e Event) { all = append(all, e) })
	must(r.t, err)
	return all
}

// settle counts all of a call's facts that are in the ring, beside those in the judgement.
func (r *rig) settle(s *shell, j Judgement) Standing {
	r.t.Helper()
	for _, e := range r.events() {
		if e.Fact && e.Call == s.Call {
			j.Facts++
		}
	}
	standing, err := r.Judge(s.Call, j)
	must(r.t, err)
	return standing
}

func (r *rig) file(name string) FileID {
	r.t.Helper()
	file, err := os.OpenFile(filepath.Join(r.dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(r.t, err)
	defer file.Close()
	_, err = file.WriteString("some text\n")
	must(r.t, err)
	id, _, err := r.Files().Identify(file)
	must(r.t, err)
	return id
}

func only[W any](events []Event) (found []W) {
	for _, e := range events {
		if what, ok := e.What.(W); ok {
			found = append(found, what)
		}
	}
	return found
}
