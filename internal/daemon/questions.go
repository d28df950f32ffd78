package daemon

import (
	"context"

	"vigil/correlate"
	"vigil/correlate/questions"
	"vigil/internal/api"
	"vigil/internal/support/procs"
	"vigil/internal/views/backend"
	"vigil/internal/views/notify"
)

// asking is what puts questions to people.
type asking struct {
	board   *questions.Board
	offers  backend.Offers
	answers backend.Questions
	desktop notify.Desktop
}

// openBoard makes the board that the gate asks on. Nobody is there to be asked until questionsPart runs.
func (d *daemon) openBoard() *questions.Board {
	a := &d.asking
	a.offers = backend.Offers{Store: d.memory}
	a.desktop.Notifier = notify.New(notify.UserRuntimeDir, []string{d.program("vigil"), "notify"}, d.Log)
	a.board = questions.New(questions.Parts{Offer: a.offers.Offer, Conclude: a.offers.Conclude, Blocked: a.offers.Blocked})
	return a.board
}

func (d *daemon) questionsPart() part {
	a, doubts := &d.asking, correlate.Doubts{Correlator: d.guard}
	a.offers.Decisions, a.offers.Projects = d.decisions, d.projectViews()
	a.answers = backend.Questions{Board: a.board, Doubts: doubts, Speaker: func(ctx context.Context, peer api.Peer) (uint64, bool) {
		caller, _ := d.guard.Caller(ctx, peer.PID, peer.UID)
		return caller.Agent, caller.Genuine && caller.Agent != 0 && peer.Alive()
	}}
	a.desktop.Answer, a.desktop.DoubtBus = a.answers.Answer, doubts.OnBus
	a.desktop.IsPersons = func(pid int) bool {
		underAgent := d.guard.UnderAgent(pid)
		stat, runs := procs.Stat(pid) // after, since one that has ended is under no agent
		return runs && stat.State != "Z" && !underAgent
	}
	return part{routes: a.answers.Routes(), run: func(ctx context.Context) error {
		a.board.SetDesktop(&a.desktop)
		<-ctx.Done()
		a.board.Close()
		return nil
	}}
}
