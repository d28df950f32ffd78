package detect

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"vigil/internal/secrets/lex"

	"github.com/betterleaks/betterleaks/config"
)

// ruleSet holds betterleaks' rules for issuers' secrets. Only the rules are used.
// Its detector can send candidates over HTTP, obeys comments in the text that it
// scans, and loads a tokenizer and a dictionary that would dwarf the daemon.
type ruleSet struct {
	heads     [1 << 15]bool        // by the packed first three bytes of a keyword
	byKeyword map[uint64][]keyword // by the same
}

type keyword struct {
	text string
	rule *config.Rule
}

// rules loads on first use, and compiles each expression when first needed.
var rules = sync.OnceValue(func() *ruleSet {
	all, err := config.Default()
	if err != nil {
		panic("secrets: betterleaks' embedded rules: " + err.Error())
	}
	// Rules for what is public by design, and for forms that this package reads itself.
	unwanted := regexp.MustCompile(`^(generic|curl)-|^private-key$|^jwt-base64$|-id(\.\d)?$|pub(lic)?-|-browser-|-connection-string$|-(url|webhook)$` +
		`|^posthog-project|^mapbox|^devcycle-(client|mobile)|^gcp-(application|service)`)
	set := &ruleSet{byKeyword: map[uint64][]keyword{}}
	for _, rule := range all.GetOrderedRules() {
		if rule.Regex == nil || rule.Path != nil || rule.SkipReport || unwanted.MatchString(rule.RuleID) {
			continue
		}
		kept := &config.Rule{RuleID: rule.RuleID, Regex: rule.Regex, SecretGroup: rule.SecretGroup, Filter: rule.Filter}
		for _, text := range rule.Keywords {
			if len(text) >= 3 {
				head := lex.Pack([]byte(text[:3]))
				set.heads[head] = true
				set.byKeyword[head] = append(set.byKeyword[head], keyword{strings.ToLower(text), kept})
			}
		}
	}
	return set
})

// ruleMatch returns the rule that finds a secret in the run, and the secret's
// place. Most rules know a secret by a part of it. The others go by an issuer's
// name nearby, and count only if named says that the run is called a secret.
func ruleMatch(text string, run lex.Span, named, proven bool) (id string, at lex.Span) {
	set := rules()
	around := lex.Span{Start: max(run.Start-64, 0), End: run.End}
	around.Start += strings.LastIndexByte(text[around.Start:run.Start], '\n') + 1
	from := around.Start
	if !named {
		from = max(run.Start-8, from)
	}
	var tried []*config.Rule
	var head uint64
	for i := from; i < run.End; i++ {
		if head = lex.Roll(head, text[i]) & (1<<15 - 1); !set.heads[head] || i < from+2 {
			continue
		}
		for _, k := range set.byKeyword[head] {
			word := lex.Span{Start: i - 2, End: i - 2 + len(k.text)}
			if word.End > len(text) || !strings.EqualFold(text[word.Start:word.End], k.text) || slices.Contains(tried, k.rule) ||
				proven && k.rule.RuleID == "jwt" { // anyone can issue one
				continue
			}
			tried = append(tried, k.rule)
			if at := secretIn(k.rule, text, around, run); at.End > 0 && (named || at.Overlaps(word)) {
				return k.rule.RuleID, at
			}
		}
	}
	return "", lex.Span{}
}

// secretIn returns the place of the rule's secret that overlaps the run.
func secretIn(rule *config.Rule, text string, around, run lex.Span) lex.Span {
	part := text[around.Start:around.End]
	for _, m := range rule.Regex.FindAllStringIndex(part, -1) {
		whole := part[m[0]:m[1]]
		secret := whole
		for i, group := range rule.Regex.FindStringSubmatch(whole) {
			if i > 0 && group != "" && (i == rule.SecretGroup || rule.SecretGroup == 0 && len(group) >= minSecret) {
				secret = group
				break
			}
		}
		at := lex.Span{Start: around.Start + m[0] + strings.LastIndex(whole, secret)}
		at.End = lex.Skip(text[:run.End], at.Start+len(secret), isNameByte)
		// A match in the middle of base64 is chance, and a rule's filter lists known examples.
		inside := at.Start > run.Start && (lex.IsAlnum(text[at.Start-1]) || text[at.Start-1] == '+')
		if at.Overlaps(run) && !inside && !strings.Contains(rule.Filter, secret) {
			return at
		}
	}
	return lex.Span{}
}
