package risk

import (
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/store"
)

// maxHabits bounds a project's stored habits. The oldest go first.
const maxHabits = 512

// habits are the uses of tools, and the hosts, that have worked in a session's project.
type habits struct {
	// known is nil until the project's have been read.
	known map[string]bool
	// proposed holds, by call, what the project gains if that call succeeds.
	proposed *simplelru.LRU[string, []string]
}

func newHabits() habits {
	proposed, _ := simplelru.NewLRU[string, []string](hook.MaxRunning, nil) // fails only for a size of 0
	return habits{proposed: proposed}
}

// storedHabits returns those of the project that the agent started in.
func storedHabits(event *hook.Event) graph.Habits {
	project := event.Mask(event.Caller.Cwd)
	for _, h := range store.Kept[graph.Habits](event.User) {
		if h.ID == project {
			return h
		}
	}
	return graph.Habits{ID: project}
}

// unknown returns those of a proposed call's habits that the project does not have, and remembers them for its result.
func (h *habits) unknown(call *hook.Event, shown []string) []string {
	if h.known == nil {
		h.known = map[string]bool{}
		for _, habit := range storedHabits(call).Seen {
			h.known[habit] = true
		}
	}
	shown = slices.DeleteFunc(shown, func(habit string) bool { return h.known[habit] })
	h.proposed.Add(call.Call, shown)
	return shown
}

// returned gives the project the habits of a call that has run and succeeded.
func (h *habits) returned(result *hook.Message) {
	gained, _ := h.proposed.Peek(result.Call)
	h.proposed.Remove(result.Call)
	if len(gained) == 0 || !result.Started || result.Failed || !result.Caller.Genuine {
		return
	}
	for _, habit := range gained {
		h.known[habit] = true
	}
	if stored := storedHabits(result.Event); stored.ID != "" && !result.Past {
		seen := append(slices.DeleteFunc(slices.Clone(stored.Seen), func(old string) bool { return slices.Contains(gained, old) }), gained...)
		stored.Seen = seen[max(0, len(seen)-maxHabits):]
		_ = result.User.Keep(stored) // a failure shows in the store's health
	}
}
