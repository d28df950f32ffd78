package detect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const command = `cd /home/dev/shop && git log --oneline -n 20 origin/main -- internal/billing | grep -v 'Merge' && ` +
	`curl -sS -H 'Accept: application/json' https://api.shop.example/v2/orders/7c9e6679 | jq '.items[0]'`

// busyIndex holds a thousand tokens, and a short password.
func busyIndex(m maker) *Index {
	all := []string{m.token(10)}
	for range 1000 {
		all = append(all, m.token(40))
	}
	return indexOf(all...)
}

// largeTexts returns innocent texts of that size. The code is this package's own.
func largeTexts(m maker, size int) map[string]string {
	var code, lock strings.Builder
	for _, name := range must(filepath.Glob("*.go")) {
		if !strings.HasSuffix(name, "_test.go") {
			code.Write(must(os.ReadFile(name)))
		}
	}
	for lock.Len() < size {
		lock.WriteString(`"node_modules/pad": {` + "\n" + `  "version": "1.2.3",` + "\n" + `  "integrity": "sha512-` + b64(m.noise(64)) + "\"\n},\n")
	}
	fill := func(s string) string { return strings.Repeat(s, size/len(s)+1)[:size] }
	return map[string]string{
		"code":         fill(code.String()),
		"lockfile":     fill(lock.String()),
		"image":        fill(b64(m.noise(size))),
		"encoded code": fill(wrap(b64(fill(code.String())), 76, "\n")),
		"hex":          m.hex(size),
		"numbers":      m.from(digits+", ", size),
		"escapes":      fill(`%41\n\\`),
		"one letter":   fill("a"),
	}
}

func BenchmarkFind(b *testing.B) {
	m := newMaker()
	x := busyIndex(m)
	texts := largeTexts(m, 1<<20)
	texts["command"] = command
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				x.Find(text)
			}
		})
	}
	b.Run("empty index", func(b *testing.B) {
		x := indexOf()
		for b.Loop() {
			x.Find(texts["code"])
		}
	})
}

func BenchmarkTrail(b *testing.B) {
	m := newMaker()
	x := busyIndex(m)
	var trail Trail
	for range 100 {
		trail.Sent([]string{"command", command + m.hex(7)})
	}
	for b.Loop() {
		must(trail.Find(x, []string{"command", command}))
	}
}

func BenchmarkOutput(b *testing.B) {
	f := newFinder()
	for name, text := range largeTexts(newMaker(), 30<<10) {
		b.Run(name, func(b *testing.B) {
			f.Output(text) // loads the rules
			for b.Loop() {
				f.Output(text)
			}
		})
	}
}

func BenchmarkMask(b *testing.B) {
	x, f := busyIndex(newMaker()), newFinder()
	for b.Loop() {
		Mask(command, x, f)
	}
}

// BenchmarkRepeats reads 1 MB of each pattern that a careless scanner would take quadratic time over.
func BenchmarkRepeats(b *testing.B) {
	m, f := newMaker(), newFinder()
	secret := m.token(40)
	x := indexOf(secret)
	for _, unit := range []string{
		"a://", "token=", "token: ", "A=\"x\n", "[", "\\", "%25", "--a", "-u a", "BEGIN PRIVATE KEY-----\n", "[s]\nhost=a.b\n", "A=${", "3", "x^",
		"\x1f\x8b\x08\x08", secret[:12] + " ", secret + "\n", "TOKEN=" + m.token(30) + "\n", "ghp_" + m.token(36) + "/",
	} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit[:min(len(unit), 14)], func(b *testing.B) {
			for b.Loop() {
				f.Source(".env", []byte(text))
				Blobs(text)
				Mask(text, x, f)
			}
		})
	}
}
