package detect_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/keepers"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"

	bip39 "github.com/cosmos/go-bip39"
	"golang.org/x/tools/txtar"
)

// The corpus in testdata/corpus is model-written and model-labelled. A mark stands for a value that is drawn at run time:
//
//	<<a32>>       32 letters and digits. Also A letters, l lower case and digits, h and H hex, B base32, Z bech32, p with symbols.
//	<<b32>>       32 bytes in base64, or with u in its alphabet for URLs
//	<<ghp_:a36>>  the same after a prefix
//	<<!h40>>      a value that is no secret, and must not be found
//	<<w>>, <<W>>  a password that a person made of two words, and a weak one
//
// The other marks are in [draw].
var mark = regexp.MustCompile(`<<(!?)(?:([^<>\s]+):)?([a-zA-Z][a-z0-9-]*?)(\d*)>>`)

var corpusParts = []string{"listed", "unlisted", "heldout", "heldout2"}

// sample is a file of the corpus, with its values drawn.
type sample struct {
	name, text      string
	secrets, decoys []string
}

var testKeys = sync.OnceValue(secretstest.NewKeys)

// draw returns how a kind of value is spelled in a file, and the secret in that.
func draw(m secretstest.Maker, kind string, size int) (spelled, secret string) {
	pick := func(words string) string { all := strings.Fields(words); return all[m.IntN(len(all))] }
	alphabets := map[string]string{
		"a": secretstest.Base62, "A": lex.UpperLetters + lex.LowerLetters, "l": lex.LowerLetters + lex.Digits, "h": secretstest.HexChars,
		"H": strings.ToUpper(secretstest.HexChars), "Z": "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", "B": lex.UpperLetters + "234567", "p": secretstest.Base62 + "!@#%^&*()-_=+",
	}
	keyKind, form, _ := strings.Cut(kind, "-")
	if kind == "pkcs" { // its 8 was taken for a size
		keyKind = "pkcs8"
	}
	if key, ok := testKeys()[map[string]string{"rsa": "pkcs1", "ec": "sec1", "pkcs8": "pkcs8 rsa", "ssh": "openssh ed25519"}[keyKind]]; ok {
		forms := map[string]string{"": strings.TrimSpace(key.PEM), "escaped": strings.ReplaceAll(key.PEM, "\n", `\n`), "base": secretstest.Base64(key.PEM)}
		return forms[form], key.Body
	}
	switch kind {
	case "b":
		secret = secretstest.Base64(m.Noise(size))
	case "u":
		secret = base64.RawURLEncoding.EncodeToString([]byte(m.Noise(size)))
	case "w":
		secret = pick("Blue Silver Happy Rusty Winter Purple") + pick("Falcon Harbor Tiger Garden Rocket Monkey") + pick("! # @ _") + strconv.Itoa(10+m.IntN(2020))
	case "W":
		secret = pick("Summer Spring Autumn Liverpool Acmecorp") + strconv.Itoa(2015+m.IntN(12)) + pick("! $ x")
	case "uuid":
		secret = m.UUID()
	case "jwt":
		secret = m.JWT(`{"sub":"` + m.UUID() + `"}`)
	case "phrase":
		secret = secretstest.Must(bip39.NewMnemonic([]byte(m.Noise(16))))
	case "bytes":
		secret = strings.TrimSuffix(secretstest.EachByte("%d,")(m.Noise(size)), ",")
		return "[" + secret + "]", secret
	case "login":
		secret = m.Token(24)
		return secretstest.Base64("dev:" + secret), secret
	case "base":
		secret = m.Token(24)
		return secretstest.Base64(secret), secret
	default:
		secret = m.From(alphabets[kind], size)
	}
	return secret, secret
}

// fill draws the values of a text's marks.
func fill(m secretstest.Maker, name, text string) sample {
	s := sample{name: name}
	s.text = mark.ReplaceAllStringFunc(text, func(text string) string {
		parts := mark.FindStringSubmatch(text)
		size, _ := strconv.Atoi(parts[4]) // some kinds have none
		spelled, secret := draw(m, parts[3], size)
		if parts[1] == "!" {
			s.decoys = append(s.decoys, secret)
		} else {
			s.secrets = append(s.secrets, secret)
		}
		return strings.ReplaceAll(parts[2], `\`, "") + spelled
	})
	return s
}

func loadCorpus(m secretstest.Maker, part string) (all []sample) {
	for _, file := range secretstest.Must(txtar.ParseFile("testdata/corpus/" + part + ".txtar")).Files {
		all = append(all, fill(m, file.Name, string(file.Data)))
	}
	return all
}

var fileTable = sync.OnceValue(func() *files.Table {
	table := new(files.Table)
	secretstest.Must(0, table.Set(files.Patterns{}, keepers.Tables{}))
	return table
})

// find reads a file as its name says that it should be.
func (s sample) find(f *detect.Finder, data string) []detect.Found {
	if fileTable().KindOf("/home/dev/"+s.name) == files.KindNone || strings.HasSuffix(s.name, "_history") {
		return f.File(s.name, []byte(data))
	}
	return f.Source("/home/dev/"+s.name, []byte(data)).Secrets
}

// faults lists the secrets that were missed, and the decoys that were taken for secrets.
func (s sample) faults(found []detect.Found) (missed, mistaken []string) {
	has := func(value string) bool {
		return slices.ContainsFunc(found, func(f detect.Found) bool { return strings.Contains(f.Value, strings.Trim(value, "=-_")) })
	}
	missed = slices.DeleteFunc(slices.Clone(s.secrets), has)
	return missed, slices.DeleteFunc(slices.Clone(s.decoys), func(decoy string) bool { return !has(decoy) })
}

// Each file is drawn several times, and saved in turn as on Linux, on Windows and by PowerShell. It counts as found
// only if every secret in it is.
func TestCorpus(t *testing.T) {
	const draws, percent = 9, 98
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	var allTotal, allWhole int
	for _, part := range corpusParts {
		var total, whole int
		failures := map[string][]string{}
		for i := range draws {
			for _, s := range loadCorpus(m, part) {
				found := s.find(f, savings[i%len(savings)].save(s.text))
				missed, mistaken := s.faults(found)
				if total++; len(missed)+len(mistaken) == 0 && len(s.secrets) > 0 {
					whole++
				} else {
					failures[s.name] = append(failures[s.name], fmt.Sprintf("missed %.40q, mistook %.40q, found %.40q", missed, mistaken, values(found)))
				}
			}
		}
		for name, all := range failures {
			t.Logf("%s, %d times: %s", name, len(all), all[0])
		}
		t.Logf("%s: %d files; %d of %d draws are read rightly (%.1f%%)", part, total/draws, whole, total, 100*float64(whole)/float64(total))
		allTotal, allWhole = allTotal+total, allWhole+whole
	}
	t.Logf("in all: %d of %d (%.1f%%)", allWhole, allTotal, 100*float64(allWhole)/float64(allTotal))
	if 100*allWhole < percent*allTotal {
		t.Errorf("fewer than %d%% are read rightly", percent)
	}
}

// TestWriteCorpus saves one draw in $VIGIL_CORPUS, for other scanners. secrets.tsv lists what is in it.
func TestWriteCorpus(t *testing.T) {
	dir := os.Getenv("VIGIL_CORPUS")
	if dir == "" {
		dir = t.TempDir()
	}
	var list strings.Builder
	m, seen := secretstest.NewMaker(), map[string]bool{}
	for _, part := range corpusParts {
		for _, s := range loadCorpus(m, part) {
			name := filepath.Join(dir, part, s.name)
			if seen[s.name] || len(s.secrets) == 0 {
				t.Errorf("%s repeats a name, or has no secret", name)
			}
			seen[s.name] = true
			secretstest.Must(0, os.MkdirAll(filepath.Dir(name), 0o700))
			secretstest.Must(0, os.WriteFile(name, []byte(s.text), 0o600))
			fmt.Fprintf(&list, "%s\t%s\n", name, strings.Join(s.secrets, "\t"))
		}
	}
	secretstest.Must(0, os.WriteFile(filepath.Join(dir, "secrets.tsv"), []byte(list.String()), 0o600))
	if len(seen) < 300 {
		t.Errorf("the corpus has only %d files", len(seen))
	}
}
