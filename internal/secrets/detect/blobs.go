package detect

import "strings"

const (
	minBlob  = 32 // bytes
	maxBlobs = 64 // of one text
)

// Blobs returns the opaque blobs in a text: what a secret looks like once it is
// encrypted, or encoded in a way that no search undoes. It leaves out what has a
// harmless reading, such as digests, ids, paths, certificates and public keys.
func Blobs(text string) []Found {
	var out []Found
	seen := map[string]bool{}
	done, marked, armoured := 0, 0, false
	for run := range runs(text, minBlob) {
		if run.start < done {
			continue
		}
		if i := strings.LastIndex(text[marked:run.start], "-----BEGIN "); i >= 0 {
			marked += i
			armoured = !strings.HasPrefix(text[marked:], "-----BEGIN PGP MESSAGE") && !strings.HasPrefix(text[marked:], "-----BEGIN AGE")
		}
		armoured = armoured && !strings.Contains(text[marked:run.start], "-----END ")
		marked = run.start
		first := text[run.start:run.end]
		name := nameBefore(text, skipBack(text, run.start, func(c byte) bool { return isBreak(c) && c != '\n' || c == '=' || c == ':' }))
		done = skip(text, blobEnd(text, run), isPadding)
		if armoured || overt(first) || isIdentifier(first) || roleOf(name) == roleIdentifier || strings.HasSuffix(text[:run.start], "h1:") ||
			strings.HasSuffix(text[:run.start], ":") && strings.HasPrefix(first, "//") {
			continue
		}
		blob := strings.Join(strings.Fields(text[run.start:done]), "")
		if !opaque(blob) || longestRandomField(blob) < 12 ||
			strings.Contains(blob, ".") && !strings.HasPrefix(blob, "eyJ") || seen[blob] {
			continue
		}
		seen[blob] = true
		if out = append(out, Found{Name: "opaque blob", Value: blob}); len(out) == maxBlobs {
			break
		}
	}
	return out
}

// blobEnd follows a blob over the lines that it is wrapped into.
func blobEnd(text string, first span) int {
	line := first
	for line.end-line.start == first.end-first.start && line.end-line.start >= 60 && text[line.end-1] != '=' {
		start := line.end + len(text[line.end:]) - len(strings.TrimPrefix(strings.TrimPrefix(text[line.end:], "\r"), "\n"))
		end := skip(text, start, isSymbol)
		rest := strings.TrimLeft(text[end:], "=\r")
		if start == line.end || end == start || word(text[start:end]) && every(text[start:end], isLower) || rest != "" && rest[0] != '\n' {
			break
		}
		line = span{start, end}
	}
	return line.end
}

// isIdentifier is true of hashes in hex, and of ids such as "req_0Ab3...".
func isIdentifier(s string) bool {
	start := skipBack(s, len(s), isAlnum)
	if last := s[start:]; every(last, isHex) {
		return len(last) == 32 || len(last) == 40 || len(last) == 64 || len(last) == 128
	}
	return start > 2 && s[start-1] == '_' && every(s[:start], isSnakeCase)
}
