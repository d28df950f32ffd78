package hook

import (
	"context"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/policy"
)

// Check says how a planned call would be judged, and records and spends nothing. So that
// it confirms no guess, it matches no text against the fingerprints and looks into no
// file: it knows secrets only by the sources and variables that the call names.
func (e *Engine) Check(ctx context.Context, caller Caller, raw toolcall.Event) policy.Ruling {
	call, s := e.read(caller, raw), newSession()
	call.DryRun, call.index = true, fingerprint.NewIndex(nil)
	s.variables = e.files.Enrol(ctx, caller.UID, caller.Cwd, caller.Env)
	p, _ := e.propose(ctx, call, s, listed{e.files, call.User})
	e.askGuards(ctx, p)
	return p.Ruling
}

// listed is a ledger that answers from the sources that are already known.
type listed struct {
	Ledger
	user *store.User
}

func (l listed) Inspect(_ context.Context, _ uint32, path string) (paths []policy.Path) {
	for _, source := range l.user.Sources() {
		if len(source.Secrets) > 0 && covers(path, source.ID) {
			paths = append(paths, policy.Path{Source: source, Carries: true})
		}
	}
	return paths
}
