package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"vigil/internal/api"
	"vigil/internal/guards/rules"
)

func rulesCommand(e *env) *cobra.Command {
	cmd := listRulesCommand(e, "rules", "List, test and remove rules of your own")
	cmd.AddCommand(listRulesCommand(e, "list", "List your rules"), testRuleCommand(e), removeRuleCommand(e))
	return cmd
}

func listRulesCommand(e *env, name, short string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: name, Short: short, Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, err := api.ListRules.Do(cmd.Context(), e.client(), api.None{})
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(e.Stdout, set)
			case len(set.Rules) == 0:
				printf(e.Stdout, "You have no rules of your own. `vigil rules test FILE` admits one.\n")
				return nil
			}
			table := newTable(e.Stdout)
			printf(table, "NAME\tVERDICT\tTECHNIQUE\tADMITTED\tREASON\n")
			for _, r := range set.Rules {
				printf(table, "%s\t%s\t%s\t%s\t%s\n", r.ID, r.Verdict, r.Technique, timestamp(r.Time), r.Reason)
			}
			printf(table, "Rule set %s.\n", set.Version)
			return table.Flush()
		},
	}
	jsonFlag(cmd, &asJSON, "the rules and their queries")
	return cmd
}

func testRuleCommand(e *env) *cobra.Command {
	var (
		trial  api.RuleTrial
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Test rules on their examples and your history, and admit those that pass",
		Args:  takes(1, rules.MaxRules, "the files of some rules"),
		RunE: func(cmd *cobra.Command, files []string) (failure error) {
			for _, file := range files {
				text, err := readRule(file)
				if err == nil {
					trial.Name, trial.Text = rules.NameOf(file), text
					err = e.testRule(cmd.Context(), trial, asJSON)
				}
				if err != nil {
					failure = errors.Join(failure, fmt.Errorf("%s: %w", file, err))
				}
			}
			return failure
		},
	}
	cmd.Flags().BoolVar(&trial.DryRun, "dry-run", false, "test without admitting")
	cmd.Flags().Float64Var(&trial.Alarms, "max-alarms", rules.DefaultAlarms, "the `percentage` of ordinary calls that a rule may find")
	jsonFlag(cmd, &asJSON, "each check")
	return cmd
}

func readRule(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), rules.MaxFile+1))
	if err == nil {
		_, err = rules.Parse(rules.NameOf(file), string(data)) // before JSON mends any bad byte
	}
	return string(data), err
}

var errRefused = errors.New("the rule is not admitted")

func (e *env) testRule(ctx context.Context, trial api.RuleTrial, asJSON bool) error {
	var refusal error
	if !asJSON {
		printf(e.Stdout, "%s\n", trial.Name)
	}
	err := api.TryRule.Each(ctx, e.client(), trial, true, func(c api.RuleCheck) error {
		outcome := "ok"
		if !c.Passed {
			outcome, refusal = "FAILED", errRefused
		}
		if asJSON {
			return printJSON(e.Stdout, struct {
				Rule string `json:"rule"`
				api.RuleCheck
			}{trial.Name, c})
		}
		printf(e.Stdout, "  %-6s  %-8s  %s\n", outcome, c.Name, c.Detail)
		for _, call := range c.Alarms {
			printf(e.Stdout, "                      %s\n", clip(call, 100))
		}
		return nil
	})
	return errors.Join(err, refusal)
}

func removeRuleCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Withdraw a rule",
		Args:  takes(1, 1, "the name of a rule, from `vigil rules`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := api.WithdrawRule.Do(cmd.Context(), e.client(), rules.NameOf(args[0]))
			if err == nil {
				printf(e.Stdout, "Removed %s. You have %s left.\n", rules.NameOf(args[0]), count(len(set.Rules), "rule"))
			}
			return err
		},
	}
}
