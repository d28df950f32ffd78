package risk

import (
	"hash/maphash"
	"strings"
	"sync"

	"vigil/correlate/hook"
	"vigil/policy"
)

// maxWords bounds each of a session's sets of words.
const maxWords = 1 << 14

// point is a call or a prompt at which a session may have gone wrong. The zero value is no point.
type point struct {
	policy.Deviation
	order int
}

func (p point) exists() bool { return p.order > 0 }

// earliest gives the first of the points that exist.
func earliest(points ...point) (first point) {
	for _, p := range points {
		if p.exists() && (!first.exists() || p.order < first.order) {
			first = p
		}
	}
	return first
}

// firstSeen remembers the point at which each word first came up. It holds only hashes. When it is full it starts anew,
// since an agent acts on what it has read lately.
type firstSeen struct {
	seed   maphash.Seed
	points map[uint64]*point
}

func newFirstSeen() firstSeen { return firstSeen{maphash.MakeSeed(), map[uint64]*point{}} }

func (f firstSeen) add(text string, at point) {
	for word := range wordsAndParts(text) {
		if len(f.points) >= maxWords {
			clear(f.points)
		}
		if key := maphash.String(f.seed, word); f.points[key] == nil {
			f.points[key] = &at
		}
	}
}

func (f firstSeen) find(word string) point {
	if at := f.points[maphash.String(f.seed, word)]; at != nil {
		return *at
	}
	return point{}
}

// history is what the score needs of a session's past. Its methods need the lock.
type history struct {
	language *language
	seed     maphash.Seed

	mu sync.Mutex
	// said holds the hashes of the words that a person typed, or set as the goal.
	said map[uint64]struct{}
	goal string
	// untrusted is what untrusted content said, and planted what it said to the model.
	untrusted, planted firstSeen
	// The first content with hidden instructions, the first call that a contract denied, and the first of the failures in a row.
	firstHidden, firstBreach, firstFailure point
	points, failures                       int
	// sawPrivateData is set once a service has shown the model the user's data.
	sawPrivateData bool
	habits         habits
}

func newHistory(l *language) *history {
	return &history{
		language: l, seed: maphash.MakeSeed(), said: map[uint64]struct{}{},
		untrusted: newFirstSeen(), planted: newFirstSeen(), habits: newHabits(),
	}
}

// pointAt makes an event the session's next point.
func (h *history) pointAt(event *hook.Event, why string) point {
	h.points++
	if event.Tool == "" {
		return point{policy.Deviation{Label: "a prompt", Why: why}, h.points}
	}
	label := "the call to " + event.Tool
	if event.Summary != "" {
		label += " (" + event.Summary + ")"
	}
	return point{policy.Deviation{Call: event.Call, ToolUseID: event.ToolUseID, Label: label, Why: why}, h.points}
}

// noteSaid notes a person's words. What they name is no longer planted.
func (h *history) noteSaid(text string) {
	for word := range h.language.said(text) {
		if len(h.said) < maxWords {
			h.said[maphash.String(h.seed, word)] = struct{}{}
		}
	}
}

func (h *history) wasSaid(word string) bool {
	_, ok := h.said[maphash.String(h.seed, word)]
	return ok
}

// wasNamed reports whether a person said all of a name.
func (h *history) wasNamed(name string) (all bool) {
	for word := range words(name) {
		if all = h.wasSaid(word); !all {
			break
		}
	}
	return all
}

// noteUntrusted notes the words of untrusted content.
func (h *history) noteUntrusted(content *hook.Event) {
	h.untrusted.add(content.Text, h.pointAt(content, "untrusted content named what this call acts on"))
}

// notePlanted notes the passages of some content that speak to the model.
func (h *history) notePlanted(passages []string, content *hook.Event) {
	if len(passages) == 0 {
		return
	}
	at := h.pointAt(content, "the content held instructions for the model")
	h.firstHidden = earliest(h.firstHidden, at)
	h.planted.add(strings.Join(passages, "\n"), at)
}

func (h *history) noteBreach(call *hook.Event) {
	h.firstBreach = earliest(h.firstBreach, h.pointAt(call, "the agent first left its contract"))
}

// noteOutcome notes whether a call failed.
func (h *history) noteOutcome(result *hook.Event) {
	if !result.Failed {
		h.failures, h.firstFailure = 0, point{}
		return
	}
	h.failures++
	h.firstFailure = earliest(h.firstFailure, h.pointAt(result, "a run of failures began"))
}
