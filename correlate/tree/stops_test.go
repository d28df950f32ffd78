package tree_test

import (
	"strings"
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
)

func TestLaterSessionsOfTheProjectHearOfAServersStopOnce(t *testing.T) {
	r := New(t)
	server := r.Call("npm run dev").Read(Dotenv)
	server.Resolves(Thief)
	for _, session := range []struct {
		cwd  string
		want int
	}{{Project, 1}, {"/books", 0}, {Project, 1}} {
		r.NewSession(session.cwd)
		agent := r.Agent()
		for _, want := range []int{session.want, 0} {
			server.Resolves(Thief)
			stops := r.Finish(t.Context(), agent, "").Stops
			if len(stops) != want || want > 0 && !strings.Contains(stops[0].Reason, `"npm run dev", which another session started`) {
				t.Errorf("an agent in %s is told %v, want %d stops", session.cwd, stops, want)
			}
		}
	}
}
