package gateway

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"vigil/internal/api"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/standin"
)

// request tells the daemon what is new in a request, and returns the body to send on.
func (x *exchange) request(r *http.Request, body []byte) ([]byte, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refused(http.StatusBadRequest, "a compressed request cannot be checked; switch the client's compression off")
	}
	pieces, err := x.split(body)
	if err != nil {
		return nil, refused(http.StatusBadRequest, "%v", err)
	}
	owed := x.findConversation(r, pieces)
	fresh := x.conv.findUnreported(x, pieces)
	turn := &api.Turn{Session: x.conv.session, Contract: x.Contract, Began: x.conv.began, Tokens: int(x.conv.tokens.Swap(0))}
	known, err := x.scan(pieces, api.Spotting{Turn: turn, Events: fresh.events}, envelope(r))
	if err != nil {
		x.conv.tokens.Add(int64(turn.Tokens))
		return nil, err
	}
	x.conv.markReported(fresh)

	// What was searched before a secret became known is searched again.
	stale := false
	for i, p := range pieces {
		if p.known != known {
			pieces[i].scanned, stale = nil, true
		}
	}
	if stale {
		if _, err := x.scan(pieces, api.Spotting{}, ""); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(pieces, func(p piece) bool { return p.hasMarker }) {
		x.conv.sawMarker.Store(true)
	}
	return addOwedResults(join(body, pieces), owed), nil
}

// scan searches the pieces that have not been, as part of a question to the daemon.
func (x *exchange) scan(pieces []piece, ask api.Spotting, envelope string) (known searchScope, err error) {
	texts, found := []string{envelope}, map[int][]leaf{}
	for i, p := range pieces {
		if p.scanned == nil {
			if found[i], err = leaves(p.raw); err != nil {
				return known, refused(http.StatusBadRequest, "%v", errSyntax)
			}
			texts = append(texts, textsOf(found[i])...)
		}
	}
	ask.Texts = texts
	matches, known, err := x.spot(ask)
	if err != nil {
		return known, err
	}
	if len(matches[0]) > 0 {
		return known, refused(http.StatusForbidden, "the request's address or one of its headers holds a secret or personal data")
	}
	matches = matches[1:]
	for i, p := range pieces {
		if p.scanned == nil {
			own := matches[:len(found[i])]
			if isHistory(p.field) {
				x.explainStandIns(p, found[i], own)
			}
			result := &scanned{known: known, masked: maskLeaves(p.raw, found[i], own)}
			result.hasMarker = slices.ContainsFunc(slices.Concat(own...), substitute.isMarker)
			if isHistory(p.field) {
				result.masked = x.conv.annotate(p.raw, result.masked)
			}
			pieces[i].scanned, matches = result, matches[len(found[i]):]
			x.pieces.Add(p.hash, result)
		}
	}
	return known, nil
}

// explainStandIns adds the note on stand-ins to the conversation's first prompt or result that has one. It does so again
// whenever that text is searched, so that the provider's cache of the history stays valid.
func (x *exchange) explainStandIns(p piece, all []leaf, matches [][]substitute) {
	for i, l := range all {
		if len(matches[i]) == 0 {
			continue
		}
		hash := maphash.String(x.seed, l.text)
		if told := x.conv.explained.Load(); told != 0 && told != hash {
			continue
		}
		e := readEntry(gjson.ParseBytes(p.raw))
		isInResult := slices.ContainsFunc(e.results, func(r result) bool { return strings.Contains(r.text, l.text) })
		hasStandIn := slices.ContainsFunc(matches[i], func(s substitute) bool { return lex.HasStandIn(s.with) })
		if hasStandIn && (isInResult || slices.Contains(e.said, l.text)) {
			x.conv.explained.Store(hash)
			matches[i] = append(matches[i], substitute{len(l.text), len(l.text), "\n\n" + standin.Note})
			return
		}
	}
}

// envelope is all of a request that is sent on besides its body.
func envelope(r *http.Request) string {
	var text strings.Builder
	text.WriteString(r.URL.RequestURI())
	kept := clientOnly()
	for name, values := range r.Header {
		if !slices.Contains(kept, name) {
			fmt.Fprintf(&text, "\n%s: %s", name, strings.Join(values, ", "))
		}
	}
	return strings.ToValidUTF8(text.String(), "?")
}
