package replay

import (
	"context"
	"slices"
	"strings"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// past stands in for the ledger. It knows of a file only what the transcripts
// showed of it, since the file at that path today may be quite another.
type past struct {
	user   *store.User
	finder *detect.Finder
	tools  *toolcall.Tools
	named  func(path string) bool

	derived map[string][]policy.Path
}

func newPast(mem *store.Store, uid uint32, finder *detect.Finder, o Options) (*past, error) {
	tools, err := toolcall.NewTools(o.Agents)
	if err != nil {
		return nil, err
	}
	today, err := ledger.New(mem, finder, nil, nil, o.Ledger) // only for its table of names
	if err != nil {
		return nil, err
	}
	return &past{user: mem.User(uid), finder: finder, tools: tools, named: today.Named, derived: map[string][]policy.Path{}}, nil
}

// NewLedger returns a ledger that reads no file, and knows only the sources that mem has learned.
func NewLedger(mem *store.Store, uid uint32, finder *detect.Finder) (hook.Ledger, error) {
	return newPast(mem, uid, finder, Options{})
}

// shown judges a source whose content a call has just shown.
func (p *past) shown(ctx context.Context, e toolcall.Event, home string) {
	var file string
	switch tool := p.tools.Lookup(e.Tool); {
	case e.Failed:
	case tool.Kind == toolcall.Read && e.Input.Value("pattern") == "": // a search shows only some lines
		file = e.Input.Value(tool.File...)
	case tool.Kind == toolcall.Shell && strings.Contains(e.Input.Value(tool.Code...), "cat "):
		a := shell.Analyze(e.Input.Value(tool.Code...))
		if len(a.Reads) == 1 && len(a.Writes) == 0 && !slices.ContainsFunc(a.Commands, func(argv []string) bool { return argv[0] != "cat" && argv[0] != "cd" }) {
			file = a.Reads[0]
		}
	}
	if file == "" {
		return
	}
	if file = shell.Resolve(file, e.Cwd, home); !p.named(file) {
		return
	}
	content := p.finder.Source(file, []byte(e.Text))
	if len(content.Secrets) > 0 {
		// With no folder to keep it in, a scratch memory has no write that could fail.
		_, _ = p.user.Learn(ctx, store.Origin{SourceID: file, Label: file, Named: content.Hosts}, content.Secrets)
	}
}

// Enrol implements hook.Ledger. A transcript does not hold the environment.
func (*past) Enrol(context.Context, uint32, string, []string) []ledger.Variable { return nil }

// Named implements hook.Ledger.
func (p *past) Named(file string) bool { return p.named(file) }

// Edited implements hook.Ledger. Here a mark stays with the path.
func (*past) Edited(context.Context, uint32, string, string) {}

// Saw implements hook.Ledger. What there is to see, shown has seen.
func (*past) Saw(context.Context, uint32, string) {}

// Inspect implements hook.Ledger.
func (p *past) Inspect(_ context.Context, _ uint32, file string) []policy.Path {
	if source := p.user.Source(file); len(source.Secrets) > 0 {
		return []policy.Path{{Source: source, Carries: true}}
	}
	return p.derived[file]
}

// Derive implements hook.Ledger.
func (p *past) Derive(_ context.Context, _ uint32, file, _ string, paths []policy.Path) {
	p.derived[file] = nil
	for _, path := range paths {
		path.Via = append(slices.Clip(path.Via), policy.Node{Kind: policy.KindFile, ID: file, Label: file})
		p.derived[file] = append(p.derived[file], path)
	}
}
