package detect

import (
	"slices"
	"strconv"
	"strings"

	"vigil/internal/secrets/lex"

	bip39 "github.com/cosmos/go-bip39"
)

const (
	phraseName = "recovery phrase"
	// A recovery phrase has from 12 to 24 words, in steps of three.
	minPhrase, maxPhrase = 12, 24
	// keypairBytes is the size of an Ed25519 key with its public half, which is how Solana's tools save one.
	keypairBytes = 64
)

// isRecoveryPhrase reports whether a value is a wallet's words (BIP-39). Those of tutorials, and lists that are one by
// chance, repeat words.
func isRecoveryPhrase(value string) bool {
	if len(value) < 4*minPhrase-1 || len(value) > 10*maxPhrase || strings.Count(value, " ") < minPhrase-1 {
		return false
	}
	all := strings.Fields(strings.ToLower(value))
	return bip39.IsMnemonicValid(strings.Join(all, " ")) && 6*len(sorted(slices.Clone(all))) >= 5*len(all)
}

// recoveryPhraseIn returns the first phrase in a text that has a right checksum. Its words may be numbered.
func recoveryPhraseIn(text string) string {
	var run []string
	for word := range strings.FieldsFuncSeq(text+" eof", func(c rune) bool { return c > 'z' || !lex.IsLetter(byte(c)) }) {
		if _, listed := bip39.ReverseWordMap[word]; listed {
			run = append(run, word)
			continue
		}
		// The words before a phrase may be listed too, as in "seed phrase:".
		for extra := 0; extra <= 2 && len(run)-extra >= minPhrase; extra++ {
			phrase := strings.Join(run[extra:], " ")
			if _, err := bip39.MnemonicToByteArray(phrase); err == nil && isRecoveryPhrase(phrase) {
				return phrase
			}
		}
		run = run[:0]
	}
	return ""
}

// byteArray returns the key that a text spells as a list of bytes in brackets or braces, without its blanks.
func byteArray(text string) (key string, ok bool) {
	if len(text) < 64 || len(text) > maxSecret/4 || text[0] != '[' && text[0] != '{' {
		return "", false
	}
	return keyOfBytes(strings.FieldsFunc(text[1:len(text)-1], func(c rune) bool { return c == ',' || c <= ' ' }))
}

// keyOfBytes joins numbers that are a key's bytes: as many as a key has, and spread as only random ones are.
func keyOfBytes(numbers []string) (key string, ok bool) {
	if len(numbers) != 32 && len(numbers) != keypairBytes {
		return "", false
	}
	seen := map[uint64]bool{}
	var high, rises int
	var last uint64
	for _, number := range numbers {
		n, err := strconv.ParseUint(number, 0, 8)
		if err != nil {
			return "", false
		}
		if n >= 128 {
			high++
		}
		if n > last {
			rises++
		}
		seen[n], last = true, n
	}
	isMixed := func(count int) bool { return 8*count > len(numbers) && 8*count < 7*len(numbers) }
	return strings.Join(numbers, ","), 3*len(seen) > 2*len(numbers) && isMixed(high) && isMixed(rises)
}
