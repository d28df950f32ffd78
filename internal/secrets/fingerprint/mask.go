package fingerprint

import "vigil/internal/secrets/detect"

// Mask makes a text fit to be stored, logged or exported. It removes the secrets that the index knows, in any
// spelling, and those that the finder recognises, also in a command's flags or as part of a file's or a host's
// name. Either may be nil. Masking a text again changes nothing.
func Mask(text string, x *Index, f *detect.Finder) string {
	if text == "" {
		return ""
	}
	var found []Match
	if x != nil {
		found = x.Find(text)
	}
	if f == nil {
		return Redact(text, found)
	}
	places, values := f.Places(text)
	for _, at := range places {
		found = append(found, Match{Start: at.Start, End: at.End})
	}
	if len(values) == 0 {
		return Redact(text, found)
	}
	// A secret that is recognised in one place may stand bare in another.
	others := NewIndex(nil)
	for _, value := range values {
		others.Add(others.Print(value))
	}
	return Redact(text, append(found, others.Find(text)...))
}
