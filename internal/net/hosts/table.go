package hosts

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

//go:embed classes.toml
var builtinTable []byte

// Table lists hosts by their class, in the shape of classes.toml.
type Table struct {
	// Public and Shared are domains, each with its subdomains. A star stands for one label.
	Public   []string   `toml:"public"`
	Shared   []string   `toml:"shared"`
	DeadEnds []DeadEnds `toml:"dead_end"`
}

// DeadEnds are hosts that are dead ends for one reason.
type DeadEnds struct {
	// Hosts are exact names.
	Hosts []string `toml:"hosts"`
	// Reason says why no stranger can read back what they are sent.
	Reason string `toml:"reason"`
}

// Builtin returns the embedded table, which the caller must not change.
var Builtin = sync.OnceValue(func() (t Table) {
	if err := toml.Unmarshal(builtinTable, &t); err != nil {
		panic("hosts: embedded classes.toml: " + err.Error())
	}
	return t
})

// Validate reports the first entry that cannot be used, and quotes it.
func (t Table) Validate() error {
	for _, domain := range slices.Concat(t.Public, t.Shared) {
		if !Valid(strings.ReplaceAll(Normal(domain), "*", "x")) {
			return fmt.Errorf("%q is not a host name; leave out any scheme, port or path", domain)
		}
	}
	if len(t.DeadEnds) == 0 {
		return nil
	}
	classes := NewClasses(t, nil)
	for _, group := range t.DeadEnds {
		if len(group.Hosts) == 0 {
			return fmt.Errorf("the dead end with the reason %q has no hosts", group.Reason)
		}
		for _, host := range group.Hosts {
			switch {
			case !isName(Normal(host)):
				return fmt.Errorf("dead end %q is not an exact host name; leave out any star, scheme, port or path", host)
			case strings.TrimSpace(group.Reason) == "":
				return fmt.Errorf("dead end %q has no reason; say why no stranger can read what it is sent", host)
			case classes.Of(host) == Public:
				return fmt.Errorf("%q cannot be a dead end, since anyone can publish there", host)
			}
		}
	}
	return nil
}
