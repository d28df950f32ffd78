package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func resumeCommand(e *env) *cobra.Command {
	return thawCommand(e, "resume", "Let a frozen call go on", "Resumed")
}

func killCommand(e *env) *cobra.Command { return thawCommand(e, "kill", "End a frozen call", "Killed") }

func thawCommand(e *env, name, short, done string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " [ID]",
		Short: short,
		Long: short + ". A call is frozen when it looks like mass destruction.\n" +
			"ID is the decision's or the tool use's, and can be left out while only one call is frozen.",
		Args: takes(0, 1, "at most one id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			thawed, err := api.Thaw.Do(cmd.Context(), e.client(), api.Thawing{Call: strings.Join(args, ""), Kill: name == "kill"})
			if err == nil {
				printf(e.Stdout, "%s %s (processes: %d).\n", done, thawed.Summary, thawed.Processes)
			}
			return err
		},
	}
}
