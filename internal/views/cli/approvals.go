package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/policy"
)

func approvalsCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the approvals and blocks in force",
		Args:  takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			approvals, err := api.Approvals.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSONLines(e.Stdout, approvals)
			}
			blocks, err := api.Blocks.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case len(approvals) == 0 && len(blocks) > 0:
				return e.printBlocks(blocks)
			case len(approvals) == 0:
				printf(e.Stderr, "No approvals. `vigil check` says what a project needs, and after a stop `vigil approve ID` says yes to it.\n")
				return nil
			}
			table := newTable(e.Stdout)
			printf(table, "ID\tHOST\tLASTS\tPROJECT\tSOURCES\n")
			for _, a := range approvals {
				printf(table, "%s\t%s\t%s\t%s\t%s%s\n", a.ID, cmp.Or(a.Host, "-"), lasting(a), cmp.Or(a.Project.Root, "-"), covered(a), whose(a.UID))
			}
			if err := table.Flush(); err != nil || len(blocks) == 0 {
				return err
			}
			printf(e.Stdout, "\n")
			return e.printBlocks(blocks)
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each approval")
	return cmd
}

// covered says what an approval lets go to its host.
func covered(a api.Approval) string {
	switch sources := sourceNames(a); {
	case policy.IsExact(a.Sources):
		return "the call in " + a.Decision
	case slices.Equal(a.Sources, []string{policy.UntrustedSource}):
		return "no secret; a call may send other data there"
	case a.Joins:
		return sources + ", joined to the project"
	case a.Project.Exists() && sources != "":
		return sources + " and the project's other secrets"
	case a.Project.Exists():
		return "all of the project's secrets"
	default:
		return sources
	}
}
