package detect

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"vigil/internal/net/hosts"

	"github.com/pelletier/go-toml/v2"
)

//go:embed tables.toml issuers/*.toml
var tableFiles embed.FS

// Tables is what VIGIL knows about secrets, in the shape of the embedded files.
type Tables struct {
	Issuers []Issuer `toml:"issuer"`
	// Services say how shared hosts authenticate.
	Services []Service `toml:"service"`
	// Public, Shared and DeadEnds extend the [hosts.Table] of classes.
	Public   []string         `toml:"public"`
	Shared   []string         `toml:"shared"`
	DeadEnds []hosts.DeadEnds `toml:"dead_end"`
	// Weak lists words, or whole values, that mark a value as no secret.
	Weak []string `toml:"weak"`
	// Quiet lists environment variables that hold no secret. A star stands for any text.
	Quiet []string `toml:"quiet"`
}

// Validate reports the first entry that cannot be used, and quotes it.
func (t Tables) Validate() error {
	for _, issuer := range t.Issuers {
		if err := issuer.validate(); err != nil {
			return err
		}
	}
	for _, service := range t.Services {
		if err := service.validate(); err != nil {
			return err
		}
	}
	for _, name := range t.Quiet {
		if _, err := path.Match(name, ""); err != nil || strings.Trim(name, "*") == "" {
			return fmt.Errorf("quiet variable %q is not a name or a pattern for some names", name)
		}
	}
	return t.hostTable().Validate()
}

func (t Tables) hostTable() hosts.Table {
	return hosts.Table{Public: t.Public, Shared: t.Shared, DeadEnds: t.DeadEnds}
}

// knowledge is Tables made ready for look-ups. It never changes.
type knowledge struct {
	issuers  issuerIndex
	extra    *Tables // those that are not embedded
	accounts map[string][]issuersAccount
	classes  *hosts.Classes
	sites    siteIndex
	weak     map[string]bool
	quiet    []string
}

// embeddedTables joins the embedded files.
var embeddedTables = sync.OnceValue(func() (all Tables) {
	issuerFiles, _ := fs.Glob(tableFiles, "issuers/*.toml") // the pattern is valid
	for _, name := range append(issuerFiles, "tables.toml") {
		var t Tables
		data, err := tableFiles.ReadFile(name)
		if err := cmp.Or(err, toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&t)); err != nil {
			panic("secrets: embedded " + name + ": " + err.Error())
		}
		all.Services = append(all.Services, t.Services...)
		all.Issuers, all.Weak, all.Quiet = append(all.Issuers, t.Issuers...), append(all.Weak, t.Weak...), append(all.Quiet, t.Quiet...)
	}
	return all
})

var builtin = sync.OnceValue(func() *knowledge { return learn(Tables{}) })

// embeddedKnowledge is shared by all finders that have no extra tables.
var embeddedKnowledge = sync.OnceValue(func() *knowledge { return learn(Tables{}) })

// learn indexes the embedded tables and valid extra ones.
func learn(extra Tables) *knowledge {
	own := embeddedTables()
	k := &knowledge{
		issuers: indexIssuers(own.Issuers, extra.Issuers), accounts: indexAccounts(own.Issuers, extra.Issuers),
		sites: indexSites(extra, own), extra: &extra, weak: map[string]bool{}, quiet: slices.Concat(own.Quiet, extra.Quiet),
	}
	for _, w := range slices.Concat(own.Weak, extra.Weak) {
		k.weak[strings.ToLower(w)] = true
	}
	var shared []string
	for _, issuer := range slices.Concat(own.Issuers, extra.Issuers) {
		shared = append(shared, issuer.Shared...)
	}
	k.classes = hosts.NewClasses(extra.hostTable(), shared)
	return k
}
