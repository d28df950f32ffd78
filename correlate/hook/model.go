package hook

import (
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/standin"
)

// What the model is told, once in each context.
const (
	standInNote = standin.Note
	// hookOnlyNote is for a client that compares an edit with its file before any hook runs.
	hookOnlyNote = " If an edit cannot find a text that has a stand-in in it, anchor the edit on the text beside it."
	// unrestorableNote is for a client that takes no other input from a hook.
	unrestorableNote = standin.WhatItIs + " This client cannot put the secret back, so a call that holds a stand-in is refused. " + withoutStandIn
	withoutStandIn   = "Have the command read the secret from its file or variable, and leave its line out of an edit or a patch."
)

// The bounds of what is remembered of the model's own words.
const (
	maxWritten      = 64 << 10 // bytes
	maxWrittenTexts = 64
)

// modelState is what a session's model has written and been told. The zero value is ready, and safe for concurrent use.
type modelState struct {
	shown shownFiles

	mu sync.Mutex
	// told are those who have had the note: "" for the main agent, and subagents by their ids.
	told map[string]bool
	// written are the latest strings in its calls, oldest first, as it wrote them, and size is their length.
	written []string
	size    int
	calls   *simplelru.LRU[string, callState]
	metMod  bool
}

// note returns the words, unless the main agent or that subagent has had a note.
func (m *modelState) note(subagent, words string) string {
	const mostTold = 1024
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.told[subagent] {
		return ""
	} else if m.told == nil || len(m.told) == mostTold {
		m.told = map[string]bool{}
	}
	m.told[subagent] = true
	return words
}

// startAfresh notes that the main agent's context may have lost the note, as it does when it is compacted.
func (m *modelState) startAfresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.told, "")
}

// wrote notes a call's input.
func (m *modelState) wrote(input toolcall.Input) {
	const shortestSecret = 8
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, leaf := range input.Leaves[:min(len(input.Leaves), 2*maxWrittenTexts)] {
		if leaf.Kind != toolcall.String || len(leaf.Text) < shortestSecret {
			continue
		}
		text := leaf.Text
		if len(text) > maxWritten/2 {
			text = strings.Clone(text[:maxWritten/2]) // a slice would keep all of it alive
		}
		m.written, m.size = append(m.written, text), m.size+len(text)
		for m.size > maxWritten || len(m.written) > maxWrittenTexts {
			m.size -= len(m.written[0])
			m.written[0], m.written = "", m.written[1:]
		}
	}
}

// hasWritten reports whether the model itself has lately written a text. Masking that would only confirm a guess.
func (m *modelState) hasWritten(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.written, func(own string) bool { return strings.Contains(own, text) })
}

// callState is what has been done about one call's stand-ins. The hook may see a call before a mod does, after it, or both.
type callState struct {
	// byMod is set once a mod has restored it, and restored is what came of that, without the input.
	byMod    bool
	restored restored
	// rewritten is set if the hook gave the client another input, which is then no longer the model's own.
	rewritten bool
	// judged is the digest of the restored input that the hook has ruled on ahead of the mod, and reply its answer.
	judged string
	reply  toolcall.Reply
	// failed is set once its failure has been reported.
	failed bool
}

func (m *modelState) call(id string) (state callState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.calls != nil {
		state, _ = m.calls.Peek(id)
	}
	return state
}

func (m *modelState) update(id string, change func(*callState)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.calls == nil {
		m.calls, _ = simplelru.NewLRU[string, callState](MaxRunning, nil) // fails only for a size of 0
	}
	state, _ := m.calls.Peek(id)
	change(&state)
	m.calls.Add(id, state)
	m.metMod = m.metMod || state.byMod
}

func (m *modelState) hasMetMod() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.metMod
}
