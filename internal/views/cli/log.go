package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func logCommand(e *env) *cobra.Command {
	var (
		asJSON bool
		span   api.LogRange
	)
	cmd := &cobra.Command{
		Use:   "log",
		Short: "List decisions, oldest first",
		Long:  "List decisions, oldest first. Root sees every user's. A call that touches no secret\nneeds no decision, and is not listed.",
		Args:  takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if span.Last < 0 {
				return usageError(cmd, errors.New("--last takes a count, or 0 for all"))
			}
			if asJSON && !cmd.Flags().Changed("last") {
				span.Last = 0
			}
			listed := 0
			err := api.Log.Each(cmd.Context(), e.client(), span, span.Follow, func(d api.Decision) error {
				listed++
				if asJSON {
					return printJSON(e.Stdout, d)
				}
				printf(e.Stdout, "%s  %s  %-7s  %-6s  %s\n", timestamp(d.Time), d.ID, d.Verdict, d.Layer, headline(d))
				return nil
			})
			switch {
			case err != nil || asJSON:
			case listed == 0:
				printf(e.Stderr, "No decisions yet. One is made when an agent's call involves a secret.\n")
			case listed == span.Last:
				printf(e.Stderr, "These are the last %d; `--last 0` lists all. `vigil why ID` explains one.\n", listed)
			default:
				printf(e.Stderr, "`vigil why ID` explains a decision.\n")
			}
			return err
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each decision")
	cmd.Flags().BoolVarP(&span.Follow, "follow", "f", false, "go on with each new decision")
	cmd.Flags().IntVarP(&span.Last, "last", "n", 50, "list only the newest `N`; 0, or --json alone, lists all")
	return cmd
}

// headline says in one line what a decision was about.
func headline(d api.Decision) string {
	line := clip(callText(d.Tool, d.Summary), 60)
	if d.To.Name() != "" {
		line = strings.TrimSpace(line + " → " + d.To.String())
	}
	if d.Asked.Answer != "" {
		line += " (" + string(d.Asked.Answer) + ")"
	}
	if d.Observed {
		line += " (observed, not enforced)"
	}
	return line + whose(d.UID)
}

func callText(tool, summary string) string {
	if tool == "" || summary == "" {
		return tool + summary
	}
	return tool + ": " + summary
}
