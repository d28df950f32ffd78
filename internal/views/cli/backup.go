package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"vigil/internal/store/backup"
	"vigil/internal/store/statedir"
)

func backupCommand(e *env) *cobra.Command {
	return stateCommand(e.backUp, &cobra.Command{
		Use:   "backup FILE",
		Short: "Save fingerprints, derived files, approvals and history",
		Long: "Save the daemon's state in a new file that only root can read, or with - write it to\n" +
			"standard output. The daemon may be running. The backup holds the hashing key.",
		Args: takes(1, 1, "the name of a new file"),
	})
}

func restoreCommand(e *env) *cobra.Command {
	return stateCommand(e.restore, &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in place of the daemon's state",
		Long: "Replace the daemon's state with a backup, or with - one on standard input. Stop the\n" +
			"daemon first. The state that it had is moved aside, not deleted.",
		Args: takes(1, 1, "a file that `vigil backup` made"),
	})
}

// stateCommand has a command run on the state folder and the file that it is given.
func stateCommand(run func(dir, file string) error, cmd *cobra.Command) *cobra.Command {
	dir := cmd.Flags().String("state-dir", statedir.Default, "the daemon's state `folder`")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return needsRoot(run(*dir, args[0])) }
	return cmd
}

func needsRoot(err error) error {
	if errors.Is(err, fs.ErrPermission) && !isRoot() {
		return fmt.Errorf("%w; the state is root's alone, so use sudo", err)
	}
	return err
}

func (e *env) backUp(dir, file string) error {
	if file == "-" {
		return backup.Write(e.Stdout, dir)
	}
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s exists; give the name of a new file", file)
	}
	pending, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	if err = backup.Write(pending, dir); err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	if err = errors.Join(err, pending.Cleanup()); err == nil {
		printf(e.Stdout, "Saved %s. It holds the hashing key, so keep it private.\n", file)
	}
	return err
}

func (e *env) restore(dir, file string) error {
	archive := e.Stdin
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		archive = f
	}
	done, err := backup.Restore(archive, dir)
	if err != nil {
		return err
	}
	printf(e.Stdout, "Restored the state of %s. Start vigild, and check `vigil approvals`: any revoked since are back.\n",
		done.Time.Local().Format(time.DateTime))
	if done.Former != "" {
		printf(e.Stdout, "The state that it replaces is in %s.\n", done.Former)
	}
	return nil
}
