package lex

// Follows reports whether the letter next commonly comes after the letter last in words and identifiers.
func Follows(last, next byte) bool { return followerBits[last|0x20-'a']>>(next|0x20-'a')&1 != 0 }

var followerBits = func() (bits [26]uint32) {
	for i, letters := range followers {
		for _, c := range letters {
			bits[i] |= 1 << (c - 'a')
		}
	}
	return bits
}()
