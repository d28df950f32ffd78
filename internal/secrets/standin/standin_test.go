package standin_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/standin"
)

const alnum = lex.Digits + lex.LowerLetters + lex.UpperLetters

type maker struct{ *rand.Rand }

func newMaker() maker { return maker{rand.New(rand.NewPCG(1, 7))} }

func (m maker) from(alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[m.IntN(len(alphabet))]
	}
	return string(out)
}

func indexOf(key string, values ...string) *fingerprint.Index {
	x := fingerprint.NewIndex([]byte(key))
	for _, value := range values {
		x.Add(x.Print(value))
	}
	return x
}

func restore(x *fingerprint.Index, text string, spellings ...string) (string, error) {
	r := standin.Restorer{Finder: standin.NewFinder(x), Spellings: func(string) []string { return spellings }}
	pieces, err := r.Find(text)
	return standin.Replace(text, pieces, func(s standin.Spelling) string { return s.Text }), err
}

func TestFormats(t *testing.T) {
	m := newMaker()
	hex := func(n int) string { return m.from("0123456789abcdef", n) }
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"HS256"}`)) + "." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"ann","exp":1900000000}`))
	for value, format := range map[string]string{
		m.from(alnum, 36):                                   `VIGIL0\w{30}`,
		"sk_" + "live_" + m.from(alnum, 32):                 `sk_live_VIGIL0\w{26}`,
		"gh" + "p_" + m.from(alnum, 36):                     `ghp_VIGIL0\w{30}`,
		"acme_live_" + m.from(alnum, 24):                    `acme_live_VIGIL0\w{18}`,
		hex(32):                                             `8444500[0-9a-f]{25}`,
		strings.ToUpper(hex(40)):                            `8444500[0-9A-F]{33}`,
		m.from(lex.Digits+lex.LowerLetters, 30):             `vigil0[0-9a-z]{24}`,
		m.from(alnum+"+/", 43) + "=":                        `VIGIL0\w{37}=`,
		claims + "." + m.from(alnum, 43):                    regexp.QuoteMeta(claims) + `\.VIGIL0\w{37}`,
		"SG." + m.from(alnum, 22) + "." + m.from(alnum, 43): `SG\.VIGIL0\w{16}\.\w{43}`,
		fmt.Sprintf("%s-%s-%s-%s-%s", hex(8), hex(4), hex(4), hex(4), hex(12)): `8444500\d-\d{4}-\d{4}-\d{4}-[0-9a-f]{12}`,
		// Nothing of these may show: not a symbol, a word, the case, or the length of a short one.
		"q7#Lp2$x":                           `VIGIL0[0-9a-z]{10}`,
		"MyDogRex2019!":                      `VIGIL0[0-9a-z]{10}`,
		"correct-horse-battery-staple":       `VIGIL0[0-9a-zA-Z]{22}`,
		"correct-horse-battery-x8Kq2mZp9-go": `VIGIL0[0-9a-zA-Z]{28}`,
		"xq-" + m.from(alnum, 40):            `VIGIL0[0-9a-zA-Z]{37}`,
		m.from(alnum, 400):                   `VIGIL0\w{394}`,
	} {
		x := indexOf("key", value)
		shown := standin.Of(x, value)
		if !regexp.MustCompile(`^`+format+`$`).MatchString(shown) || !lex.HasStandIn(shown) || len(x.Find(shown)) > 0 {
			t.Errorf("%s has the stand-in %s, want %s", value, shown, format)
		}
		if again, other := standin.Of(indexOf("key"), value), standin.Of(indexOf("other"), value); again != shown || other == shown {
			t.Errorf("%s is %s after a restart, and %s under another key", shown, again, other)
		}
		if got, err := restore(x, "a="+shown+"&b "+shown, value); err != nil || got != "a="+value+"&b "+value {
			t.Errorf("%s was restored to %s: %v", shown, got, err)
		}
		if got, ok := standin.Swap(x, "Bearer "+shown, "another value", value); !ok || got != "Bearer "+value {
			t.Errorf("%s was swapped to %s", shown, got)
		}
	}
}

// A transcript may be resumed by any later release.
func TestAStandInNeverChanges(t *testing.T) {
	const want = "acme_live_VIGIL0n495mneki6JhTN4e8G"
	if got := standin.Of(indexOf("key"), "acme_live_0Zr8kQ2vXw5Tn1Lb7Hc4Jd9F"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnyValueComesBack(t *testing.T) {
	m := newMaker()
	alphabets := []string{alnum, lex.Digits, "0123456789abcdef", alnum + "+/=", alnum + "-_.:", alnum + "?!$ '\"\\é", "ab=", lex.UpperLetters}
	for i := range 3000 {
		value := []string{"", "sk-", "eyJ", "AKIA"}[i%4] + m.from(alphabets[m.IntN(len(alphabets))], 8+m.IntN(70))
		x := indexOf("key", value)
		if got, err := restore(x, `"`+standin.Of(x, value)+`"`, value); err != nil || got != `"`+value+`"` {
			t.Fatalf("%q came back from %s as %s: %v", value, standin.Of(x, value), got, err)
		}
	}
}

func TestWhatIsNotRestored(t *testing.T) {
	m := newMaker()
	value, short := m.from(alnum, 40), "q7#Lp2$x"
	x := indexOf("key", value, short)
	shown := standin.Of(x, value)
	for text, want := range map[string]error{
		shown[:30]:                   standin.ErrAltered,
		shown[:39] + "_":             standin.ErrAltered,
		shown[:9] + `""` + shown[9:]: standin.ErrAltered,
		strings.ToLower(shown):       standin.ErrAltered,
		base64.StdEncoding.EncodeToString([]byte("u:" + shown)):          standin.ErrAltered,
		fmt.Sprintf("%x", shown):                                         standin.ErrAltered,
		standin.Spelling{ID: x.ID(short), Text: "q7%23Lp2$x"}.StandIn(x): standin.ErrAltered,
		shown[:8] + "zzz" + shown[11:]:                                   standin.ErrForeign,
		standin.Of(indexOf("another user's"), value):                     standin.ErrForeign,
		"VIGIL is vigilant, and VIGIL0 opens a stand-in":                 nil,
	} {
		if got, err := restore(x, text, value, short); !errors.Is(err, want) || got != text {
			t.Errorf("%s gives %s and %v, want %v", text, got, err, want)
		}
	}
	if _, err := restore(x, shown); !errors.Is(err, standin.ErrGone) {
		t.Errorf("with no secret: %v", err)
	}
}

func TestEveryCommonEncodingOfAStandInIsWorthASearch(t *testing.T) {
	m := newMaker()
	for _, alphabet := range []string{alnum, lex.Digits + lex.LowerLetters, "0123456789abcdef"} {
		for _, before := range []string{"", "u", "u:", "key"} {
			text := []byte(before + standin.Of(indexOf("key"), m.from(alphabet, 40)))
			for _, spelled := range []string{string(text), base64.URLEncoding.EncodeToString(text), fmt.Sprintf("%x", text), fmt.Sprintf("%X", text)} {
				if !standin.MayHold(spelled) {
					t.Errorf("%s is passed over", spelled)
				}
			}
		}
	}
	if standin.MayHold("VIGIL is vigilant: go test ./... " + m.from(alnum, 4000)) {
		t.Error("ordinary text is searched")
	}
}

func TestMemoryIsBounded(t *testing.T) {
	memory, large := standin.NewMemory(), strings.Repeat("k", 64<<10)
	for i := range 100 {
		memory.Keep(standin.Spelling{ID: fmt.Sprint(i), Text: large})
		memory.Spellings("0")
	}
	if len(memory.Spellings("0")) != 1 || len(memory.Spellings("1")) != 0 || len(memory.Spellings("99")) != 1 {
		t.Error("it did not drop just what was used longest ago")
	}
}
