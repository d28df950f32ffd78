package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/guards/risk"
	"vigil/policy"
)

func contractCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{Use: "contract", Short: "Set or list the contracts that agents run under"}
	set := func(cmd *cobra.Command, file, done string) error {
		f, err := contractFile(file)
		if err == nil {
			_, err = api.SetContract.Do(cmd.Context(), e.client(), f)
		}
		if err == nil {
			printf(e.Stdout, done+" Running agents keep what they started with.\n", f.Dir)
		}
		return err
	}
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the projects' defaults, and the contracts of running agents", Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := api.Contracts.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSONLines(e.Stdout, all)
			case len(all) == 0:
				printf(e.Stderr, "No contracts. `vigil contract set FILE` gives this folder a default.\n")
				return nil
			}
			table := newTable(e.Stdout)
			printf(table, "FOR\tFILE\tTERMS\n")
			for _, h := range all {
				printf(table, "%s%s\t%s\t%s\n", cmp.Or(h.Project, fmt.Sprint("process ", h.PID)), whose(h.UID), h.Contract.File, terms(h.Contract, h.Used))
			}
			return table.Flush()
		},
	}
	jsonFlag(list, &asJSON, "a line for each contract")
	cmd.AddCommand(list, &cobra.Command{
		Use: "set FILE", Short: "Make a contract the default for agents that start in or under this folder",
		Long: "Make a contract the default for agents that start in or under this folder.\n" +
			"The daemon keeps a copy, so changing FILE changes nothing until you set it again.",
		Args: takes(1, 1, "a contract's file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return set(cmd, cmp.Or(args[0], "."), "Agents that start in %s are now under this contract.")
		},
	}, &cobra.Command{
		Use: "unset", Short: "Withdraw this folder's default contract", Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error { return set(cmd, "", "%s has no default contract now.") },
	})
	return cmd
}

// contractFile reads a contract, if one is named, for a start in the working folder.
func contractFile(file string) (f api.ContractFile, err error) {
	f.Dir, _ = os.Getwd() // the daemon says so if it needs these
	f.Home, _ = os.UserHomeDir()
	if file == "" {
		return f, nil
	}
	if f.File, err = filepath.Abs(file); err != nil {
		return f, err
	}
	opened, err := os.Open(file)
	if err != nil {
		return f, err
	}
	defer opened.Close()
	f.Text, err = io.ReadAll(io.LimitReader(opened, config.MaxContract+1))
	return f, err
}

// terms sums a contract up in a line.
func terms(c policy.Contract, used policy.Usage) string {
	var parts []string
	list := func(name string, items []string) {
		if items != nil {
			parts = append(parts, name+" "+cmp.Or(clip(strings.Join(items, ", "), 100), "none"))
		}
	}
	list("tools", c.Tools)
	list("hosts", c.Hosts)
	list("recipients", c.Recipients)
	list("read", c.Read)
	list("write", c.Write)
	if c.MaxCalls > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d calls", used.Calls, c.MaxCalls))
	}
	if c.MaxTokens > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d tokens", used.Tokens, c.MaxTokens))
	}
	if !c.Until.IsZero() {
		parts = append(parts, "until "+timestamp(c.Until))
	} else if c.Expires != "" {
		parts = append(parts, "expires "+c.Expires)
	}
	if len(c.Approve) > 0 {
		parts = append(parts, fmt.Sprint("approve ", c.Approve))
	}
	return cmp.Or(strings.Join(parts, "; "), "no limits")
}

// explainTrajectory shows each term of a call's risk, and where the trajectory went wrong.
func explainTrajectory(w io.Writer, d api.Decision) {
	if d.Layer != policy.LayerHook || len(d.Signals) == 0 {
		return
	}
	printf(w, "\nRisk %d of 100:\n", d.Score)
	table := newTable(w)
	for _, term := range risk.Terms(d.Signals) {
		printf(table, "  %s\t%d × %d%%\t= %.1f", term.Term, term.Weight, term.Level, float64(term.Weight*term.Level)/100)
		for i, signal := range term.Signals {
			if i > 0 {
				printf(table, "\n\t\t")
			}
			printf(table, "\t%s: %s", signal.Sign, clip(signal.Detail, 160))
		}
		printf(table, "\n")
	}
	_ = table.Flush() // as in printf
	switch at := d.Astray; {
	case at.Label != "":
		printf(w, "\nIt first went wrong at %s: %s.\n", at.Label, at.Why)
		if at.ToolUseID != "" {
			printf(w, "  %-12s %s\n", "tool use", at.ToolUseID)
		}
	case d.Rule == policy.RuleContract || d.Rule == policy.RuleRisk:
		printf(w, "\nIt first went wrong at this call.\n")
	}
}
