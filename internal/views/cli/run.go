package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/guards/contract/confine"
	"vigil/internal/support/newborn"
	"vigil/policy"
)

// The statuses of a command that never ran, as env(1) gives them.
const (
	exitUnguarded = 125
	exitCannotRun = 126
	exitNotFound  = 127
)

func runCommand(e *env) *cobra.Command {
	var asCall bool
	var file string
	cmd := &cobra.Command{
		Use:   "run [--call] [--contract FILE] -- CMD [ARG...]",
		Short: "Guard an agent or one command, with or without a contract",
		Long: "Run CMD as an agent: each child that it starts is one guarded call. With --call,\nCMD itself is that call. " +
			"Inside a call, CMD stays in that call.\n\n" +
			"It runs under the contract in FILE, or else its project's default, if there is one.\n" +
			"If CMD cannot be guarded, it is not run.",
		Example:               "  vigil run -- codex\n  vigil run --call -- npm install\n  vigil run --contract triage.toml -- claude",
		DisableFlagsInUseLine: true,
		Args:                  takes(1, math.MaxInt, "a command to run"),
		RunE: func(cmd *cobra.Command, args []string) error {
			program, err := exec.LookPath(args[0])
			if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
				return &exitError{exitNotFound, fmt.Errorf("%s: command not found", args[0])}
			} else if err != nil {
				return &exitError{exitCannotRun, err}
			}
			if cmd.Flags().Changed("contract") && file == "" {
				return usageError(cmd, errors.New("--contract takes a file"))
			}
			if err := e.begin(cmd.Context(), program, args, file, asCall); err != nil {
				return &exitError{exitUnguarded, fmt.Errorf("not running %s unguarded: %w", args[0], err)}
			}
			err = syscall.Exec(program, args, e.Environ)
			return &exitError{exitCannotRun, fmt.Errorf("%s: %w", program, err)}
		},
	}
	cmd.Flags().BoolVar(&asCall, "call", false, "guard CMD itself, as one call")
	cmd.Flags().StringVar(&file, "contract", "", "hold CMD to the contract in this TOML `file`")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// begin has this process guarded, and held to its contract, before it becomes the program.
func (e *env) begin(ctx context.Context, program string, argv []string, file string, asCall bool) error {
	f, err := contractFile(file)
	if err != nil {
		return err
	}
	begun, err := api.Begin.Do(ctx, e.client(), api.Beginning{ContractFile: f, AsCall: asCall, Argv: argv})
	if err != nil {
		return err
	}
	if begun.Observing {
		printf(e.Stderr, "vigil: the daemon only observes, so nothing will be stopped\n")
	}
	if len(begun.Withheld) > 0 {
		printf(e.Stderr, "vigil: withheld from commands that do not expand them: %s\n", strings.Join(begun.Withheld, ", "))
	}
	if asCall {
		e.Environ = newborn.Edit{Set: begun.Set, Unset: begun.Withheld}.Apply(e.Environ)
	}
	if begun.Contract == nil || begun.Observing {
		return nil
	}
	printf(e.Stderr, "vigil: under %s: %s\n", begun.Contract.File, terms(*begun.Contract, policy.Usage{}))
	note, err := confine.Apply(*begun.Contract, confine.NeedsOf(program, f.Home))
	if note != "" {
		printf(e.Stderr, "vigil: %s\n", note)
	}
	return err
}
