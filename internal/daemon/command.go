package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"vigil/internal/api/frame"
	"vigil/internal/config"
	"vigil/internal/store/statedir"
	"vigil/internal/store/team"
	"vigil/internal/support/version"
)

// Command returns the vigild command.
func Command() *cobra.Command {
	var (
		o              Options
		unpin, verbose bool
	)
	cmd := &cobra.Command{
		Use:   "vigild",
		Short: "Keep AI coding agents from leaking secrets",
		Long: "Guard the coding agents on this machine. It runs as root, in the foreground, with a\nFalkorDB of its own. " +
			"When it stops, calls that have read a secret stay shut off the\n" +
			"network, until it is back or `vigild --unpin` takes its probes out of the kernel.",
		Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true, Version: version.String(),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// An unset shell variable must not widen --cgroup to the whole machine.
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				if kind, _ := pflag.UnquoteUsage(flag); flag.Value.String() == "" {
					err = errors.Join(err, fmt.Errorf("--%s is empty; give it a %s, or leave it out", flag.Name, kind))
				}
				if o.Team.URL == "" && (strings.HasPrefix(flag.Name, "graph-") || flag.Name == "team-key" || flag.Name == "member") {
					err = errors.Join(err, fmt.Errorf("--%s is for a team's graph, and needs --graph", flag.Name))
				}
			})
			if err != nil {
				return err
			}
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			o.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
			if unpin {
				return Unpin(o)
			}
			return Run(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Cgroup, "cgroup", "", "enrol and gate nothing outside this cgroup `folder`")
	flags.BoolVar(&o.Observe, "observe", false, "record verdicts without enforcing them")
	flags.StringVar(&o.RunDir, "run-dir", frame.RunDir, "the `folder` for the socket")
	flags.StringVar(&o.StateDir, "state-dir", statedir.Default, "the `folder` for the graph and the hashing key")
	flags.StringVar(&o.ConfigDir, "config-dir", config.Dir, "the `folder` of "+config.FileName)
	flags.StringVar(&o.PinDir, "pin-dir", "/sys/fs/bpf/vigil", "the `folder` for the probes' pins, on a bpf file system")
	flags.StringVar(&o.Team.URL, "graph", "", "use a team's FalkorDB at this `URL`, such as rediss://USER@HOST:6379, in place of a private one")
	flags.StringVar(&o.Team.PasswordFile, "graph-password-file", "", "the `file` with that user's password (default "+team.PasswordFile+" in --config-dir)")
	flags.StringVar(&o.Team.CAFile, "graph-ca", "", "trust the authorities in this PEM `file`, in place of the system's")
	flags.StringVar(&o.Team.CertFile, "graph-cert", "", "the PEM `file` with this box's certificate and private key")
	flags.StringVar(&o.Team.KeyFile, "team-key", "", "the `file` with the team's hashing key (default "+team.KeyFile+" in --config-dir)")
	flags.StringToStringVar(&o.Team.Members, "member", nil, "who a user is in the team, as `LOGIN=NAME` (default: the login)")
	flags.BoolVar(&unpin, "unpin", false, "take a stopped daemon's probes out of the kernel, and exit")
	flags.BoolVarP(&verbose, "verbose", "v", false, "also log allowed calls, and detail")
	return cmd
}
