package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/net/hosts"
	"vigil/policy"
)

func revokeCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke {ID | HOST}",
		Short: "Withdraw an approval or a block",
		Long: "Withdraw an approval or a block, by its own id or by that of the decision it answered.\n" +
			"With a host, withdraw its approvals for the project in the working folder, those for no project, and its blocks.",
		Args: takes(1, 1, "the id of an approval, from `vigil approvals`, or a host"),
		RunE: func(cmd *cobra.Command, args []string) error {
			unblocked, err := api.Unblock.Do(cmd.Context(), e.client(), cmp.Or(hosts.Of(args[0]), args[0]))
			if err != nil {
				return err
			}
			for _, b := range unblocked {
				printf(e.Stdout, "Revoked %s, which blocked %s in %s%s. You will be asked again.\n", b.ID, b.Host, where(b), whose(b.UID))
			}
			revoked, err := e.revoke(cmd.Context(), args[0])
			if len(unblocked) > 0 && len(revoked) == 0 { // it need not name an approval too
				return nil
			}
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
