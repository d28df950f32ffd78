package relay

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/opaque"
	"vigil/internal/support/lazy"
)

// maxPlaces bounds the recipients that are told apart.
const maxPlaces = 64

// findSecrets notes the known secrets in a text that is of one part.
func (x *exchange) findSecrets(index *fingerprint.Index, part int, text string) {
	if !x.conn.plan.Shared {
		return
	}
	var ids []string
	var err error
	if utf8.ValidString(text) {
		var matches []fingerprint.Match
		matches, err = index.FindAll(text)
		for _, m := range matches {
			ids = append(ids, m.ID)
		}
	} else {
		x.Parts[part].Fixed = true
		ids, err = index.FindIn(strings.NewReader(text))
	}
	if err != nil && utf8.ValidString(text) { // a piece of an archive is often more than can be searched
		x.Unreadable = fmt.Sprintf("its %s is %v", PartNames[part], err)
	}
	for _, id := range ids {
		if !slices.Contains(x.Parts[part].Secrets, id) {
			x.Parts[part].Secrets = append(x.Parts[part].Secrets, id)
		}
	}
}

// withSecretsIn adds the secrets in a short text to a list of ids.
func (x *exchange) withSecretsIn(ids []string, text string) []string {
	if index, _, err := x.conn.current(); err == nil && x.conn.plan.Shared { // with an error, no ruling comes either
		for _, m := range index.Find(text) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// findStrays notes the stand-ins in a text that is of one part, and holds no credential.
func (x *exchange) findStrays(part int, text string) {
	for _, standIn := range x.conn.plan.StandIns {
		stray := Stray{standIn, PartNames[part]}
		if strings.Contains(text, standIn) && !slices.Contains(x.Strays, stray) {
			x.Strays = append(x.Strays, stray)
		}
	}
}

// mayBeSeen reports whether somebody other than the account's owner may read what the request sends.
func (x *exchange) mayBeSeen() bool {
	s, plan := x.service, &x.conn.plan
	if !plan.Shared || x.reads && s.Reads {
		return false
	}
	return s.Place != "" || len(s.Recipients) > 0 || plan.Site.Class == hosts.Public && !s.Private
}

// findOpaque notes the opaque data in a text, until there is enough.
func (x *exchange) findOpaque(text string) {
	if opaque.Weight(x.Opaque) >= opaque.Enough {
		return
	}
	for _, c := range x.Credentials {
		if len(c.Value) >= minKey {
			text = strings.ReplaceAll(text, c.Value, " ")
		}
	}
	summary, _ := opaque.Scan(strings.NewReader(base64Run().ReplaceAllStringFunc(text, textIn))) // a string can be read
	if summary.Partial {
		summary.Pieces = []opaque.Piece{{Weight: opaque.Enough}}
	}
	for _, piece := range summary.Pieces {
		isKnown := slices.ContainsFunc(x.Opaque, func(p opaque.Piece) bool { return p.Key == piece.Key })
		if !isKnown && opaque.Weight(x.Opaque) < opaque.Enough {
			x.Opaque = append(x.Opaque, opaque.Piece{Key: piece.Key, Weight: piece.Weight})
		}
	}
}

// base64Run may be wrapped, also inside a JSON string.
var base64Run = lazy.Regexp(`[A-Za-z0-9+/]{24}(?:[A-Za-z0-9+/]|\\[n/]|\n)*=*`)

var unwrap = strings.NewReplacer(`\n`, "", `\/`, "/")

// textIn returns the text that some base64 holds, or else the base64. A forge's API takes every file so.
func textIn(run string) string {
	data, err := base64.StdEncoding.DecodeString(unwrap.Replace(run))
	isUnprintable := func(c rune) bool { return c == utf8.RuneError || unicode.IsControl(c) && !unicode.IsSpace(c) }
	if err != nil || bytes.ContainsFunc(data, isUnprintable) {
		return run
	}
	return string(data)
}

// findPlace notes the repository or the bucket that the URL names.
func (x *exchange) findPlace() {
	if x.service.Place == "" {
		return
	}
	if found := expression(x.service.Place).FindStringSubmatch(x.conn.name + x.http.URL.EscapedPath()); found != nil {
		name, _ := url.PathUnescape(found[1]) // the path has been parsed
		x.addPlace(Place{Label: label(name), Name: x.service.NameOf(name)})
	}
}

// somewhere is the place of a request that names none that the tables know.
func (x *exchange) somewhere() Place {
	first, _, _ := strings.Cut(strings.TrimPrefix(x.plainURL, "/"), "\n")
	first, _, _ = strings.Cut(first, "/")
	return Place{Label: label(first)}
}

// shownOfURL returns what of the URL others may read, beside the name of the place itself.
func (x *exchange) shownOfURL() string {
	text := x.plainURL
	if len(x.service.Recipients) > 0 { // a message does not have the path, which names the sender's account
		_, text, _ = strings.Cut(text, "\n")
	}
	for _, place := range x.Places {
		text = strings.Replace(text, place.Label, "", 1)
	}
	return text
}

var mailAddress = lazy.Regexp(`[^\s<>,;"@]*@([^\s<>,;"@]+)`)

// addRecipient notes to whom a field says that a message goes, if it does. A project knows an address by its domain.
func (x *exchange) addRecipient(name, value string) {
	isListed := func(field string) bool {
		first, _, _ := strings.Cut(name, ".") // as in AWS's "Destination.ToAddresses.member.1"
		return plainName(field) == plainName(first)
	}
	if !slices.ContainsFunc(x.service.Recipients, isListed) || value == "" {
		return
	}
	addresses := mailAddress().FindAllStringSubmatch(value, maxPlaces+1)
	for _, address := range addresses {
		place := Place{Label: label(address[0]), Name: hosts.Normal(address[1])}
		if strings.HasPrefix(address[0], "@") { // a channel's name
			place.Name = ""
		}
		x.addPlace(place)
	}
	if isPersonsName := strings.ContainsFunc(value, func(c rune) bool { return c > '9' }); addresses == nil && !isPersonsName {
		x.addPlace(Place{Label: label(value)})
	}
}

func (x *exchange) addPlace(place Place) {
	switch {
	case slices.Contains(x.Places, place):
	case len(x.Places) < maxPlaces:
		x.Places = append(x.Places, place)
	default:
		x.Places[maxPlaces-1] = Place{Label: "many-recipients"}
	}
}
