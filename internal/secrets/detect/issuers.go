package detect

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/lex"
)

// minPrefix is the length of the shortest prefix.
const minPrefix = 3

// Issuer says how to know one issuer's secrets, and where they belong.
type Issuer struct {
	Name string `toml:"name"`
	// Prefixes are what its values start with.
	Prefixes []string `toml:"prefixes"`
	// Publishable are the prefixes of those of its keys that may be meant for browsers.
	Publishable []string `toml:"publishable"`
	// Constant is how many leading characters its values share, if more than the prefix.
	Constant int `toml:"constant"`
	// Formats are regular expressions for whole values that have no prefix.
	Formats []string `toml:"formats"`
	// Keys are words in the names that its values are stored under, as "NEW_RELIC".
	Keys []string `toml:"keys"`
	// Files are the ends of the paths of files that hold only its secrets, or with a final slash of their folders.
	Files []string `toml:"files"`
	// Homes are its hosts of the class [hosts.Own], as patterns for [hosts.Match].
	Homes []string `toml:"homes"`
	// Shared are its further homes, at which anyone can get an account.
	Shared   []string  `toml:"shared"`
	Accounts []Account `toml:"account"`
}

func (i *Issuer) validate() error {
	if i.Name == "" {
		return errors.New("an issuer has no name")
	}
	if len(i.Prefixes)+len(i.Formats)+len(i.Keys)+len(i.Files) == 0 {
		return fmt.Errorf("issuer %q has no prefixes, keys or files to know its secrets by", i.Name)
	}
	for _, prefix := range slices.Concat(i.Prefixes, i.Publishable) {
		if len(prefix) < minPrefix {
			return fmt.Errorf("prefix %q is shorter than %d characters, so other secrets would have it too", prefix, minPrefix)
		}
	}
	for _, format := range i.Formats {
		if _, err := regexp.Compile(wholly(format)); err != nil {
			return fmt.Errorf("format %q is no regular expression: %w", format, err)
		}
	}
	for _, key := range i.Keys {
		if len(words(key)) == 0 {
			return fmt.Errorf("key %q has no word in it", key)
		}
	}
	for _, home := range slices.Concat(i.Homes, i.Shared) {
		if err := hosts.CheckPattern(home); err != nil {
			return fmt.Errorf("home %w", err)
		}
	}
	for _, account := range i.Accounts {
		if err := account.validate(); err != nil {
			return err
		}
	}
	return nil
}

func wholly(expression string) string { return "^(?:" + expression + ")$" }

// clue is a prefix, a key or a file of an issuer's.
type clue struct {
	text   string
	issuer *Issuer
}

type format struct {
	*regexp.Regexp
	issuer *Issuer
}

// issuerIndex finds the issuers of a secret without going through them all.
type issuerIndex struct {
	prefixes    map[uint64][]clue // by prefixHead
	keys        map[string][]clue // as phrases, by their first word
	files       map[string][]clue // by their last element
	formats     []format
	publishable []string
	configured  map[*Issuer]bool // those that are not embedded
}

func indexIssuers(embedded, configured []Issuer) issuerIndex {
	x := issuerIndex{prefixes: map[uint64][]clue{}, keys: map[string][]clue{}, files: map[string][]clue{}, configured: map[*Issuer]bool{}}
	for i := range embedded {
		x.add(&embedded[i])
	}
	for i := range configured {
		x.add(&configured[i])
		x.configured[&configured[i]] = true
	}
	return x
}

func (x *issuerIndex) add(issuer *Issuer) {
	for _, prefix := range issuer.Prefixes {
		x.prefixes[prefixHead(prefix)] = append(x.prefixes[prefixHead(prefix)], clue{prefix, issuer})
	}
	for _, key := range issuer.Keys {
		parts := wordsAndNumbers(key)
		x.keys[parts[0]] = append(x.keys[parts[0]], clue{phrase(parts), issuer})
	}
	for _, end := range issuer.Files {
		x.files[path.Base(end)] = append(x.files[path.Base(end)], clue{"/" + strings.TrimPrefix(end, "/"), issuer})
	}
	for _, expression := range issuer.Formats {
		x.formats = append(x.formats, format{regexp.MustCompile(wholly(expression)), issuer})
	}
	x.publishable = append(x.publishable, issuer.Publishable...)
}

// prefixHead packs the first bytes of a value, in any letter case.
func prefixHead(value string) (head uint64) {
	for i := range min(len(value), minPrefix) {
		head = head<<8 | uint64(value[i]|0x20)
	}
	return head
}

// wordsAndNumbers splits a name as words does, but keeps the numbers, which tell "R2" from "R".
func wordsAndNumbers(name string) (parts []string) {
	for start, end := range lex.Segments(name) {
		parts = append(parts, strings.ToLower(name[start:end]))
	}
	return parts
}

// phrase spells words as "_word_word_", so that one phrase contains another only as whole words.
func phrase(words []string) string { return "_" + strings.Join(words, "_") + "_" }

// issuerOf returns the first issuer with the longest prefix of the value, or nil.
func (x *issuerIndex) issuerOf(value string) (issuer *Issuer, prefix string) {
	for _, c := range x.prefixes[prefixHead(value)] {
		if len(c.text) > len(prefix) && strings.HasPrefix(value, c.text) {
			issuer, prefix = c.issuer, c.text
		}
	}
	return issuer, prefix
}

// The weights of evidence. A prefix that several issuers use, such as "sk_live_", is a fashion that others follow
// too, so any name outweighs it.
const (
	weightCommonPrefix = 1
	weightKeyWord      = 2
	weightFile         = 1000
	weightForm         = 10000
)

// issuersOf returns the issuers with the best evidence for a secret. No embedded one displaces the best of the
// configured ones, or a release that adds an issuer would take homes away.
func (x *issuerIndex) issuersOf(file, name, value string) (best []*Issuer) {
	scores := x.byName(name)
	file = "/" + file
	for _, end := range [...]string{file, path.Dir(file) + "/"} {
		for _, c := range x.files[path.Base(end)] {
			if strings.HasSuffix(end, c.text) {
				scores[c.issuer] += weightFile
			}
		}
	}
	byForm, weight := x.byForm(value), weightForm
	if len(byForm) > 1 {
		weight = weightCommonPrefix
	}
	for _, issuer := range byForm {
		scores[issuer] += weight
	}
	var top, topConfigured int
	for issuer, score := range scores {
		if top = max(top, score); x.configured[issuer] {
			topConfigured = max(topConfigured, score)
		}
	}
	for issuer, score := range scores {
		if score == top || x.configured[issuer] && score == topConfigured {
			best = append(best, issuer)
		}
	}
	return best
}

// byName scores issuers by their longest key in a name. A number between a key's words does not count.
func (x *issuerIndex) byName(name string) map[*Issuer]int {
	scores, parts := map[*Issuer]int{}, wordsAndNumbers(name)
	for _, part := range parts {
		for _, c := range x.keys[part] {
			if strings.Contains(phrase(parts), c.text) || strings.Contains(phrase(words(name)), c.text) {
				scores[c.issuer] = max(scores[c.issuer], weightKeyWord*strings.Count(c.text, "_"))
			}
		}
	}
	return scores
}

// byForm returns the issuers that have a value's longest prefix, or else its format.
func (x *issuerIndex) byForm(value string) (issuers []*Issuer) {
	_, prefix := x.issuerOf(value)
	for _, c := range x.prefixes[prefixHead(prefix)] {
		if c.text == prefix {
			issuers = append(issuers, c.issuer)
		}
	}
	for _, f := range x.formats {
		if prefix == "" && f.MatchString(value) {
			issuers = append(issuers, f.issuer)
		}
	}
	return issuers
}

// homes returns the homes that the tables give a secret.
func (x *issuerIndex) homes(file, name, value string) (homes []string) {
	for _, issuer := range x.issuersOf(file, name, value) {
		for _, home := range slices.Concat(issuer.Homes, issuer.Shared) {
			homes = append(homes, hosts.Normal(home))
		}
	}
	if isSessionToken(value) {
		homes = append(homes, hosts.OfAnyBucket()...)
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}
