// Package advisor asks a language model, at an OpenAI-compatible endpoint, to explain a decision
// or to draft a rule. Only the vigil command calls it, so no verdict ever waits for it or rests on it.
package advisor

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	patience  = 3 * time.Minute
	maxAnswer = 1 << 20
	// MaxDrafts is how many rules are taken from one answer.
	MaxDrafts = 3
)

var (
	//go:embed explain.txt
	explainPrompt string
	//go:embed draft.txt
	draftPrompt string
)

// Advisor is a model at an endpoint.
type Advisor struct {
	// URL is that of the chat completions.
	URL, Model, Key string
}

// Explain returns the model's account of a Brief.
func (a Advisor) Explain(ctx context.Context, brief string) (string, error) {
	return a.complete(ctx, explainPrompt, brief)
}

// Draft returns the texts of some rules that would find the call in a Brief. They are untested.
func (a Advisor) Draft(ctx context.Context, brief string) (drafts []string, err error) {
	answer, err := a.complete(ctx, draftPrompt, brief)
	if err != nil {
		return nil, err
	}
	for _, block := range regexp.MustCompile("(?s)```[^\n]*\n(.*?)```").FindAllStringSubmatch(answer, MaxDrafts) {
		drafts = append(drafts, block[1])
	}
	if drafts == nil {
		drafts = []string{answer + "\n"}
	}
	return drafts, nil
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func (a Advisor) complete(ctx context.Context, prompt, brief string) (string, error) {
	body, err := json.Marshal(struct {
		Model    string    `json:"model"`
		Messages []message `json:"messages"`
	}{a.Model, []message{{"system", prompt}, {"user", brief}}})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	if a.Key != "" {
		request.Header.Set("Authorization", "Bearer "+a.Key)
	}
	// A redirect would send the brief somewhere that nobody configured.
	client := http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return "", fmt.Errorf("asking the advisor: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return "", fmt.Errorf("reading the advisor's answer: %w", err)
	}
	return a.read(response, data)
}

func (a Advisor) read(response *http.Response, data []byte) (string, error) {
	var answer struct {
		Choices []struct{ Message message }
		Error   struct{ Message string }
	}
	err := json.Unmarshal(data, &answer)
	switch {
	case len(data) > maxAnswer:
		return "", fmt.Errorf("the advisor's answer is larger than %d MiB", maxAnswer>>20)
	case response.StatusCode != http.StatusOK:
		why := cmp.Or(answer.Error.Message, "it gave no reason")
		if a.Key != "" {
			why = strings.ReplaceAll(why, a.Key, "[the key]")
		}
		return "", fmt.Errorf("the advisor answered %s: %.300s", response.Status, why)
	case err != nil:
		return "", fmt.Errorf("the advisor's answer is not a chat completion: %w", err)
	case len(answer.Choices) == 0 || strings.TrimSpace(answer.Choices[0].Message.Content) == "":
		return "", errors.New("the advisor's answer is empty")
	}
	return strings.TrimSpace(answer.Choices[0].Message.Content), nil
}
