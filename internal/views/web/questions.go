package web

import (
	"context"
	"time"

	"vigil/correlate/questions"
	"vigil/internal/api"
	"vigil/policy"
)

func (s *Server) questions(_ context.Context, v visit, _ api.None) ([]api.Question, error) {
	return s.daemon.Questions.Board.Showing(questions.Audience{UID: v.of}), nil
}

// answer takes a click. guard has refused every connection of an agent's, so a call could only have made it in the person's browser.
func (s *Server) answer(ctx context.Context, v visit, answer api.Answer) (api.Receipt, error) {
	return s.daemon.Questions.Answer(ctx, questions.Answerer{
		Audience: questions.Audience{UID: v.of}, Place: policy.PlacePage,
		Doubt: func(shown time.Time) string { return s.daemon.Questions.Doubts.InBrowser(v.of, shown) },
	}, answer)
}
