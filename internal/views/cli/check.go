package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/api/frame"
)

// mostListed bounds the lines of a list that nobody is asked to approve.
const mostListed = 15

func checkCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say what agents would be stopped at in this project and shell",
		Long: "For the project in the working folder, and this shell: what is protected, which hosts\n" +
			"would be asked about and where they are named, and the one command that settles it.\n" +
			"It changes no approval, so an agent may run it too.",
		Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			shell, err := e.shell()
			if err != nil {
				return err
			}
			outlook, err := api.CheckProject.Do(cmd.Context(), e.client(), shell)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(e.Stdout, struct {
					api.Outlook
					Command string `json:"command,omitempty"`
				}{outlook, e.settlement(outlook)})
			}
			return e.printOutlook(outlook)
		},
	}
	jsonFlag(cmd, &asJSON, "it all")
	return cmd
}

// settlement returns the command that approves what can be approved unseen, or "" if there is nothing.
func (e *env) settlement(outlook api.Outlook) string {
	var flags string
	if len(standing(outlook, api.StandingAsked)) > 0 {
		flags = " --from-code"
	}
	for _, veto := range outlook.Vetoes {
		flags += " --join " + e.spell(veto)
	}
	if flags == "" {
		return ""
	}
	if e.runDir != frame.RunDir {
		flags += " --run-dir " + shellWord(e.runDir)
	}
	return "vigil approve" + flags
}

func (e *env) printOutlook(outlook api.Outlook) error {
	w := newTable(e.Stdout)
	printf(w, "Project %s\n\n", outlook.WorkTree)
	if len(outlook.Protected) == 0 {
		printf(w, "It has no secrets of its own.\n\n")
	} else {
		printf(w, "Protected:\n")
		for _, source := range outlook.Protected[:min(len(outlook.Protected), mostListed)] {
			printf(w, "  %s\t%s\n", source.Label, firstOf(source.Secrets, mostHomes, len(source.Secrets)))
		}
		endList(w, len(outlook.Protected)-mostListed)
	}
	printHosts(w, "A program that holds its secrets would be stopped at:", standing(outlook, api.StandingAsked), mostListed)
	printUnapprovable(w, outlook)
	if len(outlook.StandIns)+len(outlook.Withheld) > 0 {
		printf(w, "Kept from an agent's commands, unless one expands the variable or reads the file:\n")
		for _, secret := range outlook.StandIns {
			printf(w, "  %s\tthey get a stand-in, which works at its own service\n", e.spell(secret))
		}
		for _, name := range outlook.Withheld {
			printf(w, "  %s\twithheld, since your code does not name it\n", name)
		}
		printf(w, "\n")
	}
	if len(outlook.Vetoes) > 0 {
		printf(w, "From outside the project, so a program that holds one is stopped at the project's hosts too:\n")
		for _, veto := range outlook.Vetoes {
			why := "exported in this shell, and needed here"
			if veto.Path != "" {
				why = "this project's libraries read it unasked"
			}
			printf(w, "  %s\t%s\n", e.spell(veto), why)
		}
		printf(w, "  Joining one lets it go wherever the project's secrets may, and them to its homes.\n\n")
	}
	switch command := e.settlement(outlook); {
	case command != "":
		printf(w, "To settle it, run this in a terminal of your own:\n  %s\n", command)
	case len(standing(outlook, api.StandingShared, api.StandingAgents, api.StandingBuilt)) > 0:
		printf(w, "Approve by name those of the closed hosts that you need.\n")
	default:
		printf(w, "Nothing needs approval.\n")
	}
	return w.Flush()
}

// printUnapprovable lists the hosts that approving the code leaves as they are.
func printUnapprovable(w io.Writer, outlook api.Outlook) {
	const byName = " Only `vigil approve HOST` opens one:"
	printHosts(w, "Shared services, where a thief can have an account too, and not all its secrets belong."+byName, standing(outlook, api.StandingShared), mostListed)
	printHosts(w, "First seen in a file that an agent wrote or moved."+byName, standing(outlook, api.StandingAgents), mostListed)
	printHosts(w, "Put together as the code runs."+byName, standing(outlook, api.StandingBuilt), mostListed)
	printHosts(w, "Shared services, open to your own accounts only:", standing(outlook, api.StandingBrokered), mostListed)
	var open []string
	for _, host := range standing(outlook, api.StandingHome, api.StandingApproved, api.StandingDeadEnd) {
		open = append(open, host.Host)
	}
	if len(open) > 0 && len(outlook.Vetoes) > 0 {
		printf(w, "Open to the project's own secrets: %s\n\n", firstOf(open, mostHomes, len(open)))
	} else if len(open) > 0 {
		printf(w, "Open already: %s\n\n", firstOf(open, mostHomes, len(open)))
	}
	if outlook.Partial {
		printf(w, "The project is too large to be read whole, so hosts may be missing.\n\n")
	}
}

func standing(outlook api.Outlook, wanted ...api.Standing) []api.NamedHost {
	return slices.DeleteFunc(slices.Clone(outlook.Hosts), func(host api.NamedHost) bool { return !slices.Contains(wanted, host.Standing) })
}

func printHosts(w io.Writer, heading string, hosts []api.NamedHost, most int) {
	if len(hosts) == 0 {
		return
	}
	printf(w, "%s\n", heading)
	for _, host := range hosts[:min(len(hosts), most)] {
		printf(w, "  %s\t%s\n", host.Host, firstOf(host.Files, 2, host.FileCount))
	}
	endList(w, len(hosts)-most)
}

func endList(w io.Writer, more int) {
	if more > 0 {
		printf(w, "  and %d more, which `vigil check --json` lists\n", more)
	}
	printf(w, "\n")
}

// firstOf joins the first few of a list that has total items.
func firstOf(list []string, most, total int) string {
	list = list[:min(len(list), most)]
	if total > len(list) {
		return fmt.Sprintf("%s and %d more", strings.Join(list, ", "), total-len(list))
	}
	return strings.Join(list, ", ")
}
