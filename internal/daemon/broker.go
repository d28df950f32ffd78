package daemon

import (
	"context"
	"path/filepath"

	"vigil/correlate"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/net/broker"
	"vigil/internal/net/resolver"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/internal/support/health"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// maxKeyFile bounds a source that the broker reads for the key behind a signature.
const maxKeyFile = 1 << 20

// openBroker keeps the authority in the folder of the socket, which is in memory, so that no backup has its key.
func (d *daemon) openBroker() (err error) {
	d.broker, err = broker.Open(broker.Parts{
		Dir: filepath.Join(d.RunDir, "broker"), Finder: d.finder, Resolve: resolver.Addresses, CallServes: d.sensor.Gate().CallServes,
		Users: func(uid uint32) broker.User { return brokersUser{d.memory.User(uid)} },
		SecretsIn: func(uid uint32, path string) []detect.Found {
			data, _ := userfs.New(uid).ReadFile(path, maxKeyFile) // a key that is not found is a stranger's
			content, _ := d.inspector.Source(uid, path, data)     // the same
			return content.Secrets
		},
	})
	if err != nil {
		return err
	}
	return d.sensor.Gate().ServeBroker(d.broker.Port)
}

func (d *daemon) brokerPart() part {
	return part{
		run: func(ctx context.Context) error {
			defer context.AfterFunc(ctx, func() { _ = d.closeBroker() })() // close does it again, and reports
			d.broker.Serve(correlate.BrokersGate{Correlator: d.guard})
			return nil
		},
		warnings: func(api.Peer) []health.Warning {
			if err := d.broker.Err(); err != nil {
				return []health.Warning{health.Broker.Warnf("The broker cannot pass connections on, so those to shared services fail: %v.", err)}
			}
			return nil
		},
	}
}

// closeBroker ends the steering first, or a call could take the port.
func (d *daemon) closeBroker() error {
	defer d.broker.Close()
	return d.sensor.Gate().ServeBroker(0)
}

// brokersUser is a [broker.User].
type brokersUser struct{ user *store.User }

func (u brokersUser) Index() *fingerprint.Index { return u.user.Index() }

func (u brokersUser) PathsOf(valueID string) []policy.Path { return u.user.PathsOf(valueID) }

func (u brokersUser) Placement(sourceID string) graph.Placement {
	return u.user.Projects().Placement(sourceID)
}
