package sensor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

var asCall = &Enrolment{Call: true}

func TestReadingASourceShutsTheGateUntilJudged(t *testing.T) {
	r := newRig(t)
	r.file(".env.local")
	call := r.shell(asCall)
	if !call.sends() {
		t.Fatal("a clean call cannot send")
	}
	call.run("cat .env.local")
	if call.sends() {
		t.Fatal("the call sent before the daemon had read anything")
	}
	if standing := r.settle(call, Judgement{}); standing.Unjudged != 0 || !call.sends() {
		t.Fatalf("a call that was judged harmless is still shut: %+v", standing)
	}
	call.run("cat .env.local")
	r.settle(call, Judgement{Exposed: true, Grown: true})
	if call.sends() {
		t.Fatal("an exposed call sent")
	}
}

func TestAClearanceEndsWithTheNextSource(t *testing.T) {
	r := newRig(t)
	call := r.shell(asCall)
	r.settle(call, Judgement{Exposed: true, Grown: true})
	call.run("exec 7>/dev/udp/" + outside + "/9; echo one >&7")
	packets := only[Packet](r.events())
	if len(packets) != 1 || !packets[0].Held || packets[0].To.String() != outside+":9" {
		t.Fatalf("want one held packet, got %+v", packets)
	}
	standing, err := r.Judge(call.Call, Judgement{Facts: 100})
	must(t, err)
	must(t, r.Gate().Clear(packets[0].Socket, standing.Epoch, Reach{All: true}))
	call.run("true")
	r.settle(call, Judgement{})
	if !call.run("echo two >&7") {
		t.Fatal("a cleared socket cannot send")
	}
	r.settle(call, Judgement{Grown: true})
	if call.run("echo three >&7") {
		t.Fatal("the clearance outlived a new source")
	}
}

func TestOtherProcessesAreNeitherSeenNorGated(t *testing.T) {
	r := newRig(t)
	r.file(".env")
	person := r.shell(nil)
	if person.run("cat .env"); !person.sends() {
		t.Error("a person's process was gated")
	}
	if events := r.events(); len(events) > 0 {
		t.Errorf("a person's process was recorded: %+v", events)
	}
}

func TestEachChildOfAnAgentIsACall(t *testing.T) {
	r := newRig(t)
	agent := r.shell(&Enrolment{})
	agent.run("bash -c '/bin/echo a b; true'; /bin/true")
	calls := map[string]uint64{}
	for _, e := range r.events() {
		if exec, ok := e.What.(Exec); ok && e.Agent == agent.Agent && exec.Cwd == r.dir {
			calls[exec.Argv[0]+" "+exec.Argv[len(exec.Argv)-1]] = e.Call
		}
	}
	shell, echo, other := calls["bash /bin/echo a b; true"], calls["/bin/echo b"], calls["/bin/true /bin/true"]
	if shell == 0 || other == 0 || shell != echo || shell == other {
		t.Errorf("calls by command: %v", calls)
	}
	if left, err := r.Calls(); err != nil || len(left) != 0 {
		t.Errorf("clean calls that ended are still kept: %v, %v", left, err)
	}
}

func TestAWatchedFileMarksUnderAnyNameAndAHarmlessOneDoesNot(t *testing.T) {
	r := newRig(t)
	must(t, r.Files().WatchFile(r.file("blob")))
	must(t, os.Link(filepath.Join(r.dir, "blob"), filepath.Join(r.dir, "other")))
	template := r.file(".env.example")
	call := r.shell(asCall)
	call.run("cat other .env.example")
	reads := only[Read](r.events())
	if len(reads) != 2 || reads[0].Path != r.dir+"/other" || reads[0].Named || !reads[1].Named {
		t.Fatalf("reads: %+v", reads)
	}
	must(t, r.Files().Harmless(template, reads[1].Ctime))
	if call.run("cat .env.example"); len(only[Read](r.events())) != 0 {
		t.Error("a harmless file marked its reader")
	}
	if call.run("sleep .02; echo more >>.env.example; cat .env.example"); len(only[Read](r.events())) != 1 {
		t.Error("a file stayed harmless after it changed")
	}
}

func TestAWriteMarksReadersBeforeTheDaemonHearsOfIt(t *testing.T) {
	r := newRig(t)
	writer, reader := r.shell(asCall), r.shell(asCall)
	r.settle(writer, Judgement{Exposed: true, Grown: true})
	writer.run("echo secret >out")
	if reader.run("cat out"); reader.sends() {
		t.Fatal("the reader of a fresh derived file sent")
	}
	events := r.events()
	if reads := only[Read](events); len(only[Write](events)) != 1 || len(reads) != 1 || !slices.Equal(reads[0].Writers, []uint64{writer.Call}) {
		t.Errorf("events: %+v", events)
	}
}

func TestAFloodCostsOnlyTheCallThatFloods(t *testing.T) {
	r := newRig(t)
	r.file(".env")
	flooder, neighbour := r.shell(asCall), r.shell(asCall)
	deep := strings.Repeat(strings.Repeat("d", 250)+"/", 14)
	must(t, os.MkdirAll(filepath.Join(r.dir, deep), 0o700))
	flooder.run("cd " + deep + "; for i in {1..3000}; do : <>.env$i; done")
	neighbour.run("cat .env")

	facts := map[uint64]uint32{}
	for _, e := range r.events() {
		if e.Fact {
			facts[e.Call]++
		}
	}
	flooded, err := r.Judge(flooder.Call, Judgement{Facts: facts[flooder.Call]})
	must(t, err)
	if flooded.Lost == 0 || !flooded.Exposed || flooder.sends() {
		t.Errorf("lost facts did not expose their call: %+v", flooded)
	}
	if spared, err := r.Judge(neighbour.Call, Judgement{Facts: facts[neighbour.Call]}); err != nil || spared.Lost != 0 || spared.Unjudged != 0 {
		t.Errorf("the neighbour paid for the flood: %+v, %v", spared, err)
	}
}

func TestAProcessThatTheFullMapHasNoRoomForIsShutIn(t *testing.T) {
	r := newRig(t)
	call := r.shell(asCall)
	// Ids above the kernel's own never belong to a process.
	for tgid := uint32(1 << 23); r.maps.Procs.Put(tgid, bpfProc{}) == nil; tgid++ {
		continue
	}
	if call.run("(echo hello >/dev/udp/" + outside + "/9)") {
		t.Error("a process that could not be followed sent")
	}
	if health, err := r.Health(); err != nil || health.Full == 0 {
		t.Errorf("health does not show it: %+v, %v", health, err)
	}
}

func TestStateAndGateOutliveTheDaemon(t *testing.T) {
	r := newRig(t)
	r.file(".env")
	exposed, clean, late := r.shell(asCall), r.shell(asCall), r.shell(asCall)
	r.settle(exposed, Judgement{Exposed: true, Grown: true})
	must(t, r.SetNote(exposed.Call, []byte("why")))
	must(t, r.Close())
	late.run("cat .env")
	for _, stage := range []string{"no daemon", "the next daemon"} {
		if exposed.sends() || late.sends() || !clean.sends() {
			t.Errorf("with %s, the gate is wrong", stage)
		}
		if stage == "no daemon" {
			r.open()
		}
	}
	if note := r.Note(exposed.Call); string(note) != "why" || len(only[Read](r.events())) != 1 {
		t.Errorf("the next daemon misses the note (%q) or the read", note)
	}
}

func TestAnotherVersionsPinsStayOnlyWhileTheyFollowSomeone(t *testing.T) {
	r := newRig(t)
	upgrade := func() bool {
		must(t, r.Close())
		must(t, r.space.Do(func() error { return os.Rename(r.pins, r.pins+"0") }))
		r.open()
		return r.superseded
	}
	if upgrade() {
		t.Error("idle probes were kept")
	}
	call := r.shell(asCall)
	r.settle(call, Judgement{Exposed: true, Grown: true})
	if !upgrade() || call.sends() {
		t.Error("an upgrade freed an exposed call")
	}
}

func TestMissingPrerequisitesAreNamed(t *testing.T) {
	if _, err := findCgroup(nil, ""); err == nil || !strings.Contains(err.Error(), "mount -t cgroup2") {
		t.Errorf("no cgroup v2: %v", err)
	}
	mounts := []*procfs.MountInfo{{FSType: "cgroup2", MountPoint: "/sys/fs/cgroup", Root: "/"}}
	if _, err := findCgroup(mounts, t.TempDir()); err == nil || !strings.Contains(err.Error(), "not a cgroup v2 folder") {
		t.Errorf("not a cgroup: %v", err)
	}
	if err := ensureBPFFS(filepath.Join(t.TempDir(), "pins")); err == nil || !strings.Contains(err.Error(), "mount -t bpf") {
		t.Errorf("no BPF file system: %v", err)
	}
}
