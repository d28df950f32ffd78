package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"vigil/internal/secrets/authorship"
	"vigil/internal/secrets/derived"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/sources"
	"vigil/internal/support/wake"
)

// Authored notes that an agent or a call has opened for writing a file, whose
// path may be unknown. It does no I/O.
func (l *Ledger) Authored(_ context.Context, ref Ref) {
	l.parts.Authors.Add(authorship.ID(ref.ID))
	l.account(ref.UID).surveyor.Wake()
	switch {
	case ref.Path == "":
	case l.table.IsProgram(ref.Path):
		l.account(ref.UID).derived.AddAuthorship(ref)
	case sources.Describe(&l.table, ref.Path).IsParsed():
		l.account(ref.UID).authors.AddEdit(ref)
		wake.Up(l.work)
	}
}

// Program is what runs in a process that reads or writes a file.
type Program = files.Program

// Wrote notes that an exposed call has written a file. It does no I/O, and Read
// knows the file as soon as it returns.
func (l *Ledger) Wrote(_ context.Context, ref Ref, w Writer) {
	if len(w.Paths) > 0 {
		l.account(ref.UID).derived.Wrote(ref, w)
	}
}

// Rewritten notes that a clean call has truncated or re-created a file. It stays
// derived if an exposed call may still be writing to it.
func (l *Ledger) Rewritten(ref Ref) { l.account(ref.UID).derived.Rewritten(ref) }

// Settle looks at the files that an exposed call has written, and makes the result durable.
// Other calls' files, and what it has no time for, are left to Run.
func (l *Ledger) Settle(ctx context.Context, call string) error {
	var errs []error
	for _, a := range l.all() {
		if edits := a.authors.Edits(); len(edits) > 0 {
			a.sources.CreditEdits(slices.DeleteFunc(edits, func(ref Ref) bool {
				written := a.derived.ByID(ref.ID)
				return !written.WasWrittenBy(call)
			}))
		}
		errs = append(errs, a.derived.Settle(ctx, derived.WrittenBy(call), a.saver.save))
	}
	return errors.Join(errs...)
}

// Moved notes that an agent or a call has renamed or linked a file, from or to
// one of the ledger's names. to.ID may be zero.
func (l *Ledger) Moved(_ context.Context, to Ref, from string) {
	a := l.account(to.UID)
	here, wasKind := sources.Describe(&l.table, to.Path), l.table.KindOf(from)
	isProgram := l.table.IsProgram(to.Path)
	staysOpaque := here.Kind == files.KindOpaque && wasKind == files.KindOpaque
	matters := here.IsOfNote() || isProgram || wasKind != files.KindNone
	if staysOpaque || !matters {
		return
	}
	f, err := a.files.Find(to, "")
	if err != nil {
		switch {
		case to.ID.IsZero():
		case wasKind.IsSecretByName():
			a.derived.AddLostSource(to, a.labels.Mask(from))
		case here.IsOfNote():
			a.authors.AddEdit(to)
			wake.Up(l.work)
		}
		return
	}
	defer f.Close()
	to.ID = f.ID
	if isProgram {
		a.derived.AddAuthorship(to)
	}
	onlyRenamed := wasKind != files.KindNone && here.Format == "" && !a.sources.Continues(f.Path)
	switch {
	case wasKind == files.KindOpaque, onlyRenamed:
		// A source that only changes its name says what it said before.
		e, _ := a.sources.Update(f, sources.Description{Name: from, Key: from, Kind: wasKind}) // its readers are told of an error
		if !here.IsOfNote() && !e.IsSource() {
			// That has cleared the kernel's flag, and the file could now be a keeper's code.
			a.derived.AddAuthorship(to)
		}
	case here.IsParsed():
		here.ByAgent = true
		_, _ = a.sources.Update(f, here)
	}
}

// AgentWrote reports whether an agent has written the file at path, as far as
// the kernel or the ledger remembers.
func (l *Ledger) AgentWrote(uid uint32, path string) bool {
	a := l.account(uid)
	f, err := a.files.FS.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return keepersAuthors{a}.ByAgent(f)
}

// AgentWroteSeen is AgentWrote for a file that the kernel saw. One that has vanished since counts.
func (l *Ledger) AgentWroteSeen(ref Ref) bool {
	a := l.account(ref.UID)
	f, err := a.files.Find(ref, "")
	if err != nil {
		return true
	}
	defer f.Close()
	return a.agentWrote(f)
}

// PredatesAuthorship reports whether a file last changed before VIGIL logged which files agents write.
func (l *Ledger) PredatesAuthorship(ctime int64) bool {
	return l.parts.Authors.Predates(time.Unix(0, ctime))
}
