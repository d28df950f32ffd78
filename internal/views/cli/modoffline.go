package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/api/frame"
	"vigil/internal/clients/mod"
)

// modOfflineCommand answers one request of Claude Code's mod, when no daemon does.
func modOfflineCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use: "mod-offline CAUSE", Hidden: true, Args: takes(1, 1, "the reason why the daemon gave no answer"),
		RunE: func(_ *cobra.Command, args []string) error {
			var request api.ModRequest
			if err := json.NewDecoder(io.LimitReader(e.Stdin, frame.MaxEvent)).Decode(&request); err != nil {
				return err
			}
			answer, err := mod.Offline(request, args[0])
			if err != nil {
				return err
			}
			return json.NewEncoder(e.Stdout).Encode(answer)
		},
	}
}
