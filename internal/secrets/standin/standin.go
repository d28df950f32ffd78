// Package standin makes the values that are shown in place of secrets, and knows them again.
//
// A stand-in is the secret's public prefix, a core and filler. The core is a mark and a keyed tag of the secret's id, so
// it is known again from the fingerprints alone. The filler is a keyed hash of the very text that is replaced. Nothing is
// stored: whoever has a candidate for that text makes its stand-in again, and compares.
package standin

import (
	"math/rand/v2"
	"strings"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
)

// Of returns the stand-in of a value, under the key of a user's index. The index need not know the value.
func Of(x *fingerprint.Index, value string) string {
	return Spelling{ID: x.ID(value), Text: value}.StandIn(x)
}

// Swap returns the text with each of these values in place of its stand-in, and reports whether there was any.
func Swap(x *fingerprint.Index, text string, values ...string) (string, bool) {
	if !lex.HasStandIn(text) {
		return text, false
	}
	swapped := text
	for _, value := range values {
		swapped = strings.ReplaceAll(swapped, Of(x, value), value)
	}
	return swapped, swapped != text
}

// Spelling is a text that gives a secret away: the value itself, an encoding of it, a fragment, or one line of any of those.
// Do not store or log it.
type Spelling struct {
	// ID is the secret's.
	ID   string
	Text string
}

// StandIn returns what is shown in its place.
func (s Spelling) StandIn(x *fingerprint.Index) string {
	f := formatOfPiece(s.Text)
	if x.ID(s.Text) == s.ID {
		f = formatOfValue(s.Text)
	}
	if len(f.prefix) > maxPrefix && len(x.Find(f.prefix)) > 0 { // a JWT's claims hold another secret
		f.prefix, f.body = "", blanks(len(f.prefix))+f.body
	}
	core := letterCore(x, s.ID)
	switch f.alphabet {
	case decimal, lowerHex, upperHex:
		core = digitCore(x, s.ID)
	case lowerCase:
		core = strings.ToLower(core)
	case upperCase:
		core = strings.ToUpper(core)
	}
	free := core + draw(x, "filler "+s.ID+s.Text, f.alphabet, strings.Count(f.body, string(blank))-len(core))
	out := []byte(f.body)
	for i, c := range out {
		if c == blank {
			out[i], free = free[0], free[1:]
		}
	}
	return f.prefix + string(out)
}

// The cores of a secret. Whatever the case of its letters, a core is the same to the search for fingerprints.
func letterCore(x *fingerprint.Index, id string) string {
	return lex.LetterMark + draw(x, "letters "+id, lowerCase, lex.LetterTag)
}

func digitCore(x *fingerprint.Index, id string) string {
	return lex.DigitMark + draw(x, "digits "+id, decimal, lex.DigitTag)
}

// draw returns n symbols that only the key and the subject decide. ChaCha8's stream is specified, and so stays the same.
func draw(x *fingerprint.Index, subject, alphabet string, n int) string {
	stream, out := rand.NewChaCha8(x.Derive("stand-in "+subject)), make([]byte, n)
	for i := range out {
		out[i] = alphabet[stream.Uint64()%uint64(len(alphabet))]
	}
	return string(out)
}

// What a model is told of stand-ins.
const (
	WhatItIs = "VIGIL shows you stand-ins in place of secrets. A stand-in has its secret's format, and holds " +
		lex.LetterMark + " or, if it is hexadecimal, " + lex.DigitMark + ". Files and variables still hold the real values."
	Note = WhatItIs + " Use a stand-in as you would the secret, whole and unchanged: in a file that you write or edit, a command " +
		"or a request, VIGIL puts the real value back. So keep it out of documentation, examples and commit messages. " +
		"In the output of xxd, od or hexdump, a secret's bytes are stars."
)
