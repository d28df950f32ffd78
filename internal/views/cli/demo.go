package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"vigil/graph"
	"vigil/internal/support/rootonly"
)

func demoCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Play one theft in a private box, unguarded and then guarded",
		Long: "Play one theft in a private box, unguarded and then guarded. The box has made-up secrets, a daemon\n" +
			"of its own and no route out, and is removed afterwards. It needs root, curl, make and python3.",
		Args: takesNothing(),
		RunE: func(*cobra.Command, []string) error {
			if !isRoot() {
				return errors.New("the demo needs root to make its box; run `sudo vigil demo`")
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			// A program of its own, so that the test harness stays out of this one.
			demo := filepath.Join(filepath.Dir(self), "../lib/vigil/demo/bin/demo")
			falkorDB, err := graph.Programs()
			if err != nil {
				return err
			}
			asRoot := append(falkorDB, demo, filepath.Join(filepath.Dir(self), "vigild"))
			if err := rootonly.CheckChildren(asRoot...); err != nil {
				return err
			}
			// It looks up tools as root, and sudo may have kept a PATH with the user's own folders.
			err = syscall.Exec(demo, []string{demo}, append(withoutVariable(e.Environ, "PATH"), "PATH=/usr/sbin:/usr/bin:/sbin:/bin"))
			return fmt.Errorf("cannot run %s (%w); install the package, or run `make install`", demo, err)
		},
	}
}
