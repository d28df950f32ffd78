package hook

import (
	"slices"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// plaintext returns the user's secrets as they stand in the agent's environment and in up to maxFiles sources, those
// under its folder first. It is for the parts of a secret that are too small for a fingerprint. Do not keep or log them.
func (t *StandIns) plaintext(caller Caller) (values []string) {
	if t.files == nil {
		return nil
	}
	user := t.engine.mem.User(caller.UID)
	var near, far []string
	for _, source := range user.Sources() {
		switch {
		case source.Kind() != policy.SourceFile || len(source.Secrets) == 0:
		case userfs.Within(caller.Cwd, source.ID):
			near = append(near, source.ID)
		default:
			far = append(far, source.ID)
		}
	}
	for _, id := range append(near, far...)[:min(len(near)+len(far), maxFiles)] {
		file, _ := t.files.Spelled(caller.UID, t.files.PathOf(caller.UID, id)) // one that cannot be read has none
		values = append(values, file.Values...)
	}
	for _, secret := range t.engine.finder.Environ(caller.Env).Secrets {
		values = append(values, secret.Value)
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(user.SourcesOf(user.Index().ID(value))) == 0 })
}

// wholeOf returns the known secret that a value is a piece of, as `cut` prints one, or "". It is the longest of those in
// plaintext and those that were only ever shown.
func (t *StandIns) wholeOf(event *Event, value string, plaintext []string) (whole string) {
	for _, m := range event.index.Find(value) {
		isValue := func(text string) bool { return event.index.ID(text) == m.ID }
		if shown := t.of(event.User).memory.Spellings(m.ID); slices.ContainsFunc(shown, isValue) {
			plaintext = append(slices.Clip(plaintext), shown[slices.IndexFunc(shown, isValue)])
		}
	}
	for _, secret := range plaintext {
		if len(secret) > len(whole) && fingerprint.IsPart(value, secret) {
			whole = secret
		}
	}
	return whole
}
