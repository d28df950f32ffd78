package keepers

import (
	"cmp"
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"vigil/internal/net/hosts"
	"vigil/internal/support/lazy"
	"vigil/internal/support/userfs"

	"golang.org/x/net/http/httpproxy"
)

const (
	probeTimeout = 2 * time.Second
	maxAnswer    = 1 << 20
	maxHops      = 4
	maxPackages  = 3
)

// urlsIn returns the registries that the first of a tool's files names: its program, if that is given, or one that
// matches a pattern. It runs nothing, since the daemon's children are under no guard.
func urlsIn(r *run, expression, program string, patterns []string) []string {
	if expression == "" {
		return nil
	}
	if program != "" && r.tool.Mains == nil {
		patterns = append([]string{userfs.Literal(program)}, patterns...)
	}
	return r.table.memo.get(r.UID, []string{r.tool.Name, expression, r.Exe, r.script, r.Script}, func() (urls []string) {
		for f := range personsFiles(r, patterns, r.originals.isBundled) {
			for _, u := range grep(r, f, expression) {
				if !strings.Contains(u, "://") {
					u = "https://" + u
				}
				if !slices.Contains(urls, u) {
					urls = append(urls, u)
				}
			}
			if urls != nil {
				break
			}
		}
		return urls
	})
}

// PublicRegistry is a package manager's default registry, which programs ask for news of themselves whichever registry
// their user has.
type PublicRegistry struct {
	Host string
	// Lookups is that of the [Tool].
	Lookups string
}

// PublicRegistries returns those of the package managers on the person's PATH.
func (t *Table) PublicRegistries(uid uint32, cwd string, env []string) (registries []PublicRegistry) {
	for _, tool := range t.rules.Load().Tools {
		if tool.Lookups == "" {
			continue
		}
		r := t.idle(uid, tool.Name, cwd, env)
		r.Exe, r.originals = r.onPersonsPath(tool.Name), &originals{run: r}
		// One among the dependencies may name any host.
		if r.Exe == "" || !r.outsideWork(r.Exe) || r.personal("PATH") == "" {
			continue
		}
		for _, u := range urlsIn(r, tool.Default, r.Exe, tool.DefaultIn) {
			registries = append(registries, PublicRegistry{hostOf(u), tool.Lookups})
		}
	}
	return registries
}

// personsFiles yields the files that match a tool's patterns, but of those that an agent wrote only the ones that
// orElse, which may be nil, accepts. Each is open until the next.
func personsFiles(r *run, patterns []string, orElse func(*userfs.File) bool) iter.Seq[*userfs.File] {
	return func(yield func(*userfs.File) bool) {
		for _, pattern := range patterns {
			for _, place := range r.places(pattern) {
				for _, path := range r.user.FS.Glob(place, maxCode) {
					f, err := r.user.FS.Open(path)
					if err != nil {
						continue
					}
					stop := (!r.user.Authors.ByAgent(f) || orElse != nil && orElse(f)) && !yield(f)
					if _ = f.Close(); stop {
						return
					}
				}
			}
		}
	}
}

// grep returns what one of the table's regular expressions finds in a file, or in the files of a jar.
func grep(r *run, f *userfs.File, expression string) (found []string) {
	reader, err := f.Reader()
	if err != nil {
		return nil
	}
	defer reader.Close()
	if pattern := r.rules.patterns[expression]; filepath.Ext(f.Path) == ".jar" {
		archive, _ := f.ReadAll(maxRelease) // what is cut short cannot be read
		found, err = r.table.inspector.GrepRelease(r.UID, pattern, archive)
	} else {
		found, err = r.table.inspector.Grep(r.UID, pattern, reader)
	}
	if err != nil || f.Changed() {
		return nil
	}
	return found
}

var packageName = lazy.Regexp(`^(@[a-z0-9][\w-]*/)?[a-z0-9][\w-]*(\.[\w-]+)*`)

// registryClient asks a registry as the tool of a role would, with its settings and credentials.
type registryClient Role

// downloads asks a registry which other hosts serve its files. It asks for a
// common package, and failing that for the run's own.
func (c registryClient) downloads(registry string) []string {
	r := c.run
	if r.tool.Probe.Sample == "" {
		return nil
	}
	fetch := func(path string, trustLinks bool) []string {
		return c.table.memo.get(r.UID, []string{registry, path}, func() []string {
			return c.follow(registry, path, trustLinks)
		})
	}
	found := fetch(r.tool.Probe.Sample, true)
	if found != nil || r.tool.Probe.Link == "" {
		return found
	}
	for _, name := range c.table.packages(r) {
		if strings.HasSuffix(r.tool.Probe.Sample, "/") {
			name += "/"
		}
		// Whoever published this one may have written its links.
		found = append(found, fetch(name, false)...)
	}
	return found
}

// packages returns the first few that a run is about to fetch.
func (t *Table) packages(r *run) (names []string) {
	words := slices.Clone(r.args[slices.Index(r.args, r.command())+1:])
	if manifest := r.tool.Probe.Manifest; manifest != "" {
		// Without a manifest that can be read, the arguments must do.
		data, _ := r.user.FS.ReadFile(r.abs(manifest), maxAnswer)
		settings, _ := t.inspector.Settings(r.UID, r.tool.formatOf(manifest), data)
		var listed []string
		for _, s := range settings {
			if name, ok := strings.CutPrefix(s.Key, r.tool.Probe.Prefix); ok {
				listed = append(listed, name)
			}
		}
		slices.Sort(listed)
		words = append(words, listed...)
	}
	for _, word := range words {
		if name := packageName().FindString(word); name != "" && !strings.Contains(word, ":") && len(names) < maxPackages {
			names = append(names, name)
		}
	}
	return names
}

// follow goes from a registry's page to a download and through its redirects,
// and returns the other hosts on the way.
func (c registryClient) follow(registry, path string, trustLinks bool) []string {
	base, err := baseOf(c.run, registry)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	transport, at := c.run.transport(), base.JoinPath(path)
	for range maxHops {
		next, linked := c.step(ctx, transport, base, at)
		if next == nil || linked && !trustLinks && next.Host != base.Host {
			break
		}
		if next.Hostname() != base.Hostname() {
			// The host is all that is wanted: nothing is sent to it.
			return []string{hosts.Normal(next.Hostname())}
		}
		at = next
	}
	return nil
}

// baseOf returns the URL under which a registry has its packages.
func baseOf(r *run, registry string) (*url.URL, error) {
	base, err := url.Parse(registry)
	if err == nil && strings.Trim(base.Path, "/") == "" {
		base.Path = "/" + r.tool.DefaultPath
	}
	return base, err
}

// step fetches one page of a registry and returns where it points.
func (c registryClient) step(ctx context.Context, transport http.RoundTripper, base, at *url.URL) (next *url.URL, linked bool) {
	response, err := c.request(ctx, transport, base, at)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	if next, err = response.Location(); err == nil {
		return next, false
	}
	link := c.run.tool.Probe.Link
	if link == "" || response.StatusCode != http.StatusOK {
		return nil, false
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the first link comes early
	if match := c.run.rules.patterns[link].FindSubmatch(body); match != nil {
		next, _ = at.Parse(string(match[len(match)-1]))
	}
	return next, true
}

// request asks for a URL, with the registry's credentials if it is the registry's.
func (c registryClient) request(ctx context.Context, transport http.RoundTripper, base, at *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return nil, err
	}
	if at.Scheme == base.Scheme && at.Host == base.Host {
		c.authorise(request, base)
	}
	return transport.RoundTrip(request)
}

// authorise adds the credentials that the person configured for the registry.
func (c registryClient) authorise(request *http.Request, base *url.URL) {
	if base.User != nil {
		password, _ := base.User.Password()
		request.SetBasicAuth(base.User.Username(), password)
	}
	key := strings.ReplaceAll(c.run.tool.Probe.Token, "{host}", base.Host)
	for _, s := range c.settings {
		if !s.Agent && key != "" && wildcard(key, s.Key) {
			request.Header.Set("Authorization", "Bearer "+os.Expand(s.Value, c.run.personal))
		}
	}
}

// transport goes through the person's proxy.
func (r *run) transport() http.RoundTripper {
	either := func(name string) string { return cmp.Or(r.personal(name), r.personal(strings.ToUpper(name))) }
	proxy := (&httpproxy.Config{HTTPProxy: either("http_proxy"), HTTPSProxy: either("https_proxy"), NoProxy: either("no_proxy")}).ProxyFunc()
	return &http.Transport{Proxy: func(q *http.Request) (*url.URL, error) { return proxy(q.URL) }, DisableKeepAlives: true}
}

// personal is getenv for the variables that the person set.
func (r *run) personal(name string) string {
	if value := r.getenv(name); r.user.Authors.Exported(name + "=" + value) {
		return value
	}
	return ""
}
