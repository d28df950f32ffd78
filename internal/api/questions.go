package api

import (
	"context"
	"time"

	"vigil/internal/api/frame"
)

// The routes of open questions. The first two are for an agent's client, and refuse a call.
const (
	// FollowQuestions gives an empty event once the client counts as present, and then each question about its agent as
	// that opens and closes. Only a client that can show a question may follow: with nobody there, VIGIL denies at once.
	FollowQuestions Stream[None, QuestionEvent] = "follow-questions"
	AnswerQuestion  Call[Answer, Receipt]       = "answer-question"

	// Block makes the denial in a decision lasting and silent. Unblock takes a block's id, its decision's, or its host.
	Block   Call[string, BlockedHost]   = "block"
	Blocks  Call[None, []BlockedHost]   = "blocks"
	Unblock Call[string, []BlockedHost] = "unblock"
)

// QuestionLife is how long a question waits for its answer, and so the longest that a patient hook waits.
const QuestionLife = 2 * time.Minute

// LongestHook bounds all the work on a patient hook's event.
const LongestHook = QuestionLife + handlerTimeout

// Choice is what an option does.
type Choice string

// The choices.
const (
	ChoiceBlock Choice = "block"
	ChoiceOnce  Choice = "once"
	// ChoiceLasting approves the host as `vigil approve ID` does: for the project, if the secrets are the project's.
	ChoiceLasting Choice = "lasting"
	// ChoiceCode approves all the hosts that the person's code names.
	ChoiceCode        Choice = "code"
	ChoiceAlwaysBlock Choice = "always-block"
)

// Option is one answer that a question offers.
type Option struct {
	Choice Choice `json:"choice"`
	Label  string `json:"label"`
}

// Question is an open question, in words that are ready to show. They hold no secret and no control character but the
// line breaks of Text, and they are no markup.
type Question struct {
	// ID is also that of its decision.
	ID string `json:"id"`
	// Title is one line, which names VIGIL and the destination. Text has a fact on each line.
	Title string `json:"title"`
	Text  string `json:"text"`
	// Stranger is set unless the person's own code names the host.
	Stranger bool `json:"stranger"`
	// Options start with Block. A place that has room for only four leaves out the fifth.
	Options []Option  `json:"options"`
	Expires time.Time `json:"expires"`
}

// QuestionEvent says that a question has opened, or that one has closed. An agent has one open at a time.
type QuestionEvent struct {
	Opened *Question       `json:"opened,omitempty"`
	Closed *ClosedQuestion `json:"closed,omitempty"`
}

// ClosedQuestion is a question that is to be taken away.
type ClosedQuestion struct {
	ID string `json:"id"`
	// Text says how it ended.
	Text string `json:"text"`
}

// Answer picks an option of an open question.
type Answer struct {
	Question string `json:"question"`
	Choice   Choice `json:"choice"`
}

// Receipt says what became of an answer.
type Receipt struct {
	Counted bool `json:"counted"`
	// Text is for the person. If the answer did not count, it says why, and how to give one that does.
	Text string `json:"text"`
}

// BlockedHost is a lasting block: what would be asked about is denied, with no question and no notification.
type BlockedHost struct {
	ID  string `json:"id"`
	UID uint32 `json:"uid"`
	// Host is blocked with its subdomains.
	Host string `json:"host"`
	// Project is the folder of the project that it holds in, or empty for everywhere.
	Project  string    `json:"project,omitempty"`
	Decision string    `json:"decision"`
	Time     time.Time `json:"time"`
}

// PatientHookRoute serves the events of a hook that can wait for a person. The hook gives up unless handle calls
// keepWaiting every few seconds, which fails once it has gone.
func PatientHookRoute(handle func(ctx context.Context, peer Peer, event []byte, keepWaiting func() error) []byte) Route {
	return Route{
		name: PatientHook, permission: Anyone, maxBody: frame.MaxEvent, waits: QuestionLife,
		serve: func(ctx context.Context, peer Peer, body []byte, send func([]byte) error) ([]byte, error) {
			return handle(ctx, peer, body, func() error { return send(nil) }), nil
		},
	}
}

// PatientHook is the name of that route.
const PatientHook = frame.PatientHook
