package cli

import (
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

func uiCommand(e *env) *cobra.Command {
	var withdraw bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Print the address of a web page of decisions, sessions and secrets",
		Long: "Print the address of a web page of decisions, sessions and secrets, with a playground.\n" +
			"It opens only in your own browser on this machine, and never from under an agent.",
		Example: `  xdg-open "$(vigil ui)"`,
		Args:    takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if withdraw {
				_, err := api.ClosePage.Do(cmd.Context(), e.client(), api.None{})
				if err == nil {
					printf(e.Stdout, "Your address no longer works. `vigil ui` gives a new one.\n")
				}
				return err
			}
			visit := api.Visit{Browser: uint32(os.Geteuid())}
			if uid, err := strconv.ParseUint(e.getenv("SUDO_UID"), 10, 32); err == nil && isRoot() {
				visit.Browser = uint32(uid)
			}
			address, err := api.OpenPage.Do(cmd.Context(), e.client(), visit)
			if err == nil {
				printf(e.Stdout, "%s\n", address)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&withdraw, "close", false, "withdraw your address, and end the pages that use it")
	return cmd
}
