package detect

import (
	_ "embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"vigil/internal/net/hosts"

	"github.com/pelletier/go-toml/v2"
)

//go:embed tables.toml
var builtinTables []byte

// Tables is what VIGIL knows about secrets, in the shape of tables.toml.
type Tables struct {
	Issuers []Issuer `toml:"issuer"`
	// Public, Shared and DeadEnds extend the [hosts.Table] of classes.
	Public   []string         `toml:"public"`
	Shared   []string         `toml:"shared"`
	DeadEnds []hosts.DeadEnds `toml:"dead_end"`
	// Weak lists words, or whole values, that mark a value as no secret.
	Weak []string `toml:"weak"`
	// Quiet lists environment variables that hold no secret. A star stands for any text.
	Quiet []string `toml:"quiet"`
}

// Issuer says how to know one issuer's secrets, and where they belong.
type Issuer struct {
	Name string `toml:"name"`
	// Prefixes are what its values start with.
	Prefixes []string `toml:"prefixes"`
	// Constant is how many leading characters its values share, if more than the prefix.
	Constant int `toml:"constant"`
	// Keys are words in the names that its values are stored under, as "NEW_RELIC".
	Keys []string `toml:"keys"`
	// Files are the ends of the paths of files that hold only its secrets.
	Files []string `toml:"files"`
	// Homes are its hosts of the class [hosts.Own], as patterns for [hosts.Match].
	Homes []string `toml:"homes"`
	// Shared are its further homes, at which anyone can get an account.
	Shared []string `toml:"shared"`
}

// Validate reports the first entry that cannot be used, and quotes it.
func (t Tables) Validate() error {
	for _, issuer := range t.Issuers {
		if err := issuer.validate(); err != nil {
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

func (i Issuer) validate() error {
	if i.Name == "" {
		return errors.New("an issuer has no name")
	}
	if len(i.Prefixes)+len(i.Keys)+len(i.Files) == 0 {
		return fmt.Errorf("issuer %q has no prefixes, keys or files to know its secrets by", i.Name)
	}
	for _, prefix := range i.Prefixes {
		if len(prefix) < 3 {
			return fmt.Errorf("prefix %q is shorter than 3 characters, so other secrets would have it too", prefix)
		}
	}
	for _, key := range i.Keys {
		if len(words(key)) == 0 {
			return fmt.Errorf("key %q has no word in it", key)
		}
	}
	for _, home := range i.allHomes() {
		if err := hosts.CheckPattern(home); err != nil {
			return fmt.Errorf("home %w", err)
		}
	}
	return nil
}

func (i Issuer) allHomes() []string { return slices.Concat(i.Homes, i.Shared) }

// knowledge is Tables made ready for look-ups. It never changes.
type knowledge struct {
	Tables
	extra   *Tables    // the part of them that is not embedded
	keys    [][]string // for each issuer, its keys as "_word_word_"
	weak    map[string]bool
	classes *hosts.Classes
	// prefixes are all the issuers', by their first byte in lower case.
	prefixes [256][]string
}

var builtin = sync.OnceValue(func() *knowledge {
	var t Tables
	if err := toml.Unmarshal(builtinTables, &t); err != nil {
		panic("secrets: embedded tables.toml: " + err.Error())
	}
	return learn(t)
})

func learn(t Tables) *knowledge {
	k := &knowledge{Tables: t, weak: map[string]bool{}}
	for _, w := range t.Weak {
		k.weak[strings.ToLower(w)] = true
	}
	var shared []string
	for _, issuer := range t.Issuers {
		shared = append(shared, issuer.Shared...)
		var keys []string
		for _, key := range issuer.Keys {
			keys = append(keys, wordKey(key))
		}
		k.keys = append(k.keys, keys)
		for _, prefix := range issuer.Prefixes {
			k.prefixes[prefix[0]|0x20] = append(k.prefixes[prefix[0]|0x20], prefix)
		}
	}
	k.classes = hosts.NewClasses(t.hostTable(), shared)
	return k
}

func wordKey(name string) string { return "_" + strings.Join(words(name), "_") + "_" }

// issuerOf returns the first issuer with the longest prefix of the value, or nil.
func (k *knowledge) issuerOf(value string) (issuer *Issuer, prefix string) {
	for i := range k.Issuers {
		for _, p := range k.Issuers[i].Prefixes {
			if len(p) > len(prefix) && strings.HasPrefix(value, p) {
				issuer, prefix = &k.Issuers[i], p
			}
		}
	}
	return issuer, prefix
}

// homes returns the homes that the tables give a secret. The issuers with the
// best evidence win: a prefix counts most, then the file, then the longest key.
func (k *knowledge) homes(file, name, value string) []string {
	var homes []string
	best, key := 1, wordKey(name)
	_, prefix := k.issuerOf(value)
	for i, issuer := range k.Issuers {
		score := 0
		for _, words := range k.keys[i] {
			if strings.Contains(key, words) {
				score = max(score, 1+strings.Count(words, "_"))
			}
		}
		if slices.ContainsFunc(issuer.Files, func(end string) bool { return strings.HasSuffix("/"+file, "/"+strings.TrimPrefix(end, "/")) }) {
			score += 100
		}
		if slices.Contains(issuer.Prefixes, prefix) {
			score += 1000
		}
		if score > best {
			best, homes = score, nil
		}
		if score == best {
			for _, home := range issuer.allHomes() {
				homes = append(homes, hosts.Normal(home))
			}
		}
	}
	return homes
}
