package cli

import (
	"context"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/policy"
)

func revokeCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke {ID | HOST}",
		Short: "Withdraw an approval",
		Long: "Withdraw an approval, by its own id or by that of the decision it answered.\n" +
			"With a host, withdraw its approvals for the project in the working folder, and those for no project.",
		Args: takes(1, 1, "the id of an approval, from `vigil approvals`, or a host"),
		RunE: func(cmd *cobra.Command, args []string) error {
			revoked, err := e.revoke(cmd.Context(), args[0])
			for _, a := range revoked {
				if policy.IsExact(a.Sources) {
					printf(e.Stdout, "Revoked %s, which let the call in %s run once%s.\n", a.ID, a.Decision, whose(a.UID))
				} else {
					printf(e.Stdout, "Revoked %s, which let %s%s.\n", a.ID, effect(a), whose(a.UID))
				}
			}
			return err
		},
	}
}

func (e *env) revoke(ctx context.Context, arg string) ([]api.Approval, error) {
	if !isHost(arg) {
		a, err := api.Revoke.Do(ctx, e.client(), arg)
		if err != nil {
			return nil, err
		}
		return []api.Approval{a}, nil
	}
	host, err := parseHost(arg)
	if err != nil {
		return nil, err
	}
	place, err := e.place()
	if err != nil {
		return nil, err
	}
	return api.RevokeHost.Do(ctx, e.client(), api.Withdrawal{Place: place, Host: host})
}
