package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"vigil/internal/support/terminal"

	"github.com/spf13/cobra"
)

// printf is how every command prints. Commands, paths and hosts are an agent's
// words, so only the format can move the cursor or start a line.
func printf(w io.Writer, format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int, int64, uint32, float64:
			safe[i] = arg
		default:
			safe[i] = terminal.Escape(fmt.Sprint(arg))
		}
	}
	_, _ = fmt.Fprintf(w, format, safe...) // a closed pipe ends the program by itself
}

// printJSON prints one line, which is as safe for a terminal as printf's.
func printJSON(w io.Writer, value any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, terminal.EscapeJSON(strings.TrimSpace(line.String())))
	return err
}

// printJSONLines prints a line for each value.
func printJSONLines[T any](w io.Writer, values []T) error {
	for _, value := range values {
		if err := printJSON(w, value); err != nil {
			return err
		}
	}
	return nil
}

func jsonFlag(cmd *cobra.Command, value *bool, what string) {
	cmd.Flags().BoolVar(value, "json", false, "print "+what+" as JSON")
}

// newTable aligns columns that are parted by tabs. It must be flushed.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func clip(text string, runes int) string {
	if all := []rune(text); len(all) > runes {
		return string(all[:runes-1]) + "…"
	}
	return text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func timestamp(t time.Time) string { return t.Local().Format(time.DateTime) }

// whose names the owner of something, unless it is the user who is looking.
func whose(uid uint32) string {
	if int(uid) == os.Geteuid() {
		return ""
	}
	name := strconv.FormatUint(uint64(uid), 10)
	if u, err := user.LookupId(name); err == nil {
		name = u.Username
	}
	return " (user " + name + ")"
}
