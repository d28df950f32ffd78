package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/guards/rules"
	"vigil/internal/views/advisor"
)

func adviseCommand(e *env) *cobra.Command {
	var draft, show bool
	cmd := &cobra.Command{
		Use:   "advise ID",
		Short: "Have a language model explain a decision, or draft rules from it",
		Long: "Send masked summaries of a decision to the model in the [advisor] table of the\n" +
			"configuration. Its key, if it needs one, is in VIGIL_ADVISOR_KEY.",
		Args: takes(1, 1, "the id of a decision, from `vigil log`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			brief, err := api.Brief.Do(cmd.Context(), e.client(), args[0])
			model := advisor.Advisor{URL: brief.URL, Model: brief.Model, Key: strings.TrimSpace(e.getenv("VIGIL_ADVISOR_KEY"))}
			switch {
			case err != nil:
				return err
			case show:
				printLines(e.Stdout, brief.Text)
				return nil
			case brief.URL == "":
				return errors.New("there is no advisor; give the [advisor] table of the configuration an endpoint and a model")
			case draft:
				return e.draftRules(cmd.Context(), model, brief)
			}
			text, err := model.Explain(cmd.Context(), brief.Text)
			if err == nil {
				printf(e.Stdout, "The model %s says this, and VIGIL has not checked it:\n\n", brief.Model)
				printLines(e.Stdout, text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&draft, "draft", false, "draft rules, test them, and save those that pass in this folder")
	cmd.Flags().BoolVar(&show, "show", false, "print the summaries that would be sent, and send nothing")
	return cmd
}

func printLines(w io.Writer, text string) {
	for line := range strings.Lines(text) {
		printf(w, "%s\n", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "  "))
	}
}

// draftRules admits nothing: what a model wrote may have been dictated by what the agent read.
func (e *env) draftRules(ctx context.Context, model advisor.Advisor, brief api.Briefing) error {
	drafts, err := model.Draft(ctx, brief.Text)
	if err != nil {
		return err
	}
	saved := 0
	for i, text := range drafts {
		trial := api.RuleTrial{Name: fmt.Sprintf("draft-%s-%d", brief.Decision, i+1), Text: text, Alarms: rules.DefaultAlarms, DryRun: true}
		printLines(e.Stdout, clip(text, rules.MaxFile)+"\n")
		if err := e.testRule(ctx, trial, false); errors.Is(err, errRefused) {
			printf(e.Stdout, "\n")
			continue
		} else if err != nil {
			return err
		}
		file := trial.Name + ".cypher"
		if err := writeNew(file, text); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s is there already; move it away first", file)
		} else if err != nil {
			return err
		}
		saved++
		printf(e.Stdout, "Saved, and not in force. Read it, then admit it with `vigil rules test %s`.\n\n", file)
	}
	if saved == 0 {
		return errors.New("no draft passed its test")
	}
	return nil
}

func writeNew(file, text string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
