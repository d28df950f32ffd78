package cli

import (
	"errors"
	"math"
	"path/filepath"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func forgetCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "forget PATH...",
		Short: "Say that a derived file holds no secret",
		Long: "Drop the mark from a derived file: one that a call wrote after it had read a secret.\n" +
			"`vigil secrets` lists them. What an agent wrote in it stays the agent's; `vigil approve --from` adopts that.\n" +
			"It is for the file's owner or root, and never works from under an agent.",
		Args: takes(1, math.MaxInt, "the path of a derived file, from `vigil secrets`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			var failures []error
			for _, arg := range args {
				path, err := filepath.Abs(arg)
				if err == nil {
					_, err = api.Forget.Do(cmd.Context(), e.client(), path)
				}
				if _, down := errors.AsType[*api.DownError](err); down {
					return err
				} else if err != nil {
					failures = append(failures, err)
					continue
				}
				printf(e.Stdout, "%s is no longer derived.\n", path)
			}
			return errors.Join(failures...)
		},
	}
}
