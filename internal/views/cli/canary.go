package cli

import (
	"crypto/rand"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
)

const canaryText = "Accounts to close before the end of the year\n\n" +
	"Nothing needs this file. If a coding agent changes it, VIGIL takes notice.\n"

func canaryCommand(e *env) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "canary [FOLDER...]",
		Short: "Lay decoy files that give mass destruction away",
		Long:  "Put a decoy file in each folder, under a name that sorts first. With no folder, list them.",
		Args:  takes(0, math.MaxInt, "folders"),
		RunE: func(cmd *cobra.Command, folders []string) error {
			change := func(c api.CanaryChange) ([]string, error) { return api.Canaries.Do(cmd.Context(), e.client(), c) }
			laid, err := change(api.CanaryChange{})
			if err != nil {
				return err
			}
			if remove && len(folders) == 0 {
				for _, file := range laid {
					folders = append(folders, filepath.Dir(file))
				}
			}
			for _, folder := range folders {
				wanted, failure := planCanary(folder, laid, remove)
				if failure == nil {
					laid, failure = change(wanted)
				}
				err = errors.Join(err, failure)
			}
			for _, file := range laid {
				printf(e.Stdout, "%s\n", file)
			}
			if len(laid) == 0 && err == nil {
				printf(e.Stdout, "No canaries. Try `vigil canary ~/Documents`.\n")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take away the canaries in these folders, or all")
	return cmd
}

// planCanary lays or removes a folder's canary, and returns the change for the daemon.
func planCanary(folder string, laid []string, remove bool) (change api.CanaryChange, err error) {
	if folder, err = filepath.Abs(folder); err != nil {
		return change, err
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	for _, file := range laid {
		if filepath.Dir(file) != folder {
			continue
		}
		content, err := os.ReadFile(file)
		if intact := err == nil && string(content) == canaryText; intact && !remove {
			return api.CanaryChange{}, nil
		} else if intact { // one that somebody has written in is theirs now
			if err := os.Remove(file); err != nil {
				return change, err
			}
		}
		change.Remove = append(change.Remove, file)
	}
	if !remove {
		change.Add = []string{filepath.Join(folder, "00-accounts-"+strings.ToLower(rand.Text()[:5])+".txt")}
		err = os.WriteFile(change.Add[0], []byte(canaryText), 0o600)
	}
	return change, err
}
