package exports

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"vigil/internal/net/broker"
	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/standin"
	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
)

// maxFile bounds a start-up file, or one that is copied.
const maxFile = 1 << 20

// unasked is a file of credentials that libraries open whether or not they need it.
type unasked struct {
	// path is in the home folder, unless variable names another.
	variable, path string
	// homes returns where one of its secrets can be swapped.
	homes func(*broker.Broker, detect.Found) []string
}

var unaskedFiles = []unasked{{"NETRC", ".netrc", func(_ *broker.Broker, found detect.Found) []string {
	if slices.ContainsFunc(found.Homes, func(home string) bool { return hosts.IsLoopback(home) || hosts.IsAddress(home) }) {
		return nil
	}
	return found.Homes
}}}

// fileCopy is such a file with stand-ins in place of all its secrets. The file itself stays as it is.
type fileCopy struct {
	variable, original, path string
	// version is the original's.
	version string
	secrets []broker.Secret
}

// read returns a file of the user's, and the secrets in it.
func (p *Plan) read(path string) (string, []detect.Found) {
	data, err := p.files.ReadFile(path, maxFile)
	if err != nil {
		return "", nil
	}
	key := fmt.Sprintf("%d %s %x", p.agent.UID, path, sha256.Sum256(data))
	found, isKnown := p.planner.parsed.Get(key)
	if !isKnown {
		if found = p.planner.parts.SecretsIn(p.agent.UID, path, data); found != nil {
			p.planner.parsed.Add(key, found)
		}
	}
	return string(data), found
}

func (p *Plan) makeCopies() (copies []fileCopy) {
	home := cmp.Or(procs.Getenv(p.agent.Env, "HOME"), p.files.Home)
	for _, u := range unaskedFiles {
		if c, ok := p.makeCopy(u, cmp.Or(procs.Getenv(p.agent.Env, u.variable), filepath.Join(home, u.path))); ok {
			copies = append(copies, c)
		}
	}
	return copies
}

// makeCopy fails unless the broker can swap every secret of the file, since a program would miss the others without a word.
func (p *Plan) makeCopy(u unasked, original string) (fileCopy, bool) {
	parts, index, uid := p.planner.parts, p.user.Index(), p.agent.UID
	c := fileCopy{variable: u.variable, original: original, version: stamp(p.files, original)}
	id := parts.Ledger.SourceAt(uid, original)
	if id == "" {
		return c, false
	}
	known := p.user.Source(id).Secrets
	c.path = filepath.Join(parts.Dir, strconv.Itoa(int(uid)), fmt.Sprintf("%.8x", sha256.Sum256([]byte(original))))
	vouch := func() { p.ledger.Vouch([]string{c.variable + "=" + c.path}) }
	// The copy's own version counts too, since it is the user's, and a call can change it.
	key := func() [sha256.Size]byte {
		return sha256.Sum256(fmt.Appendf(nil, "%q %q %v %q", c.version, stamp(p.files, c.path), known, p.agent.Env))
	}
	if made, ok := p.planner.copies.Get(key()); ok {
		vouch()
		return made, true
	}
	text, found := p.read(original)
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") })
	text = strings.Join(lines, "\n")
	// The longest first, since one may be part of another.
	for _, secret := range slices.SortedFunc(slices.Values(found), func(a, b detect.Found) int { return len(b.Value) - len(a.Value) }) {
		secret.Homes = p.homesOf(secret.Value, known)
		homes := u.homes(parts.Broker, secret)
		isDone := slices.ContainsFunc(c.secrets, func(s broker.Secret) bool { return s.Value == secret.Value })
		if len(homes) == 0 || !isDone && !strings.Contains(text, secret.Value) {
			return c, false
		}
		ports, isSecure := portsOf(homes, p.agent.Env)
		if !isSecure {
			return c, false
		}
		text = strings.ReplaceAll(text, secret.Value, standin.Of(index, secret.Value))
		c.secrets = append(c.secrets, broker.Secret{Value: secret.Value, Homes: homes, Ports: ports})
	}
	if len(c.secrets) == 0 || len(index.Find(text)) > 0 {
		return c, false
	}
	if writeFor(p.files, uid, c.path, text) != nil {
		return c, false
	}
	vouch()
	p.planner.copies.Add(key(), c)
	return c, true
}

// writeFor writes a file that only the user can read, in a folder that only root can change.
func writeFor(user *userfs.User, uid uint32, path, text string) error {
	if old, err := user.ReadFile(path, maxFile); err == nil && string(old) == text {
		return nil
	}
	dir := filepath.Dir(path)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)); err != nil {
		return err
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o400))
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // it does nothing after a success
	if _, err := f.WriteString(text); err != nil {
		return err
	}
	if err := f.Chown(int(uid), -1); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

// currentCopies makes the copies again if an original has changed, as after a login.
func (p *Plan) currentCopies() []fileCopy {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(p.copies, func(c fileCopy) bool { return stamp(p.files, c.original) != c.version }) {
		p.copies, p.trust = p.makeCopies(), nil
	}
	return p.copies
}
