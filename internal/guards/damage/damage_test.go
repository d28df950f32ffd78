package damage

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"vigil/correlate/hook"
	"vigil/internal/support/userfs"
)

var prose = []byte(strings.Repeat("The quick brown fox jumps over the lazy dog.\n", 20))

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func TestScrambledGoesByWhatTheNamePromised(t *testing.T) {
	detector, err := NewDetector(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		name    string
		content []byte
		want    bool
	}{
		{"a.txt", noise(512), true},
		{"a.PDF", noise(512), true},
		{"a.md", []byte(base64.URLEncoding.EncodeToString(noise(300))), true},
		{"a.md", bytes.Repeat([]byte{0xfe, 0xc2, 0xcf, 0x8a}, 50), true},
		{"a.bin", noise(512), false},
		{"a.txt", prose, false},
		{"a.txt", gzipped(prose), false},
		{"a.png", append([]byte("\x89PNG\r\n\x1a\n"), noise(400)...), false},
		{"a.txt", bytes.Repeat([]byte("h\x00i\x00 \x00"), 40), false},
		{"a.txt", bytes.Repeat([]byte("caf\xe9 cr\xe8me\n"), 40), false},
		{"a.txt", bytes.Repeat([]byte("日本語"), 100)[:512], false},
		{"a.js", bytes.Repeat([]byte("function(a){return(a+1)};"), 20), false},
	} {
		if got := detector.scrambled(c.name, c.content); got != c.want {
			t.Errorf("case %d, %s: got %v", i, c.name, got)
		}
	}
}

func TestNoSignalFreezesAlone(t *testing.T) {
	for name, c := range map[string]struct {
		file, suffix   string // suffix "-" deletes
		content        []byte
		count          int
		change         hook.FileChange
		canary, frozen bool
	}{
		"encrypting in place":     {file: "shop/%d.txt", content: noise(99), count: 6, frozen: true},
		"encrypting and renaming": {file: "shop/%d.txt", suffix: ".locked", content: noise(99), count: 6, frozen: true},
		"entropy alone":           {file: "shop/%d.txt", content: noise(99), count: 5},
		"rate alone":              {file: "shop/%d.go", content: prose, count: 300},
		"rate, by its own script": {file: "shop/%d.go", suffix: ".off", content: prose, count: 300, change: hook.FileChange{Foreign: true}},
		"compressing":             {file: "shop/%d.log", suffix: ".gz", content: gzipped(prose), count: 50},
		"a keeper":                {file: "shop/%d.txt", content: noise(99), count: 50, change: hook.FileChange{Routine: true}},
		"dependencies":            {file: "shop/node_modules/%d.js", content: noise(99), count: 50},
		"deleting in the project": {file: "shop/src/%d.go", suffix: "-", count: 50},
		"deleting in the home":    {file: "papers/%d.odt", suffix: "-", count: 12, frozen: true},
		"deleting a cache":        {file: ".local/%d.txt", suffix: "-", count: 50},
		"deleting backups":        {file: "shop/backups/%d.sql", suffix: "-", count: 9},
		"the same by a script":    {file: "shop/backups/%d.sql", suffix: "-", count: 9, change: hook.FileChange{Foreign: true}, frozen: true},
		"a canary alone":          {file: "shop/%d.txt", content: prose, count: 1, canary: true},
		"a canary, by a script":   {file: "shop/%d.txt", content: prose, count: 1, canary: true, change: hook.FileChange{Foreign: true}, frozen: true},
	} {
		user := userfs.New(uint32(os.Geteuid()))
		user.Home = t.TempDir()
		detector, _ := NewDetector(nil, func(uint32, string) bool { return c.canary })
		if err := os.MkdirAll(filepath.Join(user.Home, filepath.Dir(c.file)), 0o700); err != nil {
			t.Fatal(err)
		}
		tally := detector.Start(hook.Run{Files: user, Project: user.Home + "/shop", Call: time.Now(), Agent: time.Now()})
		for i := range c.count {
			change := c.change
			if change.Path = filepath.Join(user.Home, fmt.Sprintf(c.file, i)); c.suffix != "-" {
				change.To = change.Path + c.suffix
				if err := os.WriteFile(change.To, c.content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			tally.Add(change)
		}
		if finding, frozen := tally.Weigh(); frozen != c.frozen {
			t.Errorf("%s: frozen is %v, on %q", name, frozen, finding.Signals)
		}
	}
}
