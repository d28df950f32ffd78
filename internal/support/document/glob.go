package document

import "fmt"

const (
	maxGlob         = 16 << 10 // the longest path, with every byte escaped, and as much again
	maxAlternatives = 256
)

// CheckGlob reports whether a pattern is within the limits. A matcher tries every combination of
// the alternatives in {a,b}, so thirty pairs of braces would keep it for hours.
func CheckGlob(pattern string) error {
	if len(pattern) > maxGlob {
		return fmt.Errorf("%w: more than %d KiB", ErrLimit, maxGlob>>10)
	}
	// Counted from above: nested braces are taken to follow one another.
	before, inGroup := 1, 1
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			before, inGroup = before*inGroup, 2
		case c == ',' && inGroup > 1:
			inGroup++
		}
		if before*inGroup > maxAlternatives {
			return fmt.Errorf("%w: its braces give too many alternatives", ErrLimit)
		}
	}
	return nil
}
