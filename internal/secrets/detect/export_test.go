package detect

// BuiltinTables returns the embedded tables.
func BuiltinTables() Tables { return embeddedTables() }

// HasNameOrFlagToMask reports whether a text has what is masked but not learned: a token inside a name, or a password
// that only its place gives away.
func (f *Finder) HasNameOrFlagToMask(text string) bool {
	k := f.known.Load()
	return len(k.tokensInNames(text))+len(k.passwords(text)) > 0
}
