// Package scratch runs the hook's engine on a graph that is thrown away, for calls that are not really being made: those
// of a transcript, or of the playground. It executes nothing, reads no file and keeps nothing.
package scratch

import (
	"context"
	"errors"
	"fmt"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/guards/contract"
	"vigil/internal/guards/effects"
	"vigil/internal/guards/risk"
	"vigil/internal/guards/tamper"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
)

// Options configures a State. Only Finder is required.
type Options struct {
	Finder *detect.Finder
	// UID is the one user whose calls are judged.
	UID uint32
	// Lib is the folder that holds FalkorDB, if it is not the installed one.
	Lib    string
	Agents toolcall.Tables
	Ledger ledger.Tables
}

// State is what an engine remembers, in place of the daemon's.
type State struct {
	Graph *graph.Graph
	Store *store.Store
	Files *Files

	options Options
}

// Open starts an empty State, which must be closed.
func Open(ctx context.Context, o Options) (_ *State, err error) {
	s := &State{options: o}
	if s.Graph, err = graph.Open(ctx, graph.Options{Lib: o.Lib}); err != nil {
		return nil, fmt.Errorf("starting a scratch graph: %w", err)
	}
	if s.Store, err = store.Open(ctx, s.Graph, store.Options{}); err != nil {
		return nil, errors.Join(err, s.Graph.Close())
	}
	if s.Files, err = newFiles(s.Store, o); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// NewEngine returns an engine on this state, with the guards that need no daemon and then these.
func (s *State) NewEngine(more ...hook.Guard) (*hook.Engine, error) {
	table, err := effects.Load()
	if err != nil {
		return nil, err
	}
	score, err := risk.New(contract.None, table)
	if err != nil {
		return nil, err
	}
	guards := append([]hook.Guard{tamper.New(contract.None), score}, more...)
	return hook.New(s.Store, s.options.Finder, s.Files, nil, hook.Options{Past: true, Tables: s.options.Agents, Guards: guards})
}

// Close ends the graph, and removes its folder.
func (s *State) Close() error {
	_ = s.Store.Close() // what it has not written by then goes with the graph
	return s.Graph.Close()
}
