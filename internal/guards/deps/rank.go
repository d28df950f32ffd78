package deps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"vigil/graph"
)

// Ranked is a package, with its share of the rank of all that the project depends on.
type Ranked struct {
	Package
	Rank       float64 `json:"rank"`
	Dependents int     `json:"dependents"`
}

// Maintainer has the ranks of all their packages, since any maintainer can publish the whole of one.
type Maintainer struct {
	Name     string   `json:"name"`
	Rank     float64  `json:"rank"`
	Packages []string `json:"packages"`
}

// Report is one graph, ranked.
type Report struct {
	Ecosystem   string       `json:"ecosystem"`
	File        string       `json:"file"`
	Packages    []Ranked     `json:"packages"`
	Maintainers []Maintainer `json:"maintainers"`
	// Unknown has the packages whose maintainers are unknown.
	Unknown Maintainer `json:"unknown_maintainers"`
}

// Rank ranks a graph on a scratch server, highest first.
func Rank(ctx context.Context, scratch *graph.Graph, g *Graph) (Report, error) {
	report := Report{Ecosystem: g.Ecosystem, File: g.File}
	ranks, err := scratch.PageRank(ctx, len(g.Packages), g.Edges)
	if err != nil {
		return report, fmt.Errorf("ranking %s: %w", g.File, err)
	}
	dependents, total := make([]int, len(g.Packages)), 0.0
	for _, edge := range g.Edges {
		dependents[edge[1]]++
	}
	for i, p := range g.Packages {
		if !p.Own {
			report.Packages, total = append(report.Packages, Ranked{p, ranks[i], dependents[i]}), total+ranks[i]
		}
	}
	slices.SortStableFunc(report.Packages, func(a, b Ranked) int { return cmp.Compare(b.Rank, a.Rank) })

	people := map[string]*Maintainer{}
	for i := range report.Packages {
		p := &report.Packages[i]
		if p.Rank /= total; len(p.Maintainers) == 0 {
			report.Unknown.credit(p)
		}
		for _, name := range p.Maintainers {
			key := strings.ToLower(name)
			people[key] = cmp.Or(people[key], &Maintainer{Name: name})
			people[key].credit(p)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(people)) {
		report.Maintainers = append(report.Maintainers, *people[key])
	}
	slices.SortStableFunc(report.Maintainers, func(a, b Maintainer) int { return cmp.Compare(b.Rank, a.Rank) })
	return report, nil
}

func (m *Maintainer) credit(p *Ranked) {
	m.Rank, m.Packages = m.Rank+p.Rank, append(m.Packages, p.String())
}

// Script is what one install script has been seen to do, over all its runs.
type Script struct {
	Package string    `json:"package"` // name@version
	Event   string    `json:"event"`
	Last    time.Time `json:"last"`
	Sources []string  `json:"opened,omitempty"`
	Hosts   []string  `json:"connected,omitempty"`
}

// Scripts sums up the programs of install scripts. It keeps the files that hold secrets, and the
// hosts that are not this machine. Scripts that opened a source come first, then those that connected.
func Scripts(runs []graph.ScriptRun, secret, remote func(string) bool) (scripts []Script) {
	at := map[[2]string]int{}
	for _, run := range runs {
		key := [2]string{run.Package, run.Event}
		if _, known := at[key]; !known {
			at[key], scripts = len(scripts), append(scripts, Script{Package: run.Package, Event: run.Event})
		}
		s := &scripts[at[key]]
		s.Sources, s.Hosts = append(s.Sources, run.Opened...), append(s.Hosts, run.Hosts...)
		if run.Time.After(s.Last) {
			s.Last = run.Time
		}
	}
	keep := func(names []string, wanted func(string) bool) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !wanted(name) })
	}
	for i, s := range scripts {
		scripts[i].Sources, scripts[i].Hosts = keep(s.Sources, secret), keep(s.Hosts, remote)
	}
	slices.SortFunc(scripts, func(a, b Script) int {
		return cmp.Or(len(b.Sources)-len(a.Sources), len(b.Hosts)-len(a.Hosts), cmp.Compare(a.Package, b.Package), cmp.Compare(a.Event, b.Event))
	})
	return scripts
}
