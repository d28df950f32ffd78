package daemon

import (
	"path/filepath"

	"vigil/internal/net/broker/exports"
	"vigil/internal/secrets/detect"
)

// openPlanner keeps the copies with stand-ins in the folder of the socket, which calls can reach from a sandbox too.
func (d *daemon) openPlanner() *exports.Planner {
	d.planner = exports.NewPlanner(exports.Parts{
		Broker: d.broker, Store: d.memory, Ledger: d.ledger, Code: d.code, Dir: filepath.Join(d.RunDir, "stand-ins"),
		JavaAuthorities: d.inspector.JavaAuthorities,
		SecretsIn: func(uid uint32, path string, data []byte) []detect.Found {
			content, _ := d.inspector.Source(uid, path, data) // what is not found gets no stand-in
			return content.Secrets
		},
	})
	return d.planner
}
