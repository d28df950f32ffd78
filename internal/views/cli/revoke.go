package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/policy"
)

func revokeCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "Withdraw an approval",
		Long:  "Withdraw an approval, by its own id or by that of the decision it answered.",
		Args:  takes(1, 1, "the id of an approval, from `vigil approvals`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := api.Revoke.Do(cmd.Context(), e.client(), args[0])
			if err != nil {
				return err
			}
			if policy.IsExact(a.Sources) {
				printf(e.Stdout, "Revoked %s, which let the call in %s run once%s.\n", a.ID, a.Decision, whose(a.UID))
				return nil
			}
			printf(e.Stdout, "Revoked %s, which let secrets from %s go to %s%s.\n", a.ID, strings.Join(a.Sources, ", "), a.Host, whose(a.UID))
			return nil
		},
	}
}
