// Command vigil shows what the daemon did and why, and carries a person's word to it.
package main

import (
	"context"
	"os"

	"vigil/internal/views/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), cli.Process{
		Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}
