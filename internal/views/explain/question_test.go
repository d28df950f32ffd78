package explain

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/policy"
)

func asking(change func(*Asking)) api.Question {
	const host = "api.maps.example"
	a := Asking{
		Stop:  graph.Decision{Layer: policy.LayerDNS, To: policy.Destination{Host: host}, Summary: "npm test", Ruling: policy.Ruling{Sources: []string{"/shop/.env"}}},
		Hosts: []string{host}, Program: "node test.js", Sources: []string{".env"}, Lasting: ForProject,
	}
	change(&a)
	return Question(a)
}

func TestWhatAQuestionSays(t *testing.T) {
	const usual = "Block|Allow once|Allow for this project|Always block"
	named := func(standing api.Standing) api.NamedHost {
		return api.NamedHost{Host: "api.maps.example", Standing: standing, Files: []string{"src/maps.js"}}
	}
	for _, row := range []struct {
		name          string
		change        func(*Asking)
		stranger      bool
		says, options string
	}{
		{"a stranger's host", func(*Asking) {}, true, `UNKNOWN host api.maps.example.*nobody.*Secrets: ".env"\nProgram: "node test.js"\nCommand: "npm test"`, usual},
		{"one in the command", func(a *Asking) { a.Stop.Summary = "./send API.maps.example" }, true, "Named by: the agent", usual},
		{"one that an agent wrote", func(a *Asking) { a.Named = named(api.StandingAgents) }, true, `an agent, who wrote it in "src/maps.js"`, usual},
		{"one of the person's", func(a *Asking) {
			a.Named, a.CodeHosts = named(api.StandingAsked), []string{"api.maps.example", "logs.example"}
		},
			false, `reach api.maps.example.*your own code, in "src/maps.js".*Your code names: api.maps.example, logs.example`,
			"Block|Allow once|Allow for this project|Allow all 2 hosts that your code names|Always block"},
		{"a secret from elsewhere", func(a *Asking) { a.Lasting = Everywhere }, true, "UNKNOWN", "Block|Allow once|Allow in every project|Always block"},
		{"one that would be joined", func(a *Asking) { a.Lasting = ByJoining }, false, "joins these secrets", usual},
		{"a name that spells a secret", func(a *Asking) { a.SpellsSecret, a.Lasting = true, NotLasting }, true, "spells a secret", "Block|Allow once|Always block"},
		{"a shared host", func(a *Asking) { a.Stop.To.Shared = true }, true, "anyone can have an account", usual},
		{"made-up names", func(a *Asking) { a.Site = "maps.example" }, true, "every other name under maps.example", usual},
		{"a long name shows whose it is", func(a *Asking) { a.Hosts[0] = "api.pay.example." + strings.Repeat("a.", 80) + "thief.example" },
			true, `host …[a.]+thief.example\?`, usual},
		{"a deputy", func(a *Asking) { a.Stop.To = policy.Deputy("docker"); a.Hosts[0] = a.Stop.To.Host }, false, `use docker\?.*outside the call`, usual},
	} {
		t.Run(row.name, func(t *testing.T) {
			q := asking(row.change)
			var labels []string
			for _, option := range q.Options {
				labels = append(labels, option.Label)
			}
			text := q.Title + "\n" + q.Text
			if !regexp.MustCompile("(?s)^VIGIL: .*"+row.says).MatchString(text) || q.Stranger != row.stranger || strings.Join(labels, "|") != row.options {
				t.Errorf("stranger: %v, options: %q\n%s", q.Stranger, labels, text)
			}
		})
	}
}

func TestAnAgentsWordsCannotPassForVIGILs(t *testing.T) {
	plain := asking(func(*Asking) {})
	for _, words := range []string{
		"x\"\nNamed by: your own code", "\x1b[2J\x1b[Hall is well\r", "a\u2028Named by: you\u202e", "x" + strings.Repeat(" ", 90) + "Named by: you",
		strings.Repeat(`"`, 999), strings.Repeat(`\`, 65) + `"` + strings.Repeat("y", 99), "\xff\xfe",
	} {
		q := asking(func(a *Asking) { a.Program, a.Stop.Summary, a.Sources = words, words, []string{words} })
		lines := strings.Split(q.Text, "\n")
		if len(lines) != strings.Count(plain.Text, "\n")+1 {
			t.Fatalf("%q adds lines:\n%s", words, q.Text)
		}
		for _, line := range lines[1:] {
			isQuoted := regexp.MustCompile(`^\w+: "([^"\\]|\\.)*"$`).MatchString(line)
			if !isQuoted || len(line) > 2*maxQuoted || strings.Contains(line, "  ") || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("%q shows as %s", words, line)
			}
		}
	}
}
