package detect_test

import (
	"cmp"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/secretstest"
)

func BenchmarkOutput(b *testing.B) {
	f := secretstest.NewFinder()
	for name, text := range secretstest.LargeTexts(secretstest.NewMaker(), 30<<10) {
		b.Run(name, func(b *testing.B) {
			f.Output(text) // loads the rules
			for b.Loop() {
				f.Output(text)
			}
		})
	}
}

// BenchmarkRepeats reads 1 MB of each pattern that a careless scanner would take quadratic time over.
func BenchmarkRepeats(b *testing.B) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	secret := m.Token(40)
	x := indexOf(secret)
	for _, unit := range []string{
		"a://", "key=", "key ", "token(", "token: [1", "mysql -", "<key>", "token=", "token: ", "A=\"x\n", "[", "\\", "%25", "--a", "-u a", "BEGIN PRIVATE KEY-----\n", "[s]\nhost=a.b\n", "A=${", "3", "x^",
		"\x1f\x8b\x08\x08", secret[:12] + " ", secret + "\n", "TOKEN=" + m.Token(30) + "\n", "ghp_" + m.Token(36) + "/",
	} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit[:min(len(unit), 14)], func(b *testing.B) {
			for b.Loop() {
				f.Source(".env", []byte(text))
				detect.Blobs(text)
				fingerprint.Mask(text, x, f)
			}
		})
		b.Run("file/"+unit[:min(len(unit), 14)], func(b *testing.B) {
			for b.Loop() {
				f.File("a.yml", []byte(text))
			}
		})
	}
}

// BenchmarkFile reads a package of Go's own source, which has code, tests and many names of secrets.
func BenchmarkFile(b *testing.B) {
	f, size := secretstest.NewFinder(), 0
	root := cmp.Or(os.Getenv("VIGIL_BENCH_TREE"), filepath.Join(build.Default.GOROOT, "src", "net", "http"))
	texts := map[string][]byte{}
	secretstest.Must(0, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			texts[name], err = os.ReadFile(filepath.Join(root, name))
			size += len(texts[name])
		}
		return err
	}))
	b.SetBytes(int64(size))
	for b.Loop() {
		for name, data := range texts {
			f.File(name, data)
		}
	}
}
