package ledger

import (
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// An agent's edit never ends a source. A secret that the finder no longer sees
// after one stays listed, since files derived from it may still be about. These
// claims, kept among a record's tainted ones, say what became of it.
const (
	hiddenClaim  = "hidden:"  // then a value's id: its fingerprint is still in the file
	removedClaim = "removed:" // then a value's id: it is not
	doubtClaim   = "doubt"    // something took a removed secret's place, and may encode it
	versionClaim = "version:" // then the hash of the content that the three above were last booked for
)

const (
	// A plain removal is recognised in a source of up to this many bytes and different words.
	maxPlainSize, maxPlainWords = 64 << 10, 1000
	// maxNovelty is how many new bytes a plain removal may bring. The shortest secret is longer.
	maxNovelty = 7
)

// version is the content of a file that is being judged.
type version struct {
	file  *file
	data  []byte
	huge  bool // data is only its start
	agent bool // an agent has written it since it was last judged
}

// losses are the secrets that a source listed, and that the finder does not see in a new version.
type losses struct {
	hidden  []policy.Secret // an agent renamed them, or the like
	removed []policy.Secret // an agent took them out
	dropped []policy.Secret // a person took them out, or has edited the file since an agent did
	doubt   bool
	version string // a claim
}

func (a *account) losses(r *record, v version, own []detect.Found, listed []policy.Secret) (lost losses) {
	seen := set[string]{}
	for _, secret := range own {
		seen[a.valueID(secret)] = true
	}
	missing := slices.DeleteFunc(slices.Clone(listed), func(s policy.Secret) bool { return seen[s.ID] })
	if len(missing) == 0 && !r.tainted[doubtClaim] {
		return lost
	}
	// A new ctime alone is no edit of a person's: an agent's chmod gives one too.
	// An empty file is often half of a save.
	lost.version = versionClaim + a.hash(string(v.data))
	personEdited := !v.agent && !r.tainted[lost.version] && len(v.data) > 0
	ids, err := a.fingerprints(v.file)
	present, unsure := set[string]{}, err != nil || v.huge || r.held
	for _, id := range ids {
		present[id] = true
	}
	vanished := false
	for _, secret := range missing {
		wasThere := r.source && !r.tainted[removedClaim+secret.ID]
		agentsDoing := v.agent || r.tainted[hiddenClaim+secret.ID] || r.tainted[removedClaim+secret.ID]
		switch {
		case agentsDoing && (present[secret.ID] || wasThere && unsure):
			lost.hidden = append(lost.hidden, secret)
		case agentsDoing && !personEdited:
			lost.removed = append(lost.removed, secret)
			vanished = vanished || wasThere && (v.agent || r.tainted[lost.version])
		default:
			lost.dropped = append(lost.dropped, secret)
		}
	}
	lost.doubt = r.tainted[doubtClaim] && !personEdited || vanished && !r.plain.covers(a.vocabularyBeside(own, lost.hidden, v.data))
	return lost
}

// keepTrust adds to a file's claims what a person had said of its hidden secrets.
func (lost losses) keepTrust(r *record, claims set[string]) {
	hidden := set[string]{}
	for _, secret := range lost.hidden {
		hidden[valueClaim+secret.ID], hidden[homeClaim+secret.ID] = true, true
	}
	for claim := range r.trusted {
		if subject, _, _ := strings.Cut(claim, "@"); hidden[subject] {
			claims[claim] = true
		}
	}
}

// book enters the losses in the record, and returns the secrets that stay listed.
// While the file has a key of an agent's, all do: were that key left alone in the
// source, whatever is derived from the source could go to its issuer.
func (lost losses) book(r *record, own []detect.Found, hasAgentsKey bool) []policy.Secret {
	removed := lost.removed
	if hasAgentsKey {
		removed = slices.Concat(removed, lost.dropped)
	}
	// A token that an agent keeps renewing needs no entry for each old value.
	housed := set[string]{}
	for _, secret := range own {
		housed[strings.Join(secret.Homes, " ")] = true
	}
	removed = slices.DeleteFunc(removed, func(s policy.Secret) bool { return s.ByAgent && housed[strings.Join(s.Homes, " ")] })

	tainted := maps.Clone(r.tainted)
	maps.DeleteFunc(tainted, func(claim string, _ bool) bool {
		return claim == doubtClaim || strings.HasPrefix(claim, hiddenClaim) ||
			strings.HasPrefix(claim, removedClaim) || strings.HasPrefix(claim, versionClaim)
	})
	for _, secret := range lost.hidden {
		tainted[hiddenClaim+secret.ID] = true
	}
	for _, secret := range removed {
		tainted[removedClaim+secret.ID] = true
	}
	if lost.doubt {
		tainted[doubtClaim] = true
	}
	if len(lost.hidden)+len(removed) > 0 || lost.doubt {
		tainted[lost.version] = true
	}
	r.tainted = tainted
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
	wordOrSign = regexp.MustCompile(`(?s)[[:alnum:]]+|.`)
	wordSeed   = maphash.MakeSeed()
)

// vocabularyBeside returns the vocabulary of a file without these secrets, or nil
// if it is too long or they cannot all be cut out.
func (a *account) vocabularyBeside(own []detect.Found, hidden []policy.Secret, data []byte) vocabulary {
	if len(data) > maxPlainSize {
		return nil
	}
	wanted, cut := set[string]{}, set[string]{}
	for _, secret := range own {
		wanted[a.valueID(secret)] = true
	}
	for _, secret := range hidden {
		wanted[secret.ID] = true
	}
	var matches []fingerprint.Match
	for _, match := range a.mem.Index().Find(string(data)) {
		if match.Whole && wanted[match.ID] {
			matches, cut[match.ID] = append(matches, match), true
		}
	}
	if len(cut) < len(wanted) {
		return nil
	}
	words := vocabulary{}
	for _, text := range wordOrSign.FindAllString(fingerprint.Redact(string(data), matches), -1) {
		words[word{maphash.String(wordSeed, text), len(text)}]++
		if len(words) > maxPlainWords {
			return nil
		}
	}
	return words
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
