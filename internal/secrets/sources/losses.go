package sources

import (
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect"
	"vigil/internal/support/lazy"
	"vigil/policy"
)

// An agent's edit never ends a source. A secret that the finder no longer sees
// after one stays listed, since files derived from it may still be about. These
// claims, kept among an entry's tainted ones, say what became of it.
const (
	hiddenPrefix  = "hidden:"  // then a value's id: its fingerprint is still in the file
	removedPrefix = "removed:" // then a value's id: it is not
	doubtClaim    = "doubt"    // something took a removed secret's place, and may encode it
	versionPrefix = "version:" // then the hash of the content that the three above were last entered for
)

const (
	// A plain removal is recognised in a source of up to this many bytes and different words.
	maxPlainSize, maxPlainWords = 64 << 10, 1000
	// maxNovelty is how many new bytes a plain removal may bring. The shortest secret is longer.
	maxNovelty = 7
)

// losses are the secrets that a source listed, and that the finder does not see in a new version.
type losses struct {
	hidden  []policy.Secret // an agent renamed them, or the like
	removed []policy.Secret // an agent took them out
	dropped []policy.Secret // a person took them out, or has edited the file since an agent did
	doubt   bool
	version string // a claim
}

func (a *analyzer) findLosses(e *Entry, c content, by writer, own []detect.Found, listed []policy.Secret) (lost losses, _ error) {
	seen := a.claims.valueIDs(own)
	missing := slices.DeleteFunc(slices.Clone(listed), func(s policy.Secret) bool { return seen[s.ID] })
	if len(missing) == 0 && !e.tainted[doubtClaim] {
		return lost, nil
	}
	// A new ctime alone is no edit of a person's: an agent's chmod gives one too.
	// An empty file is often half of a save.
	lost.version = versionPrefix + a.claims.hash(string(c.data))
	agentsVersion := by.isAgent || e.tainted[lost.version]
	personEdited := !agentsVersion && len(c.data) > 0
	ids, err := a.reader.Search(c.file)
	if errors.Is(err, inspect.ErrFailed) {
		return lost, err
	}
	present, unsure := set[string]{}, err != nil || c.oversize || e.agentHolds
	for _, id := range ids {
		present[id] = true
	}
	vanished := false
	for _, secret := range missing {
		wasThere := e.isSource && !e.tainted[removedPrefix+secret.ID]
		agentsDoing := by.isAgent || e.tainted[hiddenPrefix+secret.ID] || e.tainted[removedPrefix+secret.ID]
		switch {
		case agentsDoing && (present[secret.ID] || wasThere && unsure):
			lost.hidden = append(lost.hidden, secret)
		case agentsDoing && !personEdited:
			lost.removed = append(lost.removed, secret)
			vanished = vanished || wasThere && agentsVersion
		default:
			lost.dropped = append(lost.dropped, secret)
		}
	}
	lost.doubt = e.tainted[doubtClaim] && !personEdited
	if lost.doubt || !vanished {
		return lost, nil
	}
	rest, err := a.vocabularyBeside(own, lost.hidden, c)
	lost.doubt = !e.plain.covers(rest)
	return lost, err
}

// keepTrust adds to a file's claims what a person had said of its hidden secrets.
func (lost losses) keepTrust(e *Entry, claims set[string]) {
	hidden := set[string]{}
	for _, secret := range lost.hidden {
		hidden[valuePrefix+secret.ID], hidden[homePrefix+secret.ID] = true, true
	}
	for claim := range e.trusted {
		if subject, _, _ := strings.Cut(claim, "@"); hidden[subject] {
			claims[claim] = true
		}
	}
}

// enter notes the losses in the entry, and returns the secrets that stay listed.
// While the file has a key of an agent's, all do: were that key left alone in the
// source, whatever is derived from the source could go to its issuer.
func (lost losses) enter(e *Entry, own []detect.Found, hasAgentsKey bool) []policy.Secret {
	removed := lost.removed
	if hasAgentsKey {
		removed = slices.Concat(removed, lost.dropped)
	}
	// A token that an agent keeps renewing needs no line for each old value.
	homesInUse := set[string]{}
	for _, secret := range own {
		homesInUse[strings.Join(secret.Homes, " ")] = true
	}
	removed = slices.DeleteFunc(removed, func(s policy.Secret) bool { return s.ByAgent && homesInUse[strings.Join(s.Homes, " ")] })

	tainted := maps.Clone(e.tainted)
	maps.DeleteFunc(tainted, func(claim string, _ bool) bool {
		return claim == doubtClaim || strings.HasPrefix(claim, hiddenPrefix) ||
			strings.HasPrefix(claim, removedPrefix) || strings.HasPrefix(claim, versionPrefix)
	})
	for _, secret := range lost.hidden {
		tainted[hiddenPrefix+secret.ID] = true
	}
	for _, secret := range removed {
		tainted[removedPrefix+secret.ID] = true
	}
	if lost.doubt {
		tainted[doubtClaim] = true
	}
	if len(lost.hidden)+len(removed) > 0 || lost.doubt {
		tainted[lost.version] = true
	}
	e.tainted = tainted
	return slices.Concat(lost.hidden, removed)
}

// vocabulary counts the words and signs of a text. A nil one is unknown.
type vocabulary map[word]int

// word is hashed, since it may be a password too weak to be found.
type word struct {
	hash uint64
	size int
}

var (
	wordOrSign = lazy.Regexp(`(?s)[[:alnum:]]+|.`)
	wordSeed   = maphash.MakeSeed()
)

// vocabularyBeside returns the vocabulary of a file without these secrets, or nil
// if it is too long or they cannot all be cut out.
func (a *analyzer) vocabularyBeside(own []detect.Found, hidden []policy.Secret, c content) (vocabulary, error) {
	if len(c.data) > maxPlainSize {
		return nil, nil
	}
	wanted, cut := a.claims.valueIDs(own), set[string]{}
	for _, secret := range hidden {
		wanted[secret.ID] = true
	}
	matches, err := a.reader.Find(c.file, c.data)
	if err != nil {
		return nil, err
	}
	matches = slices.DeleteFunc(matches, func(m fingerprint.Match) bool { return !m.Whole || !wanted[m.ID] })
	for _, match := range matches {
		cut[match.ID] = true
	}
	if len(cut) < len(wanted) {
		return nil, nil
	}
	words := vocabulary{}
	for _, text := range wordOrSign().FindAllString(fingerprint.Redact(string(c.data), matches), -1) {
		words[word{maphash.String(wordSeed, text), len(text)}]++
		if len(words) > maxPlainWords {
			return nil, nil
		}
	}
	return words, nil
}

// covers reports whether a later text can be made by deleting from this one, and
// adding too little to spell a secret.
func (v vocabulary) covers(later vocabulary) bool {
	novelty := 0
	for w, count := range later {
		novelty += w.size * max(0, count-v[w])
	}
	return later != nil && novelty <= maxNovelty
}
