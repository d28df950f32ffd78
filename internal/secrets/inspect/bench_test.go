package inspect

import (
	"testing"

	"vigil/internal/secrets/inspect/local"
	"vigil/internal/secrets/secretstest"
)

// BenchmarkInspect shows what a worker adds to a job, and what it costs to start one.
func BenchmarkInspect(b *testing.B) {
	r := newRig(b)
	for range 100 {
		r.index.Add(r.index.Print(r.maker.Token(40)))
	}
	source := []byte("API_URL=https://api.shop.example\nDEBUG=true\nTOKEN=" + r.secret + "\n")
	code := secretstest.LargeTexts(r.maker, 8<<20)["code"]
	small, large := r.file(code[:2<<10]), r.file(code)
	for _, job := range []struct {
		name string
		do   func(Inspector)
	}{
		{"small source", func(i Inspector) { secretstest.Must(i.Source(r.uid, ".env", source)) }},
		{"search 2 KiB", func(i Inspector) { secretstest.Must(i.Search(r.uid, r.index, small)) }},
		{"search 8 MiB", func(i Inspector) { secretstest.Must(i.Search(r.uid, r.index, large)) }},
	} {
		warm := func(i Inspector) func(*testing.B) {
			return func(b *testing.B) {
				job.do(i)
				for b.Loop() {
					job.do(i)
				}
			}
		}
		b.Run(job.name+"/in process", warm(local.New(r.finder)))
		b.Run(job.name+"/worker", warm(r.Pool))
		b.Run(job.name+"/new worker", func(b *testing.B) {
			for b.Loop() {
				p := NewPool(r.finder)
				job.do(p)
				p.Close()
			}
		})
	}
}
