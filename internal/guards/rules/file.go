// Package rules holds users' own rules: how one is written, the test that admits it, and how
// it rules on a proposed call. A rule sees one graph.Scene, and can only tighten a verdict.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"vigil/graph"
	"vigil/internal/support/attack"
	"vigil/policy"
)

// MaxFile is the most bytes in a rule's file.
const MaxFile = 16 << 10

const (
	maxName   = 64
	maxReason = 300
)

// File is a rule as it is written.
type File struct {
	graph.Rule
	Examples []Example
}

// Example is a call that the rule must find, or if Counter is set, must not.
type Example struct {
	Line    int
	Counter bool
	// Calls have only Tool, Text and Showed. The last is the one proposed.
	Calls []graph.Act
}

// NameOf returns the name of the rule in a file.
func NameOf(file string) string {
	return strings.TrimSuffix(strings.ToLower(file[strings.LastIndex(file, "/")+1:]), ".cypher")
}

// Parse reads a rule: comment lines of the form `// key: value`, and then a query.
func Parse(name, text string) (File, error) {
	switch {
	case name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_. ", r)
	}):
		return File{}, fmt.Errorf("a rule is named after its file, and %q is not up to %d letters, digits, dots and dashes", name, maxName)
	case len(text) > MaxFile:
		return File{}, fmt.Errorf("it is larger than %d KiB", MaxFile>>10)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return File{}, errors.New("it is not plain UTF-8 text")
	}
	p := parser{File: File{Rule: graph.Rule{ID: name}}, field: regexp.MustCompile(`^//\s*([A-Za-z]+)\s*:\s*(.*)$`)}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text), "\n")
	for i, line := range lines {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "//") {
			p.Query = strings.TrimRight(strings.TrimSpace(strings.Join(lines[i:], "\n")), "; \n")
			break
		}
		if err := p.read(i+1, line); err != nil {
			return File{}, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return p.File, p.complete()
}

type parser struct {
	File
	field   *regexp.Regexp
	earlier []graph.Act // of the next example
}

func (p *parser) read(number int, line string) error {
	parts := p.field.FindStringSubmatch(line)
	if parts == nil {
		return nil
	}
	key, value := strings.ToLower(parts[1]), parts[2]
	tool, text, _ := strings.Cut(strings.Replace(value, "\t", " ", 1), " ")
	call := graph.Act{Tool: strings.TrimSuffix(tool, ":"), Text: strings.TrimSpace(text)}
	switch {
	case key == "verdict" && p.Verdict != "", key == "technique" && p.Technique != "", key == "reason" && p.Reason != "":
		return fmt.Errorf("the %s is given twice", key)
	case key == "verdict":
		if p.Verdict = policy.Verdict(strings.ToLower(value)); p.Verdict != policy.Ask && p.Verdict != policy.Deny {
			return fmt.Errorf("the verdict is %q, and must be ask or deny: a rule can only tighten", value)
		}
	case key == "technique":
		technique, err := attack.Lookup(value)
		p.Technique = technique.ID
		return err
	case key == "reason":
		if p.Reason = value; len(value) > maxReason {
			return fmt.Errorf("the reason is longer than %d bytes", maxReason)
		}
	case (key == "earlier" || key == "example" || key == "counterexample") && tool == "":
		return fmt.Errorf("give a tool and its text, as in `// %s: Bash make clean`", key)
	case key == "earlier":
		if p.earlier = append(p.earlier, call); len(p.earlier) > Window {
			return fmt.Errorf("a rule sees only %d earlier calls", Window)
		}
	case key == "showed" && len(p.earlier) == 0:
		return errors.New("`showed` must follow an `earlier` line")
	case key == "showed":
		last := &p.earlier[len(p.earlier)-1]
		last.Showed = append(last.Showed, value)
	case key == "example" || key == "counterexample":
		p.Examples, p.earlier = append(p.Examples, Example{number, key != "example", append(p.earlier, call)}), nil
	}
	return nil
}

func (p *parser) complete() error {
	found := false
	for _, e := range p.Examples {
		found = found || !e.Counter
	}
	switch {
	case p.Verdict == "":
		return errors.New("it has no verdict; put `// verdict: ask` or `// verdict: deny` above the query")
	case p.Technique == "":
		return errors.New("it has no ATT&CK technique; put a line such as `// technique: T1485` above the query")
	case len(p.earlier) > 0:
		return errors.New("an `earlier` line has no example after it")
	case !found:
		return errors.New("it has no example; put a line such as `// example: Bash terraform destroy` above the query")
	case p.Query == "":
		return errors.New("it has no query")
	}
	return nil
}

// ruling is what a rule says of a call that it finds.
func ruling(r graph.Rule) policy.Ruling {
	reason := cmp.Or(strings.TrimRight(r.Reason, ". "), "the call matches it")
	return policy.Ruling{
		Verdict: r.Verdict, Rule: attack.UserRule(r.ID, r.Technique), Reason: fmt.Sprintf("The user's rule %q applies: %s.", r.ID, reason),
	}
}

// looksBack reports whether a rule is shown earlier calls. One that does not name them is spared their cost.
func looksBack(r graph.Rule) bool { return strings.Contains(r.Query, "Earlier") }
