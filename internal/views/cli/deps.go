package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/guards/deps"
)

// dependencies is all that `vigil deps` shows.
type dependencies struct {
	Graphs  []deps.Report `json:"graphs"`
	Scripts []api.Script  `json:"install_scripts"`
	// Unseen says why nothing is known of install scripts, if so.
	Unseen string `json:"install_scripts_unknown,omitempty"`
}

func depsCommand(e *env) *cobra.Command {
	var (
		asJSON bool
		top    uint
	)
	cmd := &cobra.Command{
		Use:   "deps [PATH...]",
		Short: "Rank a project's packages and maintainers, and show what install scripts did",
		Long: "Read npm lockfiles and Go module graphs, by default this project's, and rank their\n" +
			"packages and maintainers by PageRank. It runs nothing of theirs, and stays offline.",
		RunE: func(cmd *cobra.Command, paths []string) error {
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			if len(paths) == 0 {
				paths = []string{"."}
			}
			reports, err := rankPaths(ctx, paths, e.modCache())
			if err != nil {
				return err
			}
			all := dependencies{Graphs: reports}
			if all.Scripts, err = api.InstallScripts.Do(ctx, e.client(), api.None{}); err != nil {
				all.Unseen = err.Error()
			}
			if asJSON {
				return printJSON(e.Stdout, all)
			}
			for _, report := range reports {
				printRanks(e.Stdout, report, int(top))
			}
			printScripts(e.Stdout, all)
			return nil
		},
	}
	cmd.Flags().UintVar(&top, "top", 10, "how many packages and maintainers to list, or 0 for all")
	jsonFlag(cmd, &asJSON, "everything")
	return cmd
}

// modCache finds Go's module cache as the go command does.
func (e *env) modCache() string {
	home := e.getenv("HOME")
	configDir := cmp.Or(e.getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	saved, _ := os.ReadFile(cmp.Or(e.getenv("GOENV"), filepath.Join(configDir, "go", "env"))) // most have none
	written := env{Process: Process{Environ: strings.Split(string(saved), "\n")}}
	setting := func(name string) string { return cmp.Or(e.getenv(name), written.getenv(name)) }
	gopath, _, _ := strings.Cut(cmp.Or(setting("GOPATH"), filepath.Join(home, "go")), ":")
	return cmp.Or(setting("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod"))
}

func rankPaths(ctx context.Context, paths []string, modCache string) (reports []deps.Report, err error) {
	var graphs []*deps.Graph
	for _, path := range paths {
		some, err := deps.Load(path, modCache)
		if err != nil {
			return nil, err
		}
		graphs = append(graphs, some...)
	}
	scratch, err := graph.Scratch(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting a scratch graph: %w", err)
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	for _, g := range graphs {
		report, err := deps.Rank(ctx, scratch, g)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func first[T any](list []T, n int) []T {
	if n <= 0 {
		return list
	}
	return list[:min(len(list), n)]
}

func printRanks(w io.Writer, r deps.Report, top int) {
	printf(w, "%s: %s\n\n", r.File, count(len(r.Packages), "package"))
	if len(r.Packages) == 0 {
		return
	}
	who, table := "MAINTAINER", newTable(w)
	if r.Ecosystem == deps.Go {
		who = "PATH OWNER"
	}
	printf(table, "  RANK\tPACKAGE\tDEPENDENTS\t%s\n", who)
	for _, p := range first(r.Packages, top) {
		name := clip(p.String(), 80)
		if p.Script {
			name += " (install script)"
		}
		printf(table, "  %.1f%%\t%s\t%d\t%s\n", 100*p.Rank, name, p.Dependents, clip(cmp.Or(strings.Join(p.Maintainers, ", "), "unknown"), 60))
	}
	if len(r.Maintainers) > 0 {
		printf(table, "\n  RANK\t%s\tPACKAGES\n", who)
	}
	for _, m := range first(r.Maintainers, top) {
		printf(table, "  %.1f%%\t%s\t%d\n", 100*m.Rank, clip(m.Name, 60), len(m.Packages))
	}
	_ = table.Flush() // as with printf
	if n := len(r.Unknown.Packages); n > 0 {
		why := "not installed here, or naming none"
		if r.Ecosystem == deps.Go {
			why = "the path names no owner"
		}
		printf(w, "\n  Maintainers are unknown for %s, with %.1f%% of the rank: %s.\n", count(n, "package"), 100*r.Unknown.Rank, why)
	}
	if unread := len(slices.DeleteFunc(slices.Clone(r.Packages), func(p deps.Ranked) bool { return !p.Unread })); unread > 0 {
		printf(w, "\n  Requirements are unknown for %s that the module cache lacks; `go mod download` fetches them.\n", count(unread, "module"))
	}
	printf(w, "\n")
}

func printScripts(w io.Writer, all dependencies) {
	if all.Unseen != "" {
		printf(w, "What install scripts did is unknown: %s.\n", all.Unseen)
		return
	}
	listed := map[string]bool{}
	for _, report := range all.Graphs {
		for _, p := range report.Packages {
			listed[p.String()] = true
		}
	}
	active := slices.DeleteFunc(slices.Clone(all.Scripts), func(s api.Script) bool { return len(s.Sources)+len(s.Hosts) == 0 })
	printf(w, "Of %s seen under your agents, %d opened a source or connected out.\n", count(len(all.Scripts), "install script"), len(active))
	for _, s := range active {
		where := ""
		if !listed[s.Package] {
			where = " (not among these dependencies)"
		}
		printf(w, "\n  %s %s, last on %s%s\n", s.Package, s.Event, timestamp(s.Last), where)
		for _, file := range s.Sources {
			printf(w, "    opened        %s\n", file)
		}
		for _, host := range s.Hosts {
			printf(w, "    connected to  %s\n", host)
		}
	}
}
