// Package cli is the vigil command, with a file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/api/frame"
	"vigil/internal/support/version"
)

// Process is what a command knows of the process that it runs in.
type Process struct {
	Args, Environ  []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// env is a Process, with the flags that all commands share.
type env struct {
	Process
	runDir string
}

// exitError ends the program with a status. Without an error, the command has
// said all there is to say.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

// Command returns the tree of commands.
func Command(p Process) *cobra.Command {
	e := &env{Process: p}
	root := &cobra.Command{
		Use:   "vigil",
		Short: "Keep AI coding agents from leaking secrets",
		Long: "VIGIL keeps AI coding agents from leaking secrets.\n\n" +
			"Start the daemon with `sudo vigild`, install the hooks with\n" +
			"`sudo vigil setup claude-code`, then check both with `vigil status`.",
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().StringVar(&e.runDir, "run-dir", frame.RunDir, "the `folder` of the daemon's socket")
	cobra.EnableCommandSorting = false //nolint:reassign // it is how cobra is told
	group := func(title string, commands ...func(*env) *cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, newCommand := range commands {
			command := newCommand(e)
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Every day:", statusCommand, setupCommand, checkCommand, logCommand, whyCommand, approveCommand)
	group("Secrets and where they may go:", secretsCommand, approvalsCommand, blockCommand, revokeCommand, forgetCommand)
	group("Other agents:", runCommand, mcpCommand, gatewayCommand)
	group("Tighter bounds:", contractCommand, rulesCommand, adviseCommand)
	group("Destruction:", resumeCommand, killCommand, canaryCommand, undoCommand)
	group("Looking closer:", uiCommand, replayCommand, depsCommand, queryCommand, metricsCommand)
	group("Upkeep:", doctorCommand, demoCommand, backupCommand, restoreCommand, checkQueriesCommand)
	root.SetHelpCommandGroupID("Upkeep:")
	root.SetCompletionCommandGroupID("Upkeep:")
	root.AddCommand(hookOfflineCommand(e), modOfflineCommand(e), notifyCommand(e), doctorWorkCommand(e))
	root.SetFlagErrorFunc(usageError)
	root.SetArgs(p.Args)
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	return root
}

// Main runs one command, and returns the exit status.
func Main(ctx context.Context, p Process) int {
	status, err := 1, Command(p).ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		status, err = exit.status, exit.err
	}
	if err != nil {
		for line := range strings.Lines("vigil: " + err.Error()) {
			printf(p.Stderr, "%s\n", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
		}
	}
	return status
}

func usageError(cmd *cobra.Command, err error) error {
	return &exitError{status: 2, err: fmt.Errorf("%w\nusage: %s", err, cmd.UseLine())}
}

// takes accepts from least to most arguments, and otherwise says what is wanted.
func takes(least, most int, wanted string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, fmt.Errorf("%s takes %s", cmd.Name(), wanted))
		}
		return nil
	}
}

func takesNothing() cobra.PositionalArgs { return takes(0, 0, "no arguments") }

func (e *env) client() api.Client {
	return api.Client{Socket: filepath.Join(e.runDir, frame.SocketName)}
}

func (e *env) getenv(name string) string {
	for _, pair := range slices.Backward(e.Environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func isRoot() bool { return os.Geteuid() == 0 }

// untilInterrupted is for commands that have a scratch graph to clear away.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}
