// Command vigild keeps AI coding agents from leaking secrets.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"vigil/internal/daemon"
	"vigil/internal/net/broker/relay"
	"vigil/internal/secrets/inspect"
	"vigil/internal/secrets/inspect/local"
)

func main() {
	inspect.ServeIfWorker(local.New)
	relay.ServeIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)                            // a second signal ends it at once
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log that nobody reads is no reason to stop guarding
	if err := daemon.Command().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "vigild:", err)
		os.Exit(1)
	}
}
