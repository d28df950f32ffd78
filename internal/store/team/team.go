// Package team is a box's place in a team: the shared graph, the team's hashing
// key, and which member each local user is.
package team

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"vigil/graph"
	"vigil/internal/store/statedir"
	"vigil/internal/support/atomicfile"
)

// The files that are looked for in the configuration folder.
const (
	KeyFile      = "team.key"
	PasswordFile = "graph.password"
)

// shortestKey is the fewest characters in a team's key.
const shortestKey = 32

// Options say how to join a team.
type Options struct {
	// URL is the shared graph's.
	URL string
	// KeyFile and PasswordFile default to their namesakes in the configuration
	// folder. Only the default password file may be missing.
	KeyFile, PasswordFile string
	// CAFile has the authorities to trust in place of the system's. CertFile has
	// this box's certificate and its private key.
	CAFile, CertFile string
	// Members gives, by login, a member's name where it is not the login itself.
	Members map[string]string
}

// Team is safe for concurrent use.
type Team struct {
	Graph graph.Shared
	// Key is what every box derives its members' hashing keys from.
	Key []byte
	// Host is this box's name, for people.
	Host string

	path string
	mu   sync.Mutex
	identity
}

// identity is what is kept in the state folder. A user's fingerprints are keyed by
// the member's name, so it is fixed at first sight, whatever becomes of the login.
type identity struct {
	Box     string            `json:"box"`
	Members map[uint32]string `json:"members"`
}

// Join reads the team's files, and this box's identity in stateDir, which it
// makes the first time. It does not connect.
func Join(o Options, configDir, stateDir string) (*Team, error) {
	t := &Team{path: filepath.Join(stateDir, statedir.Team), Graph: graph.Shared{URL: o.URL}}
	keyFile := cmp.Or(o.KeyFile, filepath.Join(configDir, KeyFile))
	key, err := readPrivate(keyFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(key) < shortestKey {
		return nil, fmt.Errorf("%s must hold the team's key, of %d characters or more: copy it from another box, "+
			"or for a new team run `(umask 077; openssl rand -hex 32 > %[1]s)`", keyFile, shortestKey)
	} else if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(key))
	t.Key = sum[:]
	t.Graph.Password, err = readPrivate(cmp.Or(o.PasswordFile, filepath.Join(configDir, PasswordFile)))
	if err != nil && (o.PasswordFile != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	if t.Graph.TLS, err = o.tls(); err != nil {
		return nil, err
	}
	if err := t.Graph.Validate(); err != nil {
		return nil, err
	}
	if t.Host, err = os.Hostname(); err != nil {
		return nil, err
	}
	return t, t.load(o.Members)
}

// readPrivate returns the text of a file that only this process's user can read.
func readPrivate(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	if owner, _ := info.Sys().(*syscall.Stat_t); info.Mode().Perm()&0o077 != 0 || int(owner.Uid) != os.Geteuid() {
		return "", fmt.Errorf("others can read or change %s: run `chown root %[1]s; chmod 600 %[1]s`", path)
	}
	data, err := io.ReadAll(io.LimitReader(f, 1<<20))
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), err
}

func (o Options) tls() (config *tls.Config, _ error) {
	if o.CAFile != "" || o.CertFile != "" {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if o.CAFile != "" {
		authorities, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(authorities), "\ufeff"))) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", o.CAFile)
		}
	}
	if o.CertFile != "" {
		both, err := readPrivate(o.CertFile)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair([]byte(both), []byte(both))
		if err != nil {
			return nil, fmt.Errorf("%s must hold a certificate and its private key, in PEM: %w", o.CertFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (t *Team) load(members map[string]string) error {
	t.identity = identity{Box: strings.ToLower(rand.Text()[:12]), Members: map[uint32]string{}}
	data, err := os.ReadFile(t.path)
	if err == nil {
		err = json.Unmarshal(data, &t.identity)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", t.path, err)
	}
	t.Graph.Box = t.Box
	changed := err != nil
	for login, member := range members {
		uid, found := lookUp(login)
		holder, taken := t.holder(member)
		switch was := t.Members[uid]; {
		case !found || member == "":
			return fmt.Errorf("--member %s=%s must name a login or uid of this box, and a member", login, member)
		case was != "" && was != member:
			return fmt.Errorf("%s has been the member %q on this box, and as %q would match none of the stored fingerprints: "+
				"keep the name, or move %s away to start afresh", login, was, member, filepath.Dir(t.path))
		case taken && holder != uid:
			return fmt.Errorf("the member %q is already the user with uid %d on this box", member, holder)
		case was == "":
			t.Members[uid], changed = member, true
		}
	}
	if !changed {
		return nil
	}
	return t.save()
}

func (t *Team) save() error {
	data, err := json.Marshal(t.identity)
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(t.path, data)
}

// Member returns who a local user is in the team: the login, unless it was mapped.
// A user whom /etc/passwd does not list comes from a directory, where uids are the
// same on every box, and goes by number. The name is right even with an error,
// which says that it could not be stored.
func (t *Team) Member(uid uint32) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if name := t.Members[uid]; name != "" {
		return name, nil
	}
	number := strconv.FormatUint(uint64(uid), 10)
	name := number
	if u, err := user.LookupId(number); err == nil {
		name = u.Username
	}
	if _, taken := t.holder(name); taken { // another user was mapped to it, so this one is somebody else
		name = number + "@" + t.Box
	}
	t.Members[uid] = name
	return name, t.save()
}

// Local returns the user that a member is on this box, if there is one.
func (t *Team) Local(member string) (uid uint32, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if uid, found = t.holder(member); found {
		return uid, true
	}
	uid, found = lookUp(member)
	if u, err := user.LookupId(strconv.FormatUint(uint64(uid), 10)); err == nil && u.Username != member {
		return 0, false
	}
	return uid, found && t.Members[uid] == ""
}

func (t *Team) holder(member string) (uint32, bool) {
	for uid, name := range t.Members {
		if name == member {
			return uid, true
		}
	}
	return 0, false
}

// lookUp takes a login or a number.
func lookUp(login string) (uint32, bool) {
	if u, err := user.Lookup(login); err == nil {
		login = u.Uid
	}
	uid, err := strconv.ParseUint(login, 10, 32)
	return uint32(uid), err == nil
}
