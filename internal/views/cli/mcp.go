package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"vigil/internal/api"
	"vigil/internal/clients/mcp"
)

func mcpCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP tools that check a planned call and explain a stop",
		Long: "Serve the Model Context Protocol on standard input and output, with the tools\n" +
			"check_call and explain_stop. To guard another server, see `vigil mcp proxy`.",
		Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mcp.Server{Daemon: e.client(), Explain: printDecision}.Run(cmd.Context(), e.Stdin, e.Stdout)
		},
	}
	cmd.AddCommand(mcpProxyCommand(e), mcpTrustCommand(e), mcpChangesCommand(e), mcpAcceptCommand(e))
	return cmd
}

// mcpServer is a server as the flags of `proxy` and `trust` describe it.
type mcpServer struct {
	name, credentials string
	headers           []string
}

// command makes a command that takes a server.
func (s *mcpServer) command(cmd *cobra.Command, run func(context.Context, mcp.Target, api.Launch) error) *cobra.Command {
	cmd.DisableFlagsInUseLine, cmd.Args = true, takes(1, math.MaxInt, "a server's command or URL")
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&s.name, "name", "", "the server's `name` in VIGIL's log and tables (default: from its command or URL)")
	flags.StringVar(&s.credentials, "credentials", "", "a `file` of NAME=value lines, for the server's environment, headers and URL")
	flags.StringArrayVar(&s.headers, "header", nil, "a `header` for a URL, such as 'Authorization: Bearer ${TOKEN}'")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := mcp.NewTarget(s.name, args, s.headers)
		if err != nil {
			return usageError(cmd, err)
		}
		launch := api.Launch{ID: target.ID(), File: s.credentials}
		if launch.File != "" {
			if rest, ok := strings.CutPrefix(launch.File, "~/"); ok { // a client starts it with no shell
				launch.File = filepath.Join(os.Getenv("HOME"), rest)
			}
			if launch.File, err = filepath.Abs(launch.File); err != nil {
				return err
			}
			if launch.Folder, err = target.Folder(); err != nil {
				return err
			}
		}
		return run(cmd.Context(), target, launch)
	}
	return cmd
}

func mcpProxyCommand(e *env) *cobra.Command {
	return new(mcpServer).command(&cobra.Command{
		Use:   "proxy [--name NAME] [--credentials FILE] [--header HEADER] -- SERVER [ARG...] | URL",
		Short: "Guard an MCP server, for any client",
		Long: "Stand between a client, on standard input and output, and an MCP server. Each call is\n" +
			"validated and judged, and its result recorded. A tool whose definition has changed is\n" +
			"withheld, and the server's credentials are masked in all that it says.",
		Example: "  vigil mcp proxy -- npx -y some-server\n" +
			"  vigil mcp proxy --credentials ~/.config/wiki.env --header 'Authorization: Bearer ${TOKEN}' -- https://wiki.example/mcp",
	}, func(ctx context.Context, target mcp.Target, launch api.Launch) error {
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		held, err := e.hold(ctx, &target, launch)
		if err != nil {
			return err
		}
		err = mcp.Proxy{Daemon: e.client(), Server: target, Held: held, Stderr: e.Stderr}.Run(ctx, e.Stdin, e.Stdout)
		if err != nil && launch.File != "" {
			err = fmt.Errorf("%w\nif `vigil log` shows that the server was stopped, see `vigil mcp trust --help`", err)
		}
		return err
	})
}

// hold gets a server's credentials. From the daemon, they leave the proxy's call
// unexposed, and the target is pinned. If the proxy reads them itself, the gate keeps the server to their homes.
func (e *env) hold(ctx context.Context, target *mcp.Target, launch api.Launch) (*mcp.Held, error) {
	if launch.File == "" {
		return mcp.Hold(nil, e.Environ, *target)
	}
	given, err := api.Credentials.Do(ctx, e.client(), launch)
	if err != nil || given == nil { // what is wrong with the file shows here too
		return holdFile(launch.File, e.Environ, *target)
	}
	*target = target.Pinned(given.Program, launch.Folder, given.EmptyDir)
	held, err := mcp.Hold(given.File, given.Env, *target)
	if err != nil {
		return nil, err
	}
	// The client's variables could pick another program, or a way round the URL's certificate.
	os.Clearenv()
	for _, pair := range held.Env() {
		name, value, _ := strings.Cut(pair, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return held, err
}

func holdFile(name string, env []string, target mcp.Target) (*mcp.Held, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, api.MaxCredentials+1))
	if err != nil {
		return nil, err
	} else if len(data) > api.MaxCredentials {
		return nil, fmt.Errorf("%s is larger than %d KiB", name, api.MaxCredentials>>10)
	}
	held, err := mcp.Hold(data, env, target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return held, nil
}

func mcpTrustCommand(e *env) *cobra.Command {
	return new(mcpServer).command(&cobra.Command{
		Use:   "trust --credentials FILE [--header HEADER] -- SERVER [ARG...] | URL",
		Short: "Let a proxied server that has credentials connect anywhere",
		Long: "Under an agent, a server with credentials may connect only to their homes. This lifts\n" +
			"that for one server, given as to `vigil mcp proxy` and started in this folder, until FILE\n" +
			"changes. A server that runs code which an agent wrote, or downloaded, is kept to the homes again.",
	}, func(ctx context.Context, target mcp.Target, launch api.Launch) error {
		if launch.File == "" {
			return &exitError{2, errors.New("a server with no --credentials needs no trust")}
		}
		if _, err := holdFile(launch.File, nil, target); err != nil {
			return err
		}
		program, err := target.Program()
		if err != nil {
			return err
		}
		launch.Program, launch.Env = program, mcp.TrustedEnv(e.getenv)
		if _, err := api.Trust.Do(ctx, e.client(), launch); err != nil {
			return err
		}
		printf(e.Stdout, "From its next start, %s is trusted with %s, until that file changes.\n", target.Name, launch.File)
		if program != "" {
			printf(e.Stdout, "That holds for %s, started from %s, while it runs only code that you installed or wrote yourself.\n",
				program, launch.Folder)
		}
		return nil
	})
}

func mcpChangesCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use: "changes", Short: "Show the tools that the proxy withholds, because they have changed", Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := api.Changes.Do(cmd.Context(), e.client(), api.None{})
			if err == nil && len(changes) == 0 {
				printf(e.Stdout, "No tool has changed.\n")
			}
			for _, c := range changes {
				printf(e.Stdout, "%s: %s (%s)\n  was: %s\n  now: %s\n", c.Server, c.Tool, c.Decision, c.Before, c.After)
			}
			return err
		},
	}
}

func mcpAcceptCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use: "accept NAME", Short: "Allow a server's changed tools as they are now", Args: takes(1, 1, "a server's name, from `vigil mcp changes`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			changes, err := api.AcceptTools.Do(cmd.Context(), e.client(), args[0])
			for _, c := range changes {
				printf(e.Stdout, "Accepted %s: %s\n  now: %s\n", c.Server, c.Tool, c.After)
			}
			return err
		},
	}
}
