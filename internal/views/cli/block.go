package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func blockCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "block [ID]",
		Short: "Deny a stop's host from now on without asking, or list such blocks",
		Long: "With an id, deny that stop's host and its subdomains from now on, with no question and no notification.\n" +
			"That holds in the project of its secrets, and `vigil revoke` undoes it. With no id, list the blocks.",
		Args: takes(0, 1, "at most the id of a decision, from `vigil log`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				b, err := api.Block.Do(cmd.Context(), e.client(), args[0])
				if err == nil && asJSON {
					return printJSON(e.Stdout, b)
				} else if err == nil {
					printf(e.Stdout, "%s is now blocked without asking, in %s%s.\nUndo it with `vigil revoke %s`.\n", b.Host, where(b), whose(b.UID), b.ID)
				}
				return err
			}
			blocks, err := api.Blocks.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSONLines(e.Stdout, blocks)
			case len(blocks) == 0:
				printf(e.Stderr, "No blocks. After a stop, `vigil block ID` makes it lasting and silent.\n")
				return nil
			}
			return e.printBlocks(blocks)
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each block")
	return cmd
}

func (e *env) printBlocks(blocks []api.BlockedHost) error {
	table := newTable(e.Stdout)
	printf(table, "ID\tBLOCKED HOST\tSINCE\tPROJECT\n")
	for _, b := range blocks {
		printf(table, "%s\t%s\t%s\t%s%s\n", b.ID, b.Host, timestamp(b.Time), where(b), whose(b.UID))
	}
	return table.Flush()
}

func where(b api.BlockedHost) string { return cmp.Or(b.Project, "every project") }
