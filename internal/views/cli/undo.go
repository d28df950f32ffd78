package cli

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/guards/undo"
)

func undoCommand(e *env) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "undo [CALL]",
		Short: "Put the work tree back as it was before a destructive call",
		Long: "Show what restoring a call's checkpoint would change, ask, and restore it. CALL is the id of a\n" +
			"checkpoint, a tool use or a decision. With none, list the checkpoints. git's index and branches stay as they are.",
		Args: takes(0, 1, "at most one id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return e.listCheckpoints(cmd.Context())
			}
			return e.undo(cmd.Context(), args[0], yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "restore without asking")
	return cmd
}

func (e *env) listCheckpoints(ctx context.Context) error {
	none := true
	err := api.ListCheckpoints.Each(ctx, e.client(), api.None{}, false, func(c api.Checkpoint) error {
		none = false
		printf(e.Stdout, "%s  %s  %s  %s\n", c.ID, timestamp(c.Time), c.Root, c.Summary)
		return nil
	})
	if none && err == nil {
		printf(e.Stdout, "No checkpoints. One is taken before each call that looks destructive, where the hooks are installed.\n")
	}
	return err
}

func (e *env) undo(ctx context.Context, id string, yes bool) error {
	u, err := api.DescribeUndo.Do(ctx, e.client(), id)
	if err != nil {
		return err
	}
	var steps []undo.Step
	if err := api.PlanUndo.Each(ctx, e.client(), u.ID, false, func(step api.UndoStep) error {
		steps = append(steps, undo.Step{Entry: undo.Entry(step.SavedFile), Missing: step.Missing})
		return nil
	}); err != nil {
		return err
	}
	e.printUndoing(u, steps)
	if len(steps) == 0 {
		return nil
	}
	if !yes {
		printf(e.Stdout, "\nRestore %s? [y/N] ", count(len(steps), "file"))
		if answer, _ := bufio.NewReader(e.Stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(answer), "y") {
			return errors.New("nothing was restored; answer y, or give --yes")
		}
	}
	now, err := api.SaveBeforeUndo.Do(ctx, e.client(), u.ID)
	if err != nil {
		return err
	}
	var safe []undo.Step
	for _, step := range steps { // what could not be saved just now is not written over
		if step.Missing || undo.Checkpoint(now).Saves(step.Path) {
			safe = append(safe, step)
		} else {
			printf(e.Stdout, "%s is left as it is, since its present content could not be saved. Move it away and run this again.\n", step.Path)
		}
	}
	restored, err := undo.Restore(ctx, u.Root, u.EmptyRepository, safe, func(name string) (content []byte, err error) {
		err = api.UndoCopy.Each(ctx, e.client(), name, false, func(piece []byte) error {
			content = append(content, piece...)
			return nil
		})
		return content, err
	})
	printf(e.Stdout, "\nRestored %s. `vigil undo %s` brings back what was written over.\n", count(restored, "file"), now.ID)
	return err
}

func (e *env) printUndoing(u api.UndoReport, steps []undo.Step) {
	printf(e.Stdout, "%s, as it was at %s, before: %s\n\n", u.Root, timestamp(u.Time), u.Summary)
	if len(steps) == 0 {
		printf(e.Stdout, "  Every saved file is as it was.\n")
	}
	for _, step := range steps {
		printf(e.Stdout, "  %s  %s\n", map[bool]string{true: "bring back", false: "revert    "}[step.Missing], step.Path)
	}
	if len(u.Unsaved)+len(u.Outside)+len(u.OutsideUnknown) > 0 {
		printf(e.Stdout, "\nCannot be undone:\n")
	}
	for _, file := range u.Unsaved {
		printf(e.Stdout, "  any change to %s\n", file)
	}
	for _, effect := range u.Outside {
		printf(e.Stdout, "  %s %s\n", map[bool]string{true: "what it sent to", false: "what it did to"}[effect.Connected], effect.Target)
	}
	if u.OutsideUnknown != "" {
		printf(e.Stdout, "  whatever else it did outside, which is not known: %s\n", u.OutsideUnknown)
	}
}
