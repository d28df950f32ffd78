package gateway

import (
	"net/http"
	"strings"
	"unicode/utf8"

	"vigil/internal/api"
	"vigil/internal/api/frame"
	"vigil/internal/support/document"
)

// maxNew bounds the text that the daemon is given at once. It leaves room for JSON's escapes.
const maxNew = frame.MaxEvent * 3 / 4

// searchScope says what a search looked for.
type searchScope struct {
	secrets  int
	personal string
}

// spot puts a question to the daemon, and returns what is to be masked in each of its texts.
func (x *exchange) spot(ask api.Spotting) (matches [][]substitute, known searchScope, err error) {
	size, texts := 0, ask.Texts
	for _, text := range texts {
		size += len(text)
	}
	for _, event := range ask.Events {
		size += len(event.Text) + len(event.Input)
	}
	if size > maxNew {
		return nil, known, refused(http.StatusRequestEntityTooLarge, "more than %d MiB of new text cannot be checked at once", maxNew>>20)
	}
	spotted, err := api.Spot.Do(x.ctx, x.Daemon, ask)
	if err != nil {
		return nil, known, unchecked(err)
	}
	matches = make([][]substitute, len(texts))
	for i, text := range texts {
		matches[i] = x.Provider.keyIn(text)
	}
	if spotted.Observing {
		return matches, known, nil
	}
	for _, span := range spotted.Spans {
		matches[span.Text] = append(matches[span.Text], substitute{span.Start, span.End, span.With})
	}
	if ask.Turn != nil {
		x.masks = spotted.Personal
	}
	kinds, err := x.kinds(x.masks)
	if err != nil {
		return nil, known, refused(http.StatusBadRequest, "%v", err)
	}
	for i, text := range texts {
		for _, kind := range kinds {
			matches[i] = append(matches[i], kind.find(text)...)
		}
		matches[i] = ordered(matches[i])
	}
	return matches, searchScope{spotted.Known, strings.Join(x.masks, " ")}, nil
}

// maskJSON masks all the strings in a document of the provider's.
func (x *exchange) maskJSON(text string) (string, error) {
	data := []byte(text)
	if err := document.CheckJSON(data); err != nil {
		return "", unreadableAnswer(err)
	}
	all, err := leaves(data)
	if err != nil {
		return "", unreadableAnswer(err)
	}
	matches, _, err := x.spot(api.Spotting{Texts: textsOf(all)})
	if err != nil {
		return "", err
	}
	if masked := maskLeaves(data, all, matches); masked != nil {
		return string(masked), nil
	}
	return text, nil
}

// What a flow keeps back. A fragment of a secret is known by 23 letters and digits, which are 46 in hex.
const (
	heldSymbols = 48      // letters and digits
	heldBytes   = 256     // are enough, however few of those they hold
	maxHeld     = 8 << 10 // bytes of one word or one match
	shownBytes  = 256     // of what has been let out, are searched again with what follows
	longWord    = 40      // bytes, as in a line of base64
	firstWord   = 7       // letters, which no secret is as short as
)

// flow masks a text that arrives in parts. It lets out only what cannot be the start of a secret.
type flow struct {
	// text is the end of what has been let out, unmasked, and from shown on what has not.
	text  string
	shown int
	// replaced is set when the last thing let out was a substitute.
	replaced bool
}

// push takes the next part, and returns what may be shown now. With last, that is all.
func (f *flow) push(x *exchange, part string, last bool) (string, error) {
	first := f.text == ""
	f.text += strings.ToValidUTF8(part, "\ufffd")
	if first && !last {
		if f.shown = openingWord(f.text); f.shown > 0 {
			return f.text[:f.shown], nil
		}
	}
	cut := len(f.text)
	if !last {
		cut = f.settled()
	}
	if cut <= f.shown {
		return "", nil
	}
	found, _, err := x.spot(api.Spotting{Texts: []string{f.text}})
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, m := range found[0] {
		if m.end <= f.shown || m.start >= cut {
			continue
		}
		if m.end > cut && m.end-m.start < maxHeld { // it may go on, or turn out to be nothing
			cut = max(m.start, f.shown)
			break
		}
		if m.start >= f.shown || !f.replaced {
			out.WriteString(f.text[f.shown:max(m.start, f.shown)] + m.with)
		}
		f.shown, f.replaced = min(m.end, cut), true
	}
	if cut > f.shown {
		out.WriteString(f.text[f.shown:cut])
		f.shown, f.replaced = cut, false
	}
	forgotten := runeStart(f.text, max(f.shown-shownBytes, 0))
	f.text, f.shown = f.text[forgotten:], f.shown-forgotten
	return out.String(), nil
}

// settled returns how much of the text is far enough from its end, in whole words.
func (f *flow) settled() int {
	cut := len(f.text)
	for symbols := 0; cut > 0 && symbols < heldSymbols && len(f.text)-cut < heldBytes; cut-- {
		if isSymbol(f.text[cut-1]) {
			symbols++
		}
	}
	if len(f.text)-f.shown >= maxHeld {
		return runeStart(f.text, cut)
	}
	// A long key is not known by its first lines, so a run of long words waits for its end.
	for cut = f.wordStart(cut); cut > f.shown; {
		end := len(strings.TrimRight(f.text[:cut], " \t\r\n"))
		start := f.wordStart(end)
		if end-start < longWord {
			break
		}
		cut = start
	}
	return runeStart(f.text, cut)
}

func (f *flow) wordStart(at int) int {
	for at > f.shown && f.text[at-1] > ' ' && f.text[at-1] < utf8.RuneSelf {
		at--
	}
	return at
}

// openingWord returns the length of a text's first word if that is short and plain, so that it need not wait.
func openingWord(text string) int {
	start := 0
	for start < len(text) && !isSymbol(text[start]) {
		start++
	}
	end := start
	for end < len(text) && isSymbol(text[end]) {
		if c := text[end]; c < 'A' || c < 'a' && end > start || end-start == firstWord {
			return 0
		}
		end++
	}
	if end < len(text) && !strings.ContainsRune(" \n,!'\"", rune(text[end])) {
		return 0
	}
	return end
}

func isSymbol(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func runeStart(text string, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
