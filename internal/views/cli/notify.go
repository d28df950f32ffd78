package cli

import (
	"github.com/spf13/cobra"

	"vigil/internal/views/notify"
)

// notifyCommand is run by the daemon, with the rights of the user to be told.
func notifyCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use: "notify", Hidden: true, Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error { return notify.Show(cmd.Context(), e.Stdin) },
	}
}
