package cli

import (
	"github.com/spf13/cobra"

	"vigil/internal/views/notify"
)

// notifyCommand is run by the daemon, with the rights of the user to be told.
func notifyCommand(e *env) *cobra.Command {
	var asks bool
	cmd := &cobra.Command{
		Use: "notify", Hidden: true, Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asks {
				return notify.Ask(cmd.Context(), e.Stdin, e.Stdout)
			}
			return notify.Show(cmd.Context(), e.Stdin)
		},
	}
	cmd.Flags().BoolVar(&asks, "ask", false, "show a question, with buttons")
	return cmd
}
