package web

import (
	"context"

	"vigil/correlate/questions"
	"vigil/internal/api"
	"vigil/policy"
)

func (s *Server) questions(_ context.Context, v visit, _ api.None) ([]api.Question, error) {
	return s.daemon.Questions.Board.Showing(questions.Audience{UID: v.of}), nil
}

// answer needs no doubt of its own: guard has refused every connection of an agent's.
func (s *Server) answer(ctx context.Context, v visit, answer api.Answer) (api.Receipt, error) {
	return s.daemon.Questions.Answer(ctx, questions.Answerer{Audience: questions.Audience{UID: v.of}, Place: policy.PlacePage}, answer)
}
