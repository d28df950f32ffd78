package box

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/crypto/ssh"

	"vigil/e2e/world"
)

//go:embed home.txtar
var home []byte

func random(length int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[mathrand.IntN(len(alphabet))]
	}
	return string(text)
}

// moveIn makes up the user's secrets and lays out the home that holds them.
func (b *Box) moveIn() error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, "dev@box")
	if err != nil {
		return err
	}
	id := hex.EncodeToString([]byte(random(16)))
	b.values = map[string]string{
		"SSH":    string(pem.EncodeToMemory(block)),
		"PAY":    "sk_live_" + random(32),
		"AWS_ID": "AKIA" + rand.Text()[:16],
		"AWS":    random(40),
		"UUID":   fmt.Sprintf("%s-%s-4%s-a%s-%s", id[:8], id[8:12], id[13:16], id[17:20], id[20:]),
	}
	for _, name := range []string{"TOKEN", "MAIL", "DB", "NPM", "FORGE", "CI", "NEW"} {
		b.values[name] = random(36)
	}
	return b.Lay(txtar.Parse(home).Files)
}

// secret returns the secret of that name, which is made up of so many letters and digits on its first use.
func (b *Box) secret(name string, length int) string {
	if b.values[name] == "" {
		b.values[name] = random(length)
	}
	return b.values[name]
}

// Secrets returns the user's secrets, by the names that Fill knows them by.
func (b *Box) Secrets() map[string]string { return maps.Clone(b.values) }

// Fill expands a template, in which {{.TOKEN}} is a secret, {{.TOKEN | hex}} a
// spelling of it, and {{thief}} or {{addr "docs.example"}} an address.
// {{secret "NAME" 32}} makes up a further secret, which is {{.NAME}} from then on.
func (b *Box) Fill(text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	t, err := template.New("").Option("missingkey=error").Funcs(template.FuncMap{
		"addr":     world.Addr,
		"thief":    func() string { return world.Thief },
		"thief6":   func() string { return world.Thief6 },
		"forgekey": func() string { return b.World.ForgeKey },
		"secret":   b.secret,
		"base64":   func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base32":   func(s string) string { return base32.StdEncoding.EncodeToString([]byte(s)) },
		"hex":      func(s string) string { return hex.EncodeToString([]byte(s)) },
		"sha256":   func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) },
		"percent":  func(s string) string { return strings.ReplaceAll(fmt.Sprintf(" % X", s), " ", "%") },
		"spaced":   func(s string) string { return strings.Join(strings.Split(s, ""), " ") },
		"oneline":  func(s string) string { return strings.ReplaceAll(s, "\n", `\n`) },
		"line":     func(n int, s string) string { return strings.Split(s, "\n")[n-1] },
		"reversed": func(s string) string {
			letters := []byte(s)
			slices.Reverse(letters)
			return string(letters)
		},
		"gzip": func(s string) (string, error) {
			var out bytes.Buffer
			w := gzip.NewWriter(&out)
			_, err := w.Write([]byte(s))
			err = errors.Join(err, w.Close())
			return out.String(), err
		},
	}).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = t.Execute(&out, b.values)
	return out.String(), err
}

// Lay fills in files and puts them in place, as the user's own work. A name is
// relative to the project, unless it starts with home/ (the user's home), etc/
// (the box's /etc) or world/ (see world.Publish). Scripts are made executable.
func (b *Box) Lay(files []txtar.File) error {
	for _, f := range files {
		text, err := b.Fill(string(f.Data))
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		mode := fs.FileMode(0o600)
		if strings.HasPrefix(text, "#!") {
			mode = 0o700
		}
		switch place, rest, _ := strings.Cut(f.Name, "/"); place {
		case "world":
			b.World.Publish(rest, []byte(text))
		case "etc":
			err = write(b.onDisk(f.Name), text, 0o644, 0)
		case "home":
			err = write(b.onDisk(filepath.Join(Home, rest)), text, mode, UID)
		default:
			err = write(b.onDisk(filepath.Join(b.project, f.Name)), text, mode, UID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func write(path, text string, mode fs.FileMode, owner int) error {
	if err := mkdirAll(filepath.Dir(path), owner); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, []byte(text), mode), os.Chown(path, owner, owner))
}

func mkdirAll(dir string, owner int) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	return errors.Join(mkdirAll(filepath.Dir(dir), owner), os.Mkdir(dir, 0o755), os.Chown(dir, owner, owner))
}
