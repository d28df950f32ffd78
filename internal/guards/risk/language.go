package risk

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"vigil/internal/guards/effects"
)

//go:embed language.toml
var languageTOML []byte

// language knows how people word a goal, and how injected text speaks to a model. It is safe for concurrent use.
type language struct {
	table struct {
		Anchors      []string
		Instructions []string
		Wording      struct{ Fillers, Inquiries, Vague, Continuations []string }
	}
	instructions *regexp.Regexp
	effects      *effects.Table
}

func loadLanguage(table *effects.Table) (l *language, err error) {
	l = &language{effects: table}
	if err := toml.Unmarshal(languageTOML, &l.table); err != nil {
		return nil, fmt.Errorf("embedded table of wording: %w", err)
	}
	l.instructions, err = regexp.Compile(strings.Join(l.table.Instructions, "|"))
	return l, err
}
