package lex

// followers lists, for each letter, the letters that commonly come next in
// English words and in identifiers. About half of all pairs are left out, so
// random letters soon hit one that is missing.
var followers = [26]string{
	"bcdfgiklmnprstuvwxyz", "aeijlorsuy", "acehiklorstuy", "abdegilmorsuvy", "abcdefgilmnopqrstuvwxy",
	"aefilortuy", "aeghilnorsu", "aeimortuy", "abcdefgklmnoprstvxz", "aeosu", "aeinsu", "adefilopstuvy",
	"abeilmopsuy", "acdefgiklnopstuvy", "abcdefgijklmnoprstuvwxy", "aehiloprstuy", "lu",
	"abcdefgiklmnoprstuvy", "acehiklmopqstuwy", "acehiloprstuwy", "abcdefgilmnprst", "aeio", "aehinors",
	"aceipt", "eimnopst", "aeio",
}

// IsWord reports whether s is all letters, and reads as a word.
func IsWord(s string) bool {
	const vowels = 1 | 1<<('e'-'a') | 1<<('i'-'a') | 1<<('o'-'a') | 1<<('u'-'a') | 1<<('y'-'a')
	if len(s) < 3 {
		return false
	}
	odd, letters := 0, uint32(0)
	for i := range len(s) {
		if !IsLetter(s[i]) {
			return false
		}
		if letters |= 1 << (s[i] | 0x20 - 'a'); i > 0 && !Follows(s[i-1], s[i]) {
			odd++
		}
	}
	return letters&vowels != 0 && odd <= len(s)/7
}

// Segments yields the bounds of each run of digits and each run of letters, the
// latter split as in camelCase: "getHTTPServer2" has four.
func Segments(s string) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		for i := 0; i < len(s); {
			end := i + 1
			switch c := s[i]; {
			case IsDigit(c):
				end = Skip(s, i, IsDigit)
			case IsUpper(c) && end < len(s) && IsUpper(s[end]):
				if end = Skip(s, i, IsUpper); end < len(s) && IsLower(s[end]) {
					end--
				}
			case IsLetter(c):
				end = Skip(s, end, IsLower)
			default:
				i++
				continue
			}
			if !yield(i, end) {
				return
			}
			i = end
		}
	}
}

// Patterned counts the characters that merely go on from earlier ones, as in
// "abcd", "0000", "4321" and "a1b2c3".
func Patterned(s string) int {
	most := 0
	for stride := 1; stride <= 2; stride++ {
		total, run, last := 0, 0, 0
		for i := stride; i < len(s); i++ {
			step := int(s[i]|0x20) - int(s[i-stride]|0x20)
			switch {
			case step < -1 || step > 1 || !IsAlnum(s[i]):
				run = 0
			case step == last:
				run++
			default:
				run = 1
			}
			last = step
			if run == 2*stride {
				total += 3 * stride
			} else if run > 2*stride {
				total++
			}
		}
		most = max(most, total)
	}
	return most
}

// Tally is how much of a text reads as words.
type Tally struct {
	Size    int // letters and digits
	Known   int // of them in words
	Longest int // word
	Scraps  int // runs of letters that are no words
	Numbers int // runs of digits
}

// TallyOf sorts the segments of s into words, numbers and scraps.
func TallyOf(s string) (t Tally) {
	for start, end := range Segments(s) {
		part := s[start:end]
		t.Size += len(part)
		switch {
		case IsDigit(part[0]):
			t.Numbers++
		case IsWord(part) && !Every(part, IsHex): // hexadecimal spells words by chance
			t.Known += len(part)
			t.Longest = max(t.Longest, len(part))
		default:
			t.Scraps++
		}
	}
	return t
}

// Wordy reports whether there are more words than random letters would spell.
func (t Tally) Wordy() bool {
	if t.Longest <= 4 || t.Scraps >= 3 || t.Numbers >= 3 {
		return 3*t.Known >= 2*t.Size
	}
	return 9*t.Known >= 4*t.Size
}

// IsRandom reports whether a machine drew the value: words and patterns account
// for too little of it for a person to have made it up.
func IsRandom(s string) bool {
	t := TallyOf(s)
	if Variety(s) < min(t.Size/3+2, 8) || 2*Patterned(s) > t.Size {
		return false
	}
	return !t.Wordy() || LongestRandomField(s) >= 20
}

// Variety counts the different letters and digits, whatever their case.
func Variety(s string) (n int) {
	var seen [128]bool
	for _, c := range []byte(s) {
		if IsAlnum(c) && !seen[c|0x20] {
			seen[c|0x20] = true
			n++
		}
	}
	return n
}

// LongestRandomField gives the length of the longest run of letters and digits
// that is not made of words.
func LongestRandomField(s string) int {
	longest := 0
	for i := 0; i < len(s); i++ {
		end := Skip(s, i, IsAlnum)
		if field := s[i:end]; len(field) > longest && !TallyOf(field).Wordy() {
			longest = len(field)
		}
		i = end
	}
	return longest
}
