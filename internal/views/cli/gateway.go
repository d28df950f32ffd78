package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"vigil/internal/clients/gateway"
	"vigil/internal/support/loopback"
)

const gatewayAddress = "127.0.0.1:7878"

type gatewayFlags struct {
	provider, keyEnv, keyFile, keyHeader, listen, contract string
	life                                                   time.Duration
}

func gatewayCommand(e *env) *cobra.Command {
	var f gatewayFlags
	cmd := &cobra.Command{
		Use:   "gateway --provider anthropic|openai|URL [flags] [-- CMD [ARG...]]",
		Short: "Guard an agent from between it and its model",
		Long: "Serve the Anthropic and OpenAI APIs on loopback, in front of a provider. The gateway holds the key,\n" +
			"masks secrets in prompts and answers, and has each tool call ruled on before the client sees it.\n\n" +
			"With CMD, run it as an agent that uses the gateway, and end with it. Without, print what a client needs.",
		Example:               "  vigil gateway --provider anthropic -- claude\n  vigil gateway --provider http://localhost:11434",
		DisableFlagsInUseLine: true,
		Args:                  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.provider == "" || f.life <= 0 {
				return usageError(cmd, errors.New("gateway takes a --provider, and a --token-life above zero"))
			}
			return f.run(cmd.Context(), e, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.provider, "provider", "", "anthropic, openai, or the base `URL` of a server with either API")
	flags.StringVar(&f.keyEnv, "key-env", "", "the `variable` that holds the provider's key")
	flags.StringVar(&f.keyFile, "key-file", "", "the `file` or pipe that holds the provider's key")
	flags.StringVar(&f.keyHeader, "key-header", "", "the `header` that takes the key, if not the API's usual one")
	flags.StringVar(&f.contract, "contract", "", "the contract `file` that each conversation starts under")
	flags.DurationVar(&f.life, "token-life", time.Hour, "how long a printed token lasts")
	cmd.PersistentFlags().StringVar(&f.listen, "listen", "", "the loopback `address` (default "+gatewayAddress+", or a free port with CMD)")
	cmd.MarkFlagsMutuallyExclusive("key-env", "key-file")
	cmd.AddCommand(&cobra.Command{
		Use: "token", Short: "Print a new token of a running gateway's", Args: takesNothing(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := gateway.NewToken(cmd.Context(), cmp.Or(f.listen, gatewayAddress))
			if err == nil {
				printf(e.Stdout, "%s\n", token)
			}
			return err
		},
	})
	return cmd
}

func (f gatewayFlags) run(ctx context.Context, e *env, command []string) error {
	// The user's other processes, an agent's among them, can then read neither its memory nor its environment.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	debug.SetGCPercent(400) // each request is a whole history, and little else is kept
	options, err := f.options(e)
	if err != nil {
		return err
	}
	g, err := gateway.New(ctx, options)
	if err != nil {
		return err
	}
	address := gatewayAddress
	if len(command) > 0 {
		address = "127.0.0.1:0"
	}
	listener, err := loopback.Listen(ctx, cmp.Or(f.listen, address))
	if err != nil {
		return fmt.Errorf("%w; choose another with --listen", err)
	}
	defer listener.Close()
	if len(command) == 0 {
		ctx, cancel := untilInterrupted(ctx)
		defer cancel()
		for _, setting := range f.settings(listener.Addr(), g.Token(f.life)) {
			printf(e.Stdout, "export %s\n", setting)
		}
		printf(e.Stderr, "vigil: serving %s; the token lasts %s, and `vigil gateway token` gives another\n", options.Provider.URL.Host, f.life)
		return g.Serve(ctx, listener)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { _ = g.Serve(ctx, listener) }() // the client says so if it goes away
	const whileItRuns = 365 * 24 * time.Hour
	// The key goes under any name, and so does a key that the client might prefer to the token.
	environ := slices.DeleteFunc(slices.Clone(e.Environ), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return value != "" && name == f.variable() || options.Provider.HasKey(value) ||
			name == "ANTHROPIC_API_KEY" && f.provider != "openai"
	})
	return f.runAgent(e, command, append(environ, f.settings(listener.Addr(), g.Token(whileItRuns))...))
}

// variable is where the key is. A provider's own goes to no other address unless the user says so.
func (f gatewayFlags) variable() string {
	if f.keyEnv == "" && (f.provider == "anthropic" || f.provider == "openai") {
		return strings.ToUpper(f.provider) + "_API_KEY"
	}
	return f.keyEnv
}

func (f gatewayFlags) options(e *env) (options gateway.Options, err error) {
	options = gateway.Options{Daemon: e.client(), TokenLife: f.life}
	key, place := e.getenv(f.variable()), f.variable()
	if f.keyFile != "" {
		data, err := os.ReadFile(f.keyFile)
		if err != nil {
			return options, fmt.Errorf("read the key: %w", err)
		}
		key, place = string(data), f.keyFile
	}
	known := map[string]string{"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
	if options.Provider, err = gateway.NewProvider(cmp.Or(known[f.provider], f.provider), key, f.keyHeader); err != nil {
		return options, err
	}
	if place != "" && options.Provider.Key == "" {
		return options, fmt.Errorf("there is no key in %s; say where it is with --key-env or --key-file", place)
	}
	options.Contract, err = contractFile(f.contract)
	return options, err
}

// settings are the variables that point the official SDKs, and the clients built on them, at the gateway.
func (f gatewayFlags) settings(address net.Addr, token string) (settings []string) {
	if f.provider != "openai" {
		settings = append(settings, fmt.Sprint("ANTHROPIC_BASE_URL=http://", address), "ANTHROPIC_AUTH_TOKEN="+token)
	}
	if f.provider != "anthropic" {
		settings = append(settings, fmt.Sprint("OPENAI_BASE_URL=http://", address, "/v1"), "OPENAI_API_KEY="+token)
	}
	return settings
}

// runAgent runs a command under `vigil run`, and ends as it does.
func (f gatewayFlags) runAgent(e *env, command, environ []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{self, "run", "--run-dir", e.runDir}
	if f.contract != "" {
		args = append(args, "--contract", f.contract)
	}
	agent := &exec.Cmd{Path: self, Args: slices.Concat(args, []string{"--"}, command), Env: environ, Stdin: e.Stdin, Stdout: e.Stdout, Stderr: e.Stderr}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if err := agent.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			if s == syscall.SIGTERM || s == syscall.SIGHUP { // the terminal sends it the others itself
				_ = agent.Process.Signal(s)
			}
		}
	}()
	err = agent.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, _ := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return &exitError{status: 128 + int(status.Signal())}
		}
		return &exitError{status: exit.ExitCode()}
	}
	return err
}
