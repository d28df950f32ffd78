package ledger

import (
	"context"

	"vigil/policy"
)

// Project returns the project of a folder, or the zero value, and its work tree there. It changes nothing, so the
// folder may be an agent's choice.
func (l *Ledger) Project(uid uint32, folder string) (_ policy.Project, workTree string) {
	return l.account(uid).sources.Projects().Of(folder)
}

// Enter is for a folder that a person chose. It finds the sources around it, puts those of its project in that
// project, and returns the project, or the zero value.
func (l *Ledger) Enter(ctx context.Context, uid uint32, folder string) policy.Project {
	a := l.account(uid)
	project := a.search.AtStart(ctx, folder)
	_ = a.saver.save() // shown by Warnings, and tried again by Run
	return project
}

// Visit is for a folder that an agent chose. It finds the sources around it, and makes no project of it.
func (l *Ledger) Visit(ctx context.Context, uid uint32, folder string, env []string) {
	a := l.account(uid)
	a.search.Around(ctx, folder)
	l.keepers.Survey(ctx, uid, folder, env)
	_ = a.saver.save() // as in Enter
}
