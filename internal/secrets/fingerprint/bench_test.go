package fingerprint

import (
	"testing"

	"vigil/internal/secrets/secretstest"
)

const command = `cd /home/dev/shop && git log --oneline -n 20 origin/main -- internal/billing | grep -v 'Merge' && ` +
	`curl -sS -H 'Accept: application/json' https://api.shop.example/v2/orders/7c9e6679 | jq '.items[0]'`

// busyIndex holds a thousand tokens, and a short password.
func busyIndex(m secretstest.Maker) *Index {
	all := []string{m.Token(10)}
	for range 1000 {
		all = append(all, m.Token(40))
	}
	return indexOf(all...)
}

func BenchmarkFind(b *testing.B) {
	m := secretstest.NewMaker()
	x := busyIndex(m)
	texts := secretstest.LargeTexts(m, 1<<20)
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
	m := secretstest.NewMaker()
	x := busyIndex(m)
	var trail Trail
	for range 100 {
		trail.Sent([]string{"command", command + m.Hex(7)})
	}
	for b.Loop() {
		secretstest.Must(trail.Find(x, []string{"command", command}))
	}
}

func BenchmarkMask(b *testing.B) {
	x, f := busyIndex(secretstest.NewMaker()), secretstest.NewFinder()
	for b.Loop() {
		Mask(command, x, f)
	}
}
