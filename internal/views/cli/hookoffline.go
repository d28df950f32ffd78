package cli

import (
	"fmt"
	"io"

	"vigil/internal/clients/payload"

	"github.com/spf13/cobra"
)

// hookOfflineCommand is what vigil-hook becomes when the daemon gives no answer.
func hookOfflineCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use: "hook-offline CAUSE", Hidden: true, Args: takes(1, 1, "the reason why the daemon gave no answer"),
		RunE: func(_ *cobra.Command, args []string) error {
			event, err := io.ReadAll(io.LimitReader(e.Stdin, payload.MaxSize+1))
			if err != nil {
				return err
			}
			_, err = e.Stdout.Write(payload.Offline(event, fmt.Sprintf(
				"VIGIL cannot check this call, because its daemon does not answer (%s). The user can start it with `sudo vigild`. Local reads and edits go on.", args[0])))
			return err
		},
	}
}
