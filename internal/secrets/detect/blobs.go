package detect

import (
	"strings"

	"vigil/internal/secrets/lex"
)

const (
	minBlob  = 32 // bytes
	maxBlobs = 64 // of one text
)

// Blobs returns the opaque blobs in a text: what a secret looks like once it is
// encrypted, or encoded in a way that no search undoes. It leaves out what has a
// harmless reading, such as digests, ids, paths, certificates, public keys and the signatures of links.
func Blobs(text string) []Found {
	var out []Found
	seen := map[string]bool{}
	done, marked, armoured := 0, 0, false
	signed := signedParts(text)
	for run := range runs(text, minBlob) {
		for len(signed) > 0 && signed[0].End <= run.Start {
			signed = signed[1:]
		}
		if run.Start < done || len(signed) > 0 && signed[0].Holds(run) {
			continue
		}
		if i := strings.LastIndex(text[marked:run.Start], "-----BEGIN "); i >= 0 {
			marked += i
			armoured = !strings.HasPrefix(text[marked:], "-----BEGIN PGP MESSAGE") && !strings.HasPrefix(text[marked:], "-----BEGIN AGE")
		}
		armoured = armoured && !strings.Contains(text[marked:run.Start], "-----END ")
		marked = run.Start
		first := text[run.Start:run.End]
		separates := func(c byte) bool { return lex.IsBreak(c) && c != '\n' || c == '=' || c == ':' }
		name := nameBefore(text, lex.SkipBack(text, run.Start, separates))
		done = lex.Skip(text, blobEnd(text, run), lex.IsPadding)
		if armoured || overt(first) || strings.HasSuffix(text[:run.Start], "h1:") {
			continue
		}
		blob := strings.Join(strings.Fields(text[run.Start:done]), "")
		isAddress := strings.HasSuffix(text[:run.Start], ":") && strings.HasPrefix(first, "//")
		if isAddress || isPath(blob) || strings.Contains(blob, ".") && !strings.HasPrefix(blob, "eyJ") {
			blob = noiseInPath(blob)
		} else if isIdentifier(first) || kindOf(name) == kindIdentifier || !opaque(blob) || lex.LongestRandomField(blob) < 12 {
			continue
		}
		if blob == "" || seen[blob] {
			continue
		}
		seen[blob] = true
		if out = append(out, Found{Name: "opaque blob", Value: blob}); len(out) == maxBlobs {
			break
		}
	}
	return out
}

// noiseInPath returns the random stretch of an address or a path, if it is longer than an id is. The longest common
// ones are a document's 44 characters, and a digest's 64 in hex.
func noiseInPath(path string) string {
	const leastPart, least, leastHex = 8, 48, 66
	var noise lex.Span
	size, isHex := 0, true
	for i := 0; i < len(path); i++ {
		end := lex.Skip(path, i, func(c byte) bool { return c != '/' && c != '.' })
		if part := path[i:end]; lex.LongestRandomField(part) >= leastPart && lex.IsRandom(part) && !isUUID(part) && !isIdentifier(part) {
			if size == 0 {
				noise.Start = i
			}
			noise.End, size, isHex = end, size+len(part), isHex && lex.Every(part, lex.IsHex)
		}
		i = end
	}
	stretch := path[noise.Start:noise.End]
	if size < least || isHex && size < leastHex || !lex.IsRandom(stretch) || !isHex && !mixedCase(stretch) && lex.LongestRandomField(stretch) < least {
		return ""
	}
	return stretch
}

// blobEnd follows a blob over the lines that it is wrapped into.
func blobEnd(text string, first lex.Span) int {
	line := first
	for line.End-line.Start == first.End-first.Start && line.End-line.Start >= 60 && text[line.End-1] != '=' {
		start := line.End + len(text[line.End:]) - len(strings.TrimPrefix(strings.TrimPrefix(text[line.End:], "\r"), "\n"))
		end := lex.Skip(text, start, lex.IsBase64)
		rest := strings.TrimLeft(text[end:], "=\r")
		isProse := lex.IsWord(text[start:end]) && lex.Every(text[start:end], lex.IsLower)
		endsLine := rest == "" || rest[0] == '\n'
		if start == line.End || end == start || isProse || !endsLine {
			break
		}
		line = lex.Span{Start: start, End: end}
	}
	return line.End
}

// isIdentifier is true of hashes in hex, and of ids such as "req_0Ab3...".
func isIdentifier(s string) bool {
	start := lex.SkipBack(s, len(s), lex.IsAlnum)
	if last := s[start:]; lex.Every(last, lex.IsHex) {
		return len(last) == 32 || len(last) == 40 || len(last) == 64 || len(last) == 128
	}
	return start > 2 && s[start-1] == '_' && lex.Every(s[:start], isSnakeCase)
}
