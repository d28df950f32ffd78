package policy

import (
	"strings"
	"testing"
)

// Advice offers a step only if that alone would lift the stop.
func TestAdviceWorksWhenFollowed(t *testing.T) {
	by := func(source Source, file string) Path {
		return Path{Source: source, Via: []Node{{KindFile, file, file}, {KindProcess, "p", "curl"}}}
	}
	token, read := Path{Source: Source{ID: "env:TOKEN"}}, Path{Source: cloud, Carries: true}
	for name, c := range map[string]struct {
		paths []Path
		want  string
	}{
		"a variable":             {[]Path{token}, "`env -u TOKEN COMMAND`"},
		"a variable and a file":  {[]Path{token, by(dotenv, "/blob")}, ""},
		"a derived file":         {[]Path{by(dotenv, "/repo/it's here")}, "`vigil forget '/repo/it'\\''s here'`"},
		"two of them":            {[]Path{by(dotenv, "/a"), by(cloud, "/b")}, "`vigil forget /a && vigil forget /b`"},
		"one that is gone":       {[]Path{by(dotenv, "/gone"), by(cloud, "/b")}, ""},
		"one beside a real read": {[]Path{by(dotenv, "/a"), read}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := Decide(Facts{Layer: LayerSocket, To: []Destination{thief}, Paths: c.paths})
			r.Network.NoteGone(func(path string) bool { return path == "/gone" })
			advice := Advice("d1", r.Ruling, thief)
			offers := strings.Contains(advice, "env -u") || strings.Contains(advice, "forget")
			if !strings.Contains(advice, c.want) || offers != (c.want != "") || !strings.Contains(advice, "`vigil approve d1`") {
				t.Errorf("want %q in: %s", c.want, advice)
			}
		})
	}
}

func TestAdviceGoesByHowTheSenderHoldsTheSecret(t *testing.T) {
	file, call, curl := Node{KindFile, "/blob", "/blob"}, Node{KindCall, "c", "npm test; curl"}, Node{KindProcess, "p", "curl"}
	for name, c := range map[string]struct {
		path            Path
		ownCall, forget bool
	}{
		"a step beside it read the source": {Path{Via: []Node{{KindProcess, "n", "npm"}, call, curl}}, true, false},
		"it read a file that may carry":    {Path{Via: []Node{file, curl}}, false, true},
		"it read a file that carries":      {Path{Via: []Node{file, curl}, Carries: true}, false, false},
	} {
		c.path.Source = dotenv
		advice := Advice("d1", Decide(Facts{Layer: LayerSocket, To: []Destination{thief}, Paths: []Path{c.path}}).Ruling, thief)
		if strings.Contains(advice, "as a call of its own") != c.ownCall || strings.Contains(advice, "vigil forget") != c.forget {
			t.Errorf("%s: %s", name, advice)
		}
	}
}
