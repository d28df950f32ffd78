package cli

import (
	"io"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func metricsCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "metrics",
		Short: "Print the daemon's metrics in Prometheus's format (root only)",
		Args:  takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := api.Metrics.Do(cmd.Context(), e.client(), api.None{})
			if err == nil {
				_, err = io.WriteString(e.Stdout, text) // no word of it is an agent's
			}
			return err
		},
	}
}
