package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/policy"
)

func approveCommand(e *env) *cobra.Command {
	var (
		grant api.Grant
		from  string
		yes   bool
	)
	cmd := &cobra.Command{
		Use:   "approve {ID | --from FILE}",
		Short: "Make a stop's destination a home for its sources, or adopt what an agent wrote",
		Long: "Make a stop's destination a home for its sources, until you revoke it.\n" +
			"A call that waits for approval may then run once, with exactly the same arguments.\n\n" +
			"With --from, list the hosts, keys, settings and code that agents wrote in a file or a folder,\n" +
			"ask, and count them as your own from then on.\n\n" +
			"It is for their owner or root, and never works from under an agent.",
		Example: "  vigil approve 7k2m9qxd\n  vigil approve --for 1h 7k2m9qxd\n  vigil approve --from .env\n  vigil approve --from .venv",
		Args: func(cmd *cobra.Command, args []string) error {
			switch given := cmd.Flags().Changed; {
			case !given("from") && yes:
				return usageError(cmd, errors.New("--yes goes with --from"))
			case !given("from"):
				return takes(1, 1, "the id of a decision, from `vigil log`")(cmd, args)
			case from == "" || len(args) > 0 || given("once") || given("for"):
				return usageError(cmd, errors.New("--from takes one file or folder, and no id, --once or --for"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if from != "" {
				return e.adopt(cmd.Context(), from, yes)
			}
			if cmd.Flags().Changed("for") && grant.For <= 0 {
				return usageError(cmd, errors.New("--for takes a time to come, such as 30m or 8h"))
			}
			grant.Decision = args[0]
			a, err := api.Approve.Do(cmd.Context(), e.client(), grant)
			if err != nil {
				return err
			}
			if policy.IsExact(a.Sources) {
				printf(e.Stdout, "The call in %s may now run %s, with exactly the same arguments%s.\nUndo it with `vigil revoke %s`.\n",
					a.Decision, lasting(a), whose(a.UID), a.ID)
				return nil
			}
			printf(e.Stdout, "Secrets from %s may now go to %s, %s%s.\nUndo it with `vigil revoke %s`.\n",
				strings.Join(a.Sources, ", "), a.Host, lasting(a), whose(a.UID), a.ID)
			return nil
		},
	}
	cmd.Flags().BoolVar(&grant.Once, "once", false, "for the next use only")
	cmd.Flags().DurationVar(&grant.For, "for", 0, "for this long, such as 30m or 8h")
	cmd.Flags().StringVar(&from, "from", "", "adopt what agents wrote in this `file` or folder")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "with --from, adopt without asking")
	return cmd
}

// lasting says how long an approval holds.
func lasting(a api.Approval) string {
	switch {
	case a.Once && a.Until.IsZero():
		return "once"
	case a.Once:
		return "once before " + timestamp(a.Until)
	case a.Until.IsZero():
		return "until revoked"
	default:
		return "until " + timestamp(a.Until)
	}
}
