package backend

import (
	"context"
	"errors"
	"time"

	"vigil/correlate/questions"
	"vigil/internal/api"
	"vigil/internal/views/explain"
	"vigil/policy"
)

// Doubts says how a call could have given an answer in a person's place, from a time on, or returns "".
type Doubts interface {
	InClient(uid uint32, agent uint64, since time.Time) string
	AtTerminal(uid uint32, pid int, since time.Time) string
	InBrowser(uid uint32, since time.Time) string
}

// Questions shows open questions, and takes their answers.
type Questions struct {
	Board  *questions.Board
	Doubts Doubts
	// Speaker returns the agent whose client a peer speaks for, and false if the peer is anything else, such as a call.
	Speaker func(context.Context, api.Peer) (agent uint64, ok bool)
}

var errNotClient = errors.New("only an agent's client can show or answer its questions; a person can run `vigil approve ID` in their own terminal")

// Routes returns the routes that it serves.
func (q *Questions) Routes() []api.Route {
	return []api.Route{api.FollowQuestions.Route(api.Self, q.follow), api.AnswerQuestion.Route(api.Self, q.answerFromClient)}
}

func (q *Questions) follow(ctx context.Context, peer api.Peer, _ api.None, send func(api.QuestionEvent) error) error {
	agent, ok := q.Speaker(ctx, peer)
	if !ok {
		return errNotClient
	}
	events := q.Board.Follow(ctx, questions.Audience{UID: peer.UID, Agent: agent})
	for event, open := (api.QuestionEvent{}), true; open; event, open = <-events {
		if err := send(event); err != nil {
			return err
		}
	}
	return errors.New("the daemon has stopped, or questions came faster than they were read")
}

func (q *Questions) answerFromClient(ctx context.Context, peer api.Peer, answer api.Answer) (api.Receipt, error) {
	agent, ok := q.Speaker(ctx, peer)
	if !ok {
		return api.Receipt{}, errNotClient
	}
	return q.Answer(ctx, questions.Answerer{
		Audience: questions.Audience{UID: peer.UID, Agent: agent}, Place: policy.PlaceClient,
		Doubt: func(shown time.Time) string { return q.Doubts.InClient(peer.UID, agent, shown) },
	}, answer)
}

// Answer takes an answer from any place, and words what became of it.
func (q *Questions) Answer(ctx context.Context, from questions.Answerer, answer api.Answer) (api.Receipt, error) {
	asked, err := q.Board.Answer(ctx, from, answer)
	if doubt, ok := errors.AsType[*questions.DoubtError](err); ok {
		return api.Receipt{Text: explain.NotCounted(answer.Question, doubt.How)}, nil
	}
	switch {
	case errors.Is(err, questions.ErrNotOpen):
		return api.Receipt{Text: explain.TooLate(answer.Question)}, nil
	case err != nil:
		return api.Receipt{}, err
	}
	return api.Receipt{Counted: true, Text: explain.Counted(answer.Question, asked.Answer)}, nil
}

// placeOf says where a person's request comes from. The page's have no process.
func placeOf(peer api.Peer) policy.Place {
	if peer.PID == 0 {
		return policy.PlacePage
	}
	return policy.PlaceCommand
}

// vouch refuses a person's command that one of a user's calls could have typed for them.
func vouch(doubts Doubts, peer api.Peer, uid uint32) error {
	var doubt string
	if placeOf(peer) == policy.PlacePage {
		doubt = doubts.InBrowser(uid, time.Now())
	} else {
		doubt = doubts.AtTerminal(uid, peer.PID, time.Now())
	}
	if doubt != "" {
		return errors.New(explain.NotTyped(doubt))
	}
	return nil
}
