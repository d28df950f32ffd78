package daemon

import (
	"path/filepath"
	"slices"

	"vigil/correlate/questions"
	"vigil/internal/clients/events"
	"vigil/internal/clients/gateway/backend"
	"vigil/internal/clients/mcp/pins"
	"vigil/internal/guards/contract"
)

// clientsPart serves the hooks, the MCP proxy and the model gateway.
func (d *daemon) clientsPart() part {
	receiver := &events.Receiver{
		Callers: d.guard, Engine: d.hooks, Projects: d.projects, AdapterProgram: d.program("vigil"), Observe: d.Observe,
		Copies:    events.Copies{Dir: filepath.Join(d.RunDir, "mentions")},
		Proposals: &questions.Proposals{Board: d.asking.board, Engine: d.hooks.Judge},
	}
	gateway := &backend.Backend{
		Sensor: d.sensor, Correlator: d.guard, Events: receiver, Store: d.memory, Observe: d.Observe,
		Contracts: d.contracts, ReadContract: contract.Read,
	}
	books := &pins.Books{Dir: filepath.Join(d.StateDir, "mcp")}
	tools := &pins.Tools{Books: books, Store: d.memory, Events: receiver, Observe: d.Observe}
	launches := &pins.Launches{
		Books: books, Store: d.memory, Events: receiver, Ledger: d.ledger, Correlator: d.guard,
		EmptyDir: filepath.Join(d.RunDir, "empty"),
	}
	d.stores = append(d.stores, tools)
	return part{routes: slices.Concat(receiver.Routes(), gateway.Routes(), tools.Routes(), launches.Routes())}
}
