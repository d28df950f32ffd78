// Manual writes the man pages and shell completions of vigil and vigild into the
// share folder that it is given. It is a program of its own so that neither links the generator.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"vigil/internal/daemon"
	"vigil/internal/views/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual SHARE")
		os.Exit(2)
	}
	share := os.Args[1]
	if err := errors.Join(write(share, cli.Command(cli.Process{}), "1"), write(share, daemon.Command(), "8")); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(share string, root *cobra.Command, section string) error {
	var errs []error
	folder := func(name string) string {
		dir := filepath.Join(share, name)
		errs = append(errs, os.MkdirAll(dir, 0o755))
		return dir
	}
	bash, zsh, fish := folder("bash-completion/completions"), folder("zsh/site-functions"), folder("fish/vendor_completions.d")
	pages := folder("man/man" + section)
	errs = append(errs,
		root.GenBashCompletionFileV2(filepath.Join(bash, root.Name()), true),
		root.GenZshCompletionFile(filepath.Join(zsh, "_"+root.Name())),
		root.GenFishCompletionFile(filepath.Join(fish, root.Name()+".fish"), true))

	root.DisableAutoGenTag = true
	root.InitDefaultVersionFlag()
	asMarkdown(root)
	return errors.Join(append(errs, doc.GenManTree(root, &doc.GenManHeader{Section: section, Source: "VIGIL", Manual: "VIGIL"}, pages))...)
}

// asMarkdown rewrites a tree's help for the generator, which reads it as Markdown and would drop what looks like markup.
func asMarkdown(cmd *cobra.Command) {
	cmd.Long = escape(cmd.Long)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(flag)
		flag.Usage = escape(usage)
	})
	for _, sub := range cmd.Commands() {
		asMarkdown(sub)
	}
}

// escape leaves code, in backquotes or on an indented line, as it is.
func escape(help string) string {
	markup := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)
	var out strings.Builder
	for line := range strings.Lines(help) {
		if strings.HasPrefix(line, "  ") {
			out.WriteString("  " + line)
			continue
		}
		spans := strings.Split(line, "`")
		for i := 0; i < len(spans); i += 2 {
			spans[i] = markup.Replace(spans[i])
		}
		out.WriteString(strings.Join(spans, "`"))
	}
	return out.String()
}
