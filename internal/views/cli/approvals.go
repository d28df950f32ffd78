package cli

import (
	"strings"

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
				printf(e.Stderr, "No approvals. After a stop, `vigil approve ID` makes its destination a home.\n")
				return nil
			}
			table := newTable(e.Stdout)
			printf(table, "ID\tHOST\tLASTS\tSOURCES\n")
			for _, a := range approvals {
				printf(table, "%s\t%s\t%s\t%s%s\n", a.ID, a.Host, lasting(a), strings.Join(a.Sources, ", "), whose(a.UID))
			}
			return table.Flush()
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each approval")
	return cmd
}
