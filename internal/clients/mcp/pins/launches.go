package pins

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"vigil/correlate"
	"vigil/internal/api"
	"vigil/internal/clients/events"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/internal/support/userfs"
)

// Launches hands a file of credentials to the MCP servers that a person has trusted with it.
type Launches struct {
	Books      *Books
	Store      *store.Store
	Events     *events.Receiver
	Ledger     *ledger.Ledger
	Correlator *correlate.Correlator
	// EmptyDir is where such a server runs: a folder of root's, made when it is first needed.
	EmptyDir string
}

// Routes returns the routes that it serves.
func (l *Launches) Routes() []api.Route {
	return []api.Route{api.Trust.Route(api.Person, l.trust), api.Credentials.Route(api.Self, l.credentials)}
}

// declare makes a file of credentials a source, whatever its name, and reads it with its user's rights.
func (l *Launches) declare(ctx context.Context, uid uint32, file string) ([]byte, error) {
	if !filepath.IsAbs(file) {
		return nil, fmt.Errorf("%q is not an absolute path", file)
	}
	data, err := userfs.New(uid).ReadFile(file, api.MaxCredentials)
	if err != nil {
		return nil, err
	}
	return data, l.Ledger.Declare(ctx, uid, file)
}

// launchKey names a launch in its user's book. A URL has no folder.
func launchKey(user *store.User, launch api.Launch) string {
	if launch.Folder == "" {
		return keyed(user, launch.ID, launch.File)
	}
	return keyed(user, launch.ID, launch.File, launch.Folder)
}

// resolved hashes where a program's links lead. An agent can point a link at another program without writing a file.
func resolved(user *store.User, program string) string {
	if program == "" {
		return ""
	}
	target, _, _ := userfs.New(user.UID()).Stat(program) // one that is gone leads nowhere, and cannot be started
	return keyed(user, target)
}

func (l *Launches) trust(ctx context.Context, peer api.Peer, launch api.Launch) (api.None, error) {
	user := l.Store.User(peer.UID)
	data, err := l.declare(ctx, peer.UID, launch.File)
	if err != nil {
		return api.None{}, err
	}
	if kept := strings.Join(launch.Env, "\n") + "\n" + launch.Program; user.Mask(kept) != kept {
		return api.None{}, errors.New("the program's path, or PATH, HOME or another variable that is kept with the server, holds a secret")
	}
	trusted := Launch{
		Content: keyed(user, string(data)), Env: launch.Env, Program: launch.Program, Resolved: resolved(user, launch.Program),
	}
	return api.None{}, l.Books.Edit(peer.UID, func(book *Book) { book.Launches[launchKey(user, launch)] = trusted })
}

// credentials reads a file for a proxy, whose call thus stays unexposed until it runs code that an agent wrote.
// That is only for a genuine proxy, with the server, the folder, the program and the very content that a person trusted.
func (l *Launches) credentials(ctx context.Context, peer api.Peer, launch api.Launch) (*api.Credentialed, error) {
	user := l.Store.User(peer.UID)
	data, err := l.declare(ctx, peer.UID, launch.File)
	if err != nil {
		return nil, err
	}
	var trusted Launch
	if err := l.Books.Edit(peer.UID, func(book *Book) { trusted = book.Launches[launchKey(user, launch)] }); err != nil {
		return nil, err
	}
	caller, _ := l.Events.Adapter(ctx, peer)
	unchanged := trusted.Content == keyed(user, string(data)) && trusted.Resolved == resolved(user, trusted.Program)
	if !caller.Genuine || !unchanged {
		return nil, nil
	}
	if err := errors.Join(os.MkdirAll(l.EmptyDir, 0o755), os.Chmod(l.EmptyDir, 0o755)); err != nil { // whatever the umask
		return nil, err
	}
	// An agent could empty the file between the two reads, to leave nothing to be exposed to.
	paths := l.Ledger.Inspect(ctx, peer.UID, launch.File)
	if len(paths) == 0 {
		return nil, nil
	}
	if err := l.Correlator.Entrust(peer.PID, paths); err != nil {
		return nil, err
	}
	return &api.Credentialed{File: data, Env: trusted.Env, Program: trusted.Program, EmptyDir: l.EmptyDir}, nil
}
