package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"vigil/internal/secrets/authorship"
	"vigil/internal/secrets/keepers"
	"vigil/internal/support/userfs"
)

// maxConfig bounds what is read of a keeper's configuration.
const maxConfig = 1 << 20

var _ keepers.Person = (*account)(nil)

func (a *account) FS() *userfs.User { return a.fs }

func (a *account) Home() string {
	a.state.Lock()
	defer a.state.Unlock()
	return cmp.Or(a.user.home, a.fs.Home)
}

func (a *account) Projects() []string {
	a.state.Lock()
	defer a.state.Unlock()
	return a.user.projects
}

func (a *account) OnPath(dir string) bool {
	a.state.Lock()
	defer a.state.Unlock()
	return a.user.path[dir]
}

// Exported is false for a variable that an agent has set in a start-up file,
// even once a later agent has inherited it.
func (a *account) Exported(assignment string) bool {
	name, _, _ := strings.Cut(assignment, "=")
	hash, claim := a.hash(assignment), variableClaim+a.hash(name)
	a.state.Lock()
	defer a.state.Unlock()
	if name == "HOME" || !a.user.exported[hash] {
		return a.user.exported[hash] || assignment == "HOME="+a.fs.Home
	}
	for _, r := range a.records {
		if r.kind != kindStartup && r.kind != kindSource {
			continue
		}
		for tainted := range r.tainted {
			if strings.HasPrefix(tainted, claim) {
				return false
			}
		}
	}
	return true
}

// AgentWrote reports whether an agent has written the file at path, as far as
// the kernel or the ledger remembers.
func (l *Ledger) AgentWrote(uid uint32, path string) bool {
	a := l.account(uid)
	f, err := a.fs.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return a.ByAgent(f)
}

// AgentWroteSeen is AgentWrote for a file that the kernel saw. One that has vanished since counts.
func (l *Ledger) AgentWroteSeen(ref Ref) bool {
	a := l.account(ref.UID)
	f, err := a.find(ref, "")
	if err != nil {
		return true
	}
	defer f.Close()
	return a.byAgent(f)
}

// PredatesAuthorship reports whether a file last changed before VIGIL logged which files agents write.
func (l *Ledger) PredatesAuthorship(ctime int64) bool { return l.authors.Predates(time.Unix(0, ctime)) }

func (a *account) ByAgent(opened *userfs.File) bool {
	id, written, err := a.kernel.Identify(opened.File)
	return err != nil || a.byAgent(&file{File: opened, id: id, handle: opened.Handle(), written: written})
}

func (a *account) byAgent(f *file) bool {
	e := a.entries(f.id)
	recorded := e.record.authored && e.record.handle == f.handle
	marked := (e.mark.authored || e.mark.derived != nil) && (e.mark.handle == "" || e.mark.handle == f.handle)
	return f.written || recorded || marked || a.authors.Wrote(authorship.File{
		ID: authorship.ID(f.id), Born: time.Unix(0, f.Info.Btime), Changed: time.Unix(0, f.Info.Ctime), InMemory: f.InMemory(),
	})
}

func (a *account) Settings(ctx context.Context, path string, format keepers.Format) []keepers.Setting {
	f, err := a.open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, err := f.ReadAll(maxConfig)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	h, _ := a.hintFor(f.Path)
	h.format = format
	r, _ := a.judge(ctx, f, h) // what could not be judged is not trusted
	settings := keepers.Parse(format, data)
	for i, s := range settings {
		settings[i].Agent = !r.trusted[a.settingClaim(s)]
	}
	if err != nil {
		settings = append(settings, keepers.Setting{Key: keepers.Unreadable, Agent: r.authored})
	}
	return settings
}

func (a *account) Configs() []string {
	a.state.Lock()
	defer a.state.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(a.byPath)), func(path string) bool { return a.byPath[path].format == "" })
}
