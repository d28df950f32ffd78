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

// Watch has see called after each event. It must not block, and must be set before the first.
func (e *Engine) Watch(see func(Judged)) { e.see = see }

func (e *Engine) report(event *Event, began time.Time) {
	if e.see != nil {
		e.see(Judged{
			UID: event.Caller.UID, Genuine: event.Caller.Genuine, Moment: event.Moment, Client: event.Client,
			Session: event.Session, Call: event.Call, Failed: event.Failed, Began: began, Ended: time.Now(),
		})
	}
}
