// Package attack puts VIGIL's rules in the terms of MITRE ATT&CK.
package attack

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

// Technique is one of ATT&CK's techniques or sub-techniques.
type Technique struct {
	ID string `json:"id"`
	// Name and Tactic are empty for an id that VIGIL's table does not list.
	Name   string `json:"name,omitempty"`
	Tactic string `json:"tactic,omitempty"`
	URL    string `json:"url"`
}

func (t Technique) String() string { return strings.TrimSpace(t.ID + " " + t.Name) }

//go:embed attack.toml
var tableText []byte

type tables struct {
	Techniques map[string]Technique
	Rules      map[string]string
}

var table = sync.OnceValue(func() (t tables) {
	if err := toml.Unmarshal(tableText, &t); err != nil {
		panic(err) // it is embedded, and tested
	}
	return t
})

// ByID returns the technique with an id that is known to be valid.
func ByID(id string) Technique {
	t := table().Techniques[id]
	t.ID, t.URL = id, "https://attack.mitre.org/techniques/"+strings.ReplaceAll(id, ".", "/")+"/"
	return t
}

// OfRule returns the technique that a rule watches for.
func OfRule(rule string) (Technique, bool) {
	id, ok := table().Rules[rule]
	if IsUserRule(rule) {
		_, id, ok = strings.Cut(rule, "@")
	}
	if !ok {
		return Technique{}, false
	}
	return ByID(id), true
}

// Enterprise techniques count up from T1001, and their sub-techniques from .001.
var idForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^T1\d{3}(\.0\d\d)?$`) })

// Lookup reads a technique's id as a person writes it. One that the table does not list is
// taken if ATT&CK could have issued it, since the table has only what VIGIL itself uses.
func Lookup(written string) (Technique, error) {
	id := strings.ReplaceAll(strings.ToUpper(strings.TrimSpace(written)), "/", ".")
	switch {
	case strings.HasPrefix(id, "TA"):
		return Technique{}, fmt.Errorf("%q names a tactic; give a technique, such as T1048", written)
	case !idForm().MatchString(id) || strings.HasPrefix(id, "T1000") || strings.HasSuffix(id, ".000"):
		return Technique{}, fmt.Errorf("%q is not the id of an ATT&CK Enterprise technique; they look like T1048 or T1552.001", written)
	}
	return ByID(id), nil
}
