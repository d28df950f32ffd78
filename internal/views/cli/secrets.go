package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

// How much a person is shown: a build can derive thousands of files, and a cloud
// has dozens of hosts.
const (
	mostDerived = 20
	mostHomes   = 4
)

func secretsCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "secrets",
		Short: "List what is protected and where it may go, with no values",
		Args:  takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			users, err := api.Secrets.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSONLines(e.Stdout, users)
			case len(users) == 0:
				printf(e.Stderr, "No secrets are known yet. Those in the project, the home and the environment are found when an agent starts.\n")
			}
			table := newTable(e.Stdout)
			for _, u := range users {
				owner := whose(u.UID)
				for _, source := range u.Sources {
					printSource(table, source, owner)
				}
				printDerived(table, u.Derived, owner)
			}
			return table.Flush()
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each user")
	return cmd
}

func printSource(w io.Writer, source api.Source, owner string) {
	printf(w, "%s%s\n", cmp.Or(source.Path, source.Label, source.ID), owner)
	for _, secret := range source.Secrets {
		homes := cmp.Or(strings.Join(secret.Homes[:min(len(secret.Homes), mostHomes)], ", "), "no home of its own")
		if more := len(secret.Homes) - mostHomes; more > 0 {
			homes += fmt.Sprintf(" and %d more, which --json lists", more)
		}
		if secret.ByAgent && len(secret.Homes) > 0 && len(source.Secrets) > 1 {
			homes += " (an agent wrote it, so the others get no home from it)"
		}
		printf(w, "  %s\t%s\n", clip(secret.Name, 40), homes)
	}
	if len(source.Named) > 0 {
		printf(w, "  (named in the file)\t%s\n", strings.Join(source.Named, ", "))
	}
	if len(source.Approved) > 0 {
		printf(w, "  (approved)\t%s\n", strings.Join(source.Approved, ", "))
	}
	if source.Project.Exists() {
		printf(w, "  (project)\t%s\n", source.Project.Root)
	} else if source.ProjectHosts != nil {
		printf(w, "  (project)\tjoined to one, as `vigil approvals` shows\n")
	}
	if source.ProjectHosts != nil && len(source.ProjectHosts.Approved) > 0 {
		printf(w, "  (approved for the project)\t%s\n", strings.Join(source.ProjectHosts.Approved, ", "))
	}
	printf(w, "\n")
}

func printDerived(w io.Writer, files []api.DerivedFile, owner string) {
	if len(files) == 0 {
		return
	}
	printf(w, "Derived files%s, which `vigil forget PATH` releases:\n", owner)
	for _, file := range files[:min(len(files), mostDerived)] {
		carries := "may carry"
		if file.Carries {
			carries = "carries"
		}
		printf(w, "  %s\t%s %s\n", file.Path, carries, strings.Join(file.Sources, ", "))
	}
	if more := len(files) - mostDerived; more > 0 {
		printf(w, "  and %d more, which --json lists\n", more)
	}
}
