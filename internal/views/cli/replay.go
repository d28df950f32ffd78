package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"vigil/internal/clients"
	"vigil/internal/config"
	"vigil/internal/views/replay"
)

func replayCommand(e *env) *cobra.Command {
	var (
		asJSON    bool
		configDir string
	)
	cmd := &cobra.Command{
		Use:   "replay [PATH...]",
		Short: "Show what would have been stopped in stored transcripts",
		Long: "Run transcripts of Claude Code, Codex or Gemini CLI, by default your own, through the engine\n" +
			"on a scratch FalkorDB. It needs neither root nor the daemon, executes nothing and keeps nothing.",
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if len(paths) == 0 {
				if paths, err = clients.TranscriptDirs(e.getenv); err != nil {
					return err
				}
			}
			c, err := config.Load(configDir)
			if err != nil {
				printf(e.Stderr, "warning: replaying under the defaults: %s\n", err)
			}
			options := replay.Options{Agents: c.Agents, Secrets: c.Secrets, Ledger: c.Ledger, Rules: e.admittedRules(cmd.Context())}
			bar := &progressBar{w: e.Stderr}
			if file, ok := e.Stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
				options.Progress = bar.show
			}
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			sum, err := replay.Run(ctx, paths, options)
			bar.clear()
			if errors.Is(err, context.Canceled) {
				return &exitError{130, errors.New("interrupted")}
			} else if err != nil {
				return err
			}

			for _, problem := range sum.Problems {
				printf(e.Stderr, "skipped %s\n", problem)
			}
			if more := sum.Skipped - len(sum.Problems); more > 0 {
				printf(e.Stderr, "skipped %d more\n", more)
			}
			if asJSON {
				return errors.Join(printJSONLines(e.Stdout, sum.Stops), printJSON(e.Stdout, sum))
			}
			printReplay(e.Stdout, sum)
			printDrift(e.Stdout, sum.Drift)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON, "a line for each stop, and a last one of counts,")
	cmd.Flags().StringVar(&configDir, "config-dir", config.Dir, "the `folder` of "+config.FileName)
	return cmd
}

func printReplay(w io.Writer, sum replay.Summary) {
	for _, stop := range sum.Stops {
		printf(w, "%-7s  %s\n", stop.Verdict, clip(callText(stop.Tool, stop.Summary), 100))
		printf(w, "         %s\n         %s:%d\n\n", stop.Reason, stop.File, stop.Line)
	}
	printf(w, "Replayed %s from %s in %.1f s. They showed %s.\n",
		count(sum.Calls, "call"), count(sum.Transcripts, "transcript"), sum.Seconds, count(sum.Secrets, "secret"))
	switch {
	case sum.Calls == 0:
		printf(w, "Name a client's .jsonl transcripts, or a folder of them such as ~/.claude/projects.\n")
	case len(sum.Stops) == 0:
		printf(w, "Nothing would have been stopped.\n")
	default:
		row := func(what string, n int) {
			printf(w, "  %-9s %6d  %6.2f%%\n", what, n, 100*float64(n)/float64(sum.Calls))
		}
		row("denied", sum.Deny)
		row("asked", sum.Ask)
		row("redacted", sum.Rewrite)
	}
}

// progressBar draws on one line of a terminal, and only when the figure changes.
type progressBar struct {
	w     io.Writer
	shown int64 // the percentage plus one, or 0 before the first
}

func (b *progressBar) show(done, total int64) {
	const width = 40
	percent := 100 * done / max(total, 1)
	if b.shown == percent+1 {
		return
	}
	b.shown = percent + 1
	filled := int(percent * width / 100)
	printf(b.w, "\r%s%s %3d%% of %.1f MB", strings.Repeat("█", filled), strings.Repeat("░", width-filled), percent, float64(total)/1e6)
}

func (b *progressBar) clear() {
	if b.shown > 0 {
		printf(b.w, "\r\x1b[K")
	}
}
