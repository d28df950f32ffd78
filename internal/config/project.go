package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/internal/support/document"
	"vigil/internal/support/health"
	"vigil/internal/support/userfs"
)

// ProjectFile is the name of a repository's own configuration.
const ProjectFile = ".vigil.toml"

const (
	// rereadAfter spares a burst of hook events the search for the file, and
	// redeclareAfter the search for the sources that it names.
	rereadAfter, redeclareAfter = time.Second, 10 * time.Second

	// These are small because the decoder goes through the whole file for each key that it does not know.
	maxProjectSize, maxProjectKeys = 64 << 10, 16

	maxProjects = 256 // folders remembered, over all users
	maxPatterns = 100
	maxEntries  = 20_000 // looked at for each wildcard
	maxSources  = 1000
)

// Project is a repository's configuration. Whoever wrote the repository wrote it,
// so it has no key that could loosen anything.
type Project struct {
	// File is where it was read from, or "" if there is none.
	File string `toml:"-"`
	// Sources are more files that hold secrets, relative to the file's folder.
	Sources []string `toml:"sources"`
	Tools   struct {
		Ask  Patterns `toml:"ask"`
		Deny Patterns `toml:"deny"`
		Send Patterns `toml:"send"` // to be treated as able to send data out
	} `toml:"tools"`
}

// Patterns are tool names, in which a star stands for any text.
type Patterns []string

// Match reports whether any pattern fits the name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // validate has checked the pattern
		return ok
	})
}

func (p Project) validate() error {
	patterns := slices.Concat(p.Sources, p.Tools.Ask, p.Tools.Deny, p.Tools.Send)
	if len(patterns) > maxPatterns {
		return fmt.Errorf("%q is past the limit of %d patterns", patterns[maxPatterns], maxPatterns)
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is not a valid pattern", pattern)
		}
		if err := document.CheckGlob(pattern); err != nil {
			return fmt.Errorf("pattern %.200q is %w", pattern, err)
		}
	}
	for _, source := range p.Sources {
		if !filepath.IsLocal(source) || source[0] == '~' {
			return fmt.Errorf("source %q is outside the repository", source)
		}
	}
	return nil
}

// Projects finds and remembers repositories' configurations. It is safe for
// concurrent use.
type Projects struct {
	declare func(ctx context.Context, uid uint32, path string) error
	now     func() time.Time

	mu    sync.Mutex
	known *simplelru.LRU[place, *found]
}

// place is where a user's agent works.
type place struct {
	uid uint32
	cwd string
}

type found struct {
	user *userfs.User

	work           sync.Mutex // held while files are read, so that a slow disk holds up only this place
	read, declared time.Time

	// Guarded by Projects.mu, and written with work held too.
	project          Project
	mistake, refused error
}

// NewProjects returns Projects that pass each source they name to declare.
func NewProjects(declare func(ctx context.Context, uid uint32, path string) error) *Projects {
	known, _ := simplelru.NewLRU[place, *found](maxProjects, nil) // fails only for a size below 1
	return &Projects{declare: declare, now: time.Now, known: known}
}

// At returns the configuration in force in a folder: that of the nearest file at
// or above it. The sources that it names have been declared.
func (p *Projects) At(ctx context.Context, uid uint32, cwd string) Project {
	if !filepath.IsAbs(cwd) {
		return Project{}
	}
	p.mu.Lock()
	f, ok := p.known.Get(place{uid, cwd})
	if !ok {
		f = new(found)
		p.known.Add(place{uid, cwd}, f)
	}
	p.mu.Unlock()

	f.work.Lock()
	defer f.work.Unlock()
	now := p.now()
	if now.Sub(f.read) < rereadAfter {
		return f.project
	}
	if f.read = now; f.user == nil {
		f.user = userfs.New(uid)
	}
	project, mistake := readProject(f.user, cwd)
	if mistake != nil {
		project = f.project
	}
	refused := f.refused
	if now.Sub(f.declared) >= redeclareAfter || !slices.Equal(project.Sources, f.project.Sources) {
		f.declared, refused = now, p.declareSources(ctx, f.user, project)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	f.project, f.mistake, f.refused = project, mistake, refused
	return project
}

func readProject(user *userfs.User, cwd string) (Project, error) {
	for dir := range userfs.Above(cwd) {
		file := filepath.Join(dir, ProjectFile)
		// Another user's file, as in /tmp, has no say over this one's tools.
		if _, info, err := user.Lstat(file); err != nil || (info.Owner != user.UID && info.Owner != 0) {
			continue
		}
		data, err := user.ReadFile(file, maxProjectSize)
		if err == nil {
			err = checkKeys(data)
		}
		if err != nil {
			if named, ok := errors.AsType[*fs.PathError](err); ok {
				err = named.Err
			}
			return Project{}, &Mistake{File: file, Text: err.Error()}
		}
		project, err := decode[Project](file, data)
		project.File = file
		return project, err
	}
	return Project{}, nil
}

// checkKeys refuses a file that would cost too much to decode. Other mistakes are left to the decoder, which names their line.
func checkKeys(data []byte) error {
	text, err := textOf(data)
	if err != nil {
		return err
	}
	tree, err := document.ReadTOML([]byte(text))
	if errors.Is(err, document.ErrLimit) {
		return err
	}
	if countKeys(tree) > maxProjectKeys {
		return fmt.Errorf("more than %d keys; it takes only sources, and ask, deny and send under [tools]", maxProjectKeys)
	}
	return nil
}

// countKeys counts the keys in a tree, and each table of an array as one more.
func countKeys(node document.Node) (keys int) {
	for _, child := range node.Children {
		if keys += countKeys(child); node.Kind == document.Mapping || child.Kind == document.Mapping {
			keys++
		}
	}
	return keys
}

func (p *Projects) declareSources(ctx context.Context, user *userfs.User, project Project) (refused error) {
	var files []string
	for _, pattern := range project.Sources {
		files = append(files, user.Glob(filepath.Join(userfs.Literal(filepath.Dir(project.File)), pattern), maxEntries)...)
		if len(files) > maxSources {
			files, refused = files[:maxSources], &Mistake{File: project.File, Text: fmt.Sprintf("names more than %d sources", maxSources)}
			break
		}
	}
	for _, file := range files {
		if err := p.declare(ctx, user.UID, file); err != nil && refused == nil {
			refused = &Mistake{File: project.File, Text: err.Error()}
		}
	}
	return refused
}

// Warnings lists the mistakes in the repositories of the users whom owns accepts.
// A file that has been mended since its last use is not among them.
func (p *Projects) Warnings(ctx context.Context, owns func(uid uint32) bool) (warnings []health.Warning) {
	faulty := func() map[place]error {
		p.mu.Lock()
		defer p.mu.Unlock()
		faults := map[place]error{}
		for _, at := range p.known.Keys() {
			if f, _ := p.known.Peek(at); owns(at.uid) && cmp.Or(f.mistake, f.refused) != nil {
				faults[at] = cmp.Or(f.mistake, f.refused)
			}
		}
		return faults
	}
	for at := range faulty() {
		p.At(ctx, at.uid, at.cwd)
	}
	for _, fault := range faulty() {
		warnings = append(warnings, health.ProjectInvalid.Warnf("%v. Its last good content stays in force.", fault))
	}
	slices.SortFunc(warnings, func(a, b health.Warning) int { return cmp.Compare(a.Text, b.Text) })
	return slices.Compact(warnings)
}
