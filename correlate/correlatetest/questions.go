package correlatetest

import (
	"context"

	"vigil/correlate/questions"
	"vigil/graph"
	"vigil/internal/api"
)

// newBoard returns a board whose questions offer Block and Allow once.
func newBoard() *questions.Board {
	offer := questions.Offer{
		Question: api.Question{Options: []api.Option{{Choice: api.ChoiceBlock}, {Choice: api.ChoiceOnce}}},
		Enact:    func(context.Context, api.Choice) error { return nil },
	}
	return questions.New(questions.Parts{
		Offer:    func(context.Context, questions.Subject) questions.Offer { return offer },
		Conclude: func(d graph.Decision) graph.Decision { return d },
		Blocked:  func(questions.Cause) (string, bool) { return "", false },
	})
}

// Attend has the user be there to be asked. It returns a function that waits for a question, and answers it.
func (r *Rig) Attend() (answer func(api.Choice)) {
	user := questions.Audience{UID: r.user.uid}
	r.board.Follow(r.t.Context(), user)
	return func(choice api.Choice) {
		r.t.Helper()
		r.Eventually("a question", func() bool { return len(r.board.Showing(user)) > 0 })
		_, err := r.board.Answer(r.t.Context(), questions.Answerer{Audience: user}, api.Answer{Question: r.board.Showing(user)[0].ID, Choice: choice})
		r.must(err)
	}
}
