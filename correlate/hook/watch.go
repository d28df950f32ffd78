package hook

import (
	"time"

	"vigil/correlate/hook/toolcall"
)

// Judged is an event that has been answered, without its input or its text.
type Judged struct {
	UID     uint32
	Genuine bool
	Moment  toolcall.Moment
	// Session and Call are ids in the graph. Call is empty where no tool is involved.
	Client, Session, Call string
	// Failed is set after a call that failed.
	Failed       bool
	Began, Ended time.Time
}

type watcher struct{ see func(Judged) }

// Watch has see called after each event. It must not block, and must be set before the first.
func (w *watcher) Watch(see func(Judged)) { w.see = see }

func (t *turn) report(began time.Time) {
	if t.see != nil {
		t.see(Judged{
			UID: t.caller.UID, Genuine: t.caller.Genuine, Moment: t.Moment, Client: t.Client, Session: t.Session, Call: t.call,
			Failed: t.Failed, Began: began, Ended: time.Now(),
		})
	}
}
