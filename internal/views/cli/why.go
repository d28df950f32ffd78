package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/views/explain"
	"vigil/policy"
)

func whyCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "why ID",
		Short: "Show the path that led to a decision, and the way forward",
		Args:  takes(1, 1, "the id of a decision, from `vigil log`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := api.Why.Do(cmd.Context(), e.client(), args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(e.Stdout, struct {
					api.Decision
					Chain []explain.Step `json:"chain,omitempty"`
				}{d, explain.Chain(graph.Decision(d))})
			}
			printDecision(e.Stdout, d)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON, "the decision, its network and its ATT&CK chain")
	return cmd
}

func printDecision(w io.Writer, d api.Decision) {
	printf(w, "%s: %s at the %s layer, %s%s\n", d.ID, d.Verdict, d.Layer, timestamp(d.Time), whose(d.UID))
	if d.Observed {
		printf(w, "This was only observed, and not enforced.\n")
	}
	printf(w, "%s\n\n", d.Reason)

	to := ""
	if d.To.Name() != "" {
		to = d.To.String()
	}
	for _, row := range [][2]string{
		{"call", callText(d.Tool, d.Summary)}, {"tool use", d.ToolUseID}, {"session", d.Session}, {"destination", to}, {"rule", d.Rule},
	} {
		if row[1] != "" {
			printf(w, "  %-12s %s\n", row[0], row[1])
		}
	}

	if len(d.Network.Edges) > 0 {
		printf(w, "\n")
		t := newTree(w, d)
		for _, edge := range t.leaving[0] {
			printf(w, "%s\n", describe(d.Network.Nodes[edge.To]))
			t.draw(edge.To, "")
		}
		if d.Network.Short {
			printf(w, "%s\n", explain.Short)
		}
	}
	explainTrajectory(w, d)
	explainChain(w, explain.Chain(graph.Decision(d)))
	// The advice also speaks to the agent, and ends by naming this very command.
	if advice, _, _ := strings.Cut(d.Advice, "`vigil why "+d.ID+"`"); strings.TrimSpace(advice) != "" {
		printf(w, "\nThe way forward: %s\n", strings.TrimSpace(advice))
	}
}

func explainChain(w io.Writer, chain []explain.Step) {
	if len(chain) == 0 {
		return
	}
	printf(w, "\nIn MITRE ATT&CK's terms:\n")
	table := newTable(w)
	for i, step := range chain {
		what := clip(step.What, 120)
		if step.Stopped {
			what = strings.TrimSpace(what + " (stopped)")
		}
		printf(table, "  %d. %s\t%s\t%s\n", i+1, step.Tactic, step.Technique, what)
	}
	_ = table.Flush() // as in printf
}

// tree draws a network from its sources down. Where paths meet, what follows is
// drawn once.
type tree struct {
	w        io.Writer
	decision api.Decision
	leaving  map[int][]policy.Edge
	drawn    map[int]bool
}

func newTree(w io.Writer, d api.Decision) *tree {
	t := &tree{w: w, decision: d, leaving: map[int][]policy.Edge{}, drawn: map[int]bool{}}
	for _, edge := range d.Network.Edges {
		t.leaving[edge.From] = append(t.leaving[edge.From], edge)
	}
	return t
}

func (t *tree) draw(from int, indent string) {
	t.drawn[from] = true
	for i, edge := range t.leaving[from] {
		branch, below := "├─ ", "│  "
		if i == len(t.leaving[from])-1 {
			branch, below = "└─ ", "   "
		}
		again := t.drawn[edge.To] && len(t.leaving[edge.To]) > 0
		note := ""
		if again {
			note = " (goes on above)"
		}
		if edge.Cut {
			note += "  ✂ cut: " + explain.Cut(graph.Decision(t.decision), edge)
		}
		printf(t.w, "%s%s%s %s%s\n", indent, branch, edge.Kind, describe(t.decision.Network.Nodes[edge.To]), note)
		if !again {
			t.draw(edge.To, indent+below)
		}
	}
}

func describe(n policy.Node) string {
	label := clip(n.Label, 200)
	if n.Kind == policy.KindSocket || n.Kind == policy.KindSink {
		return label
	}
	return string(n.Kind) + " " + label
}
