package detect

// BuiltinTables returns the embedded tables.
func BuiltinTables() Tables { return embeddedTables() }

// Cues returns the parts of words that make the finder look at a file's text.
func Cues() (all []string) {
	for _, c := range cues[1:] {
		all = append(all, c.text)
	}
	return all
}

// HasNameOrFlagToMask reports whether a text has what is masked but not learned: a token inside a name, or a password
// that only its place gives away.
func (f *Finder) HasNameOrFlagToMask(text string) bool {
	k := f.known.Load()
	return len(k.tokensInNames(text))+len(k.passwords(text))+len(k.notWeak(text, pairPasswords(text))) > 0
}
