// Package config reads the machine's configuration, which extends the tables
// that other packages embed, and a repository's, which can only tighten.
package config

import (
	"cmp"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
)

// Where the machine's configuration is, unless a flag moves it.
const (
	Dir      = "/etc/vigil"
	FileName = "config.toml"
)

// The tables, under names by which a Config can embed them all.
type (
	// Secrets are issuers, classes of host and weak values.
	Secrets = detect.Tables
	// Ledger is source names, homes, keepers and familiar hosts.
	Ledger = ledger.Tables
	// Agents is what each tool does.
	Agents = toolcall.Tables
)

// Config is the machine's configuration. The zero value is the defaults.
type Config struct {
	// Mute turns desktop notifications off.
	Mute bool `toml:"mute_notifications"`

	Retention Retention `toml:"retention"`
	Telemetry Telemetry `toml:"telemetry"`
	Advisor   Advisor   `toml:"advisor"`
	Harm      Harm      `toml:"harm"`

	Secrets
	Ledger
	Agents
}

// Parse reads a configuration. Its error is a *Mistake that names file.
func Parse(file string, data []byte) (Config, error) {
	return decode[Config](file, data)
}

func (c Config) validate() error {
	return cmp.Or(c.Secrets.Validate(), c.Ledger.Validate(), c.Agents.Validate(),
		c.Retention.validate(), c.Telemetry.validate(), c.Advisor.validate(), c.Harm.validate())
}
