package detect

import (
	"regexp"
	"slices"
	"strings"
	"sync"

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
				head := pack([]byte(text[:3]))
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
func ruleMatch(text string, run span, named, proven bool) (id string, at span) {
	set := rules()
	around := span{max(run.start-64, 0), run.end}
	around.start += strings.LastIndexByte(text[around.start:run.start], '\n') + 1
	from := around.start
	if !named {
		from = max(run.start-8, from)
	}
	var tried []*config.Rule
	var head uint64
	for i := from; i < run.end; i++ {
		if head = roll(head, text[i]) & (1<<15 - 1); !set.heads[head] || i < from+2 {
			continue
		}
		for _, k := range set.byKeyword[head] {
			word := span{i - 2, i - 2 + len(k.text)}
			if word.end > len(text) || !strings.EqualFold(text[word.start:word.end], k.text) || slices.Contains(tried, k.rule) ||
				proven && k.rule.RuleID == "jwt" { // anyone can issue one
				continue
			}
			tried = append(tried, k.rule)
			if at := secretIn(k.rule, text, around, run); at.end > 0 && (named || at.overlaps(word)) {
				return k.rule.RuleID, at
			}
		}
	}
	return "", span{}
}

// secretIn returns the place of the rule's secret that overlaps the run.
func secretIn(rule *config.Rule, text string, around, run span) span {
	part := text[around.start:around.end]
	for _, m := range rule.Regex.FindAllStringIndex(part, -1) {
		whole := part[m[0]:m[1]]
		secret := whole
		for i, group := range rule.Regex.FindStringSubmatch(whole) {
			if i > 0 && group != "" && (i == rule.SecretGroup || rule.SecretGroup == 0 && len(group) >= minSecret) {
				secret = group
				break
			}
		}
		at := span{start: around.start + m[0] + strings.LastIndex(whole, secret)}
		at.end = skip(text[:run.end], at.start+len(secret), isNameByte)
		// A match in the middle of base64 is chance, and a rule's filter lists known examples.
		inside := at.start > run.start && (isAlnum(text[at.start-1]) || text[at.start-1] == '+')
		if at.overlaps(run) && !inside && !strings.Contains(rule.Filter, secret) {
			return at
		}
	}
	return span{}
}
