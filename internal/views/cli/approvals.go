package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func approvalsCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the approvals in force",
		Args:  takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			approvals, err := api.Approvals.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSONLines(e.Stdout, approvals)
			case len(approvals) == 0:
				printf(e.Stderr, "No approvals. `vigil check` says what a project needs, and after a stop `vigil approve ID` says yes to it.\n")
				return nil
			}
			table := newTable(e.Stdout)
			printf(table, "ID\tHOST\tLASTS\tPROJECT\tSOURCES\n")
			for _, a := range approvals {
				sources := cmp.Or(sourceNames(a), "all of the project's")
				if a.Joins {
					sources += ", joined to it"
				}
				printf(table, "%s\t%s\t%s\t%s\t%s%s\n", a.ID, cmp.Or(a.Host, "-"), lasting(a), cmp.Or(a.Project.Root, "-"), sources, whose(a.UID))
			}
			return table.Flush()
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each approval")
	return cmd
}
