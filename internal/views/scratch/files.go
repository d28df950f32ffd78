package scratch

import (
	"context"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// Files stands in for the ledger. It reads no file, and knows only what it was shown, since the file at a
// transcript's path today may be quite another.
type Files struct {
	user   *store.User
	finder *detect.Finder
	tools  *toolcall.Tools
	named  func(path string) bool

	derived map[string][]policy.Path
}

func newFiles(s *store.Store, o Options) (*Files, error) {
	tools, err := toolcall.NewTools(o.Agents)
	if err != nil {
		return nil, err
	}
	names := new(files.Table)
	if err := names.Set(o.Ledger.Files, o.Ledger.Keepers); err != nil {
		return nil, err
	}
	named := func(path string) bool { return names.KindOf(path).IsSecretByName() }
	return &Files{user: s.User(o.UID), finder: o.Finder, tools: tools, named: named, derived: map[string][]policy.Path{}}, nil
}

// Shown learns a source whose content a call has just shown. home is the user's $HOME.
func (f *Files) Shown(e toolcall.Event, home string) {
	var file string
	switch tool := f.tools.Lookup(e.Tool); {
	case e.Failed:
	case tool.Kind == toolcall.Read && e.Input.Value("pattern") == "": // a search shows only some lines
		file = e.Input.Value(tool.File...)
	case tool.Kind == toolcall.Shell && strings.Contains(e.Input.Value(tool.Code...), "cat "):
		a := shell.Analyze(e.Input.Value(tool.Code...))
		onlyPrints := !slices.ContainsFunc(a.Commands, func(argv []string) bool { return argv[0] != "cat" && argv[0] != "cd" })
		if onlyPrints && len(a.Reads) == 1 && len(a.Writes) == 0 {
			file = a.Reads[0]
		}
	}
	if file == "" {
		return
	}
	if file = shell.Resolve(file, e.Cwd, home); !f.named(file) {
		return
	}
	_ = f.Learn(file, file, e.Text) // with no folder to keep it in, a scratch store has no write that could fail
}

// Learn makes a file with this text a source, if it holds any secret.
func (f *Files) Learn(file, label, text string) error {
	content := f.finder.Source(file, []byte(text))
	if len(content.Secrets) == 0 {
		return nil
	}
	_, err := f.user.Learn(store.Origin{SourceID: file, Label: label, Named: content.Hosts}, content.Secrets)
	return err
}

// Enrol implements hook.Ledger. A transcript does not hold the environment.
func (*Files) Enrol(context.Context, uint32, string, []string) []ledger.Variable { return nil }

// Visit does nothing either.
func (*Files) Visit(context.Context, uint32, string, []string) {}

// Named implements hook.Ledger.
func (f *Files) Named(file string) bool { return f.named(file) }

// Edited implements hook.Ledger. Here a mark stays with the path.
func (*Files) Edited(context.Context, uint32, string, string) {}

// Saw implements hook.Ledger. What there is to see, Shown has seen.
func (*Files) Saw(context.Context, uint32, string) {}

// Inspect implements hook.Ledger.
func (f *Files) Inspect(_ context.Context, _ uint32, file string) []policy.Path {
	if source := f.user.Source(file); len(source.Secrets) > 0 {
		return []policy.Path{{Source: source, Carries: true}}
	}
	return f.derived[file]
}

// Derive implements hook.Ledger.
func (f *Files) Derive(_ context.Context, _ uint32, file, _ string, paths []policy.Path) {
	f.derived[file] = nil
	for _, path := range paths {
		path.Via = append(slices.Clip(path.Via), policy.Node{Kind: policy.KindFile, ID: file, Label: file})
		f.derived[file] = append(f.derived[file], path)
	}
}
