package keepers

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"vigil/internal/net/hosts"

	"golang.org/x/net/http/httpproxy"
)

const (
	probeTimeout = 2 * time.Second
	maxAnswer    = 1 << 20
	maxHops      = 4
	maxPackages  = 3
)

// defaults returns the registries that the installed tool uses when nothing is
// configured. It reads them from the tool's files, and runs nothing: the daemon's children are under no guard.
func (t *Table) defaults(r *run) []string {
	if r.tool.Default == "" {
		return nil
	}
	return t.memo.get(r.UID, []string{r.tool.Name, r.Exe, r.script, r.Script}, func() (urls []string) {
		files := []string{r.program()}
		for _, pattern := range r.tool.DefaultIn {
			for _, place := range r.places(pattern) {
				files = append(files, r.user.FS.Glob(place, maxCode)...)
			}
		}
		for _, file := range files {
			if urls = t.defaultsIn(r, file); urls != nil {
				break
			}
		}
		return urls
	})
}

// defaultsIn returns the registries that one of a tool's files names, unless an agent wrote it.
func (t *Table) defaultsIn(r *run, path string) (urls []string) {
	f, err := r.user.FS.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	if r.user.Authors.ByAgent(f) {
		return nil
	}
	reader, err := f.Reader()
	if err != nil {
		return nil
	}
	defer reader.Close()
	found, err := t.inspector.Grep(r.UID, r.rules.patterns[r.tool.Default], reader)
	if err != nil || f.Changed() {
		return nil
	}
	for _, u := range found {
		if !strings.Contains(u, "://") {
			u = "https://" + u
		}
		if !slices.Contains(urls, u) {
			urls = append(urls, u)
		}
	}
	return urls
}

var packageName = regexp.MustCompile(`^(@[a-z0-9][\w-]*/)?[a-z0-9][\w-]*(\.[\w-]+)*`)

// downloads asks a registry which other hosts serve its files. It asks for a
// common package, and failing that for the run's own.
func (role Role) downloads(registry string) []string {
	r := role.run
	if r.tool.Probe.Sample == "" {
		return nil
	}
	fetch := func(path string, trustLinks bool) []string {
		return role.table.memo.get(r.UID, []string{registry, path}, func() []string {
			return role.follow(registry, path, trustLinks)
		})
	}
	found := fetch(r.tool.Probe.Sample, true)
	if found != nil || r.tool.Probe.Link == "" {
		return found
	}
	for _, name := range role.table.packages(r) {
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
		if name := packageName.FindString(word); name != "" && !strings.Contains(word, ":") && len(names) < maxPackages {
			names = append(names, name)
		}
	}
	return names
}

// follow goes from a registry's page to a download and through its redirects,
// and returns the other hosts on the way.
func (role Role) follow(registry, path string, trustLinks bool) []string {
	base, err := url.Parse(registry)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	proxy := role.run.proxies().ProxyFunc()
	transport := &http.Transport{Proxy: func(q *http.Request) (*url.URL, error) { return proxy(q.URL) }, DisableKeepAlives: true}
	at := base.JoinPath(path)
	for range maxHops {
		next, linked := role.step(ctx, transport, base, at)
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

// step fetches one page of a registry and returns where it points.
func (role Role) step(ctx context.Context, transport http.RoundTripper, base, at *url.URL) (next *url.URL, linked bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return nil, false
	}
	if at.Scheme == base.Scheme && at.Host == base.Host {
		role.authorise(request, base)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	if next, err = response.Location(); err == nil {
		return next, false
	}
	link := role.run.tool.Probe.Link
	if link == "" || response.StatusCode != http.StatusOK {
		return nil, false
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the first link comes early
	if match := role.run.rules.patterns[link].FindSubmatch(body); match != nil {
		next, _ = at.Parse(string(match[len(match)-1]))
	}
	return next, true
}

// authorise adds the credentials that the person configured for the registry.
func (role Role) authorise(request *http.Request, base *url.URL) {
	if base.User != nil {
		password, _ := base.User.Password()
		request.SetBasicAuth(base.User.Username(), password)
	}
	key := strings.ReplaceAll(role.run.tool.Probe.Token, "{host}", base.Host)
	for _, s := range role.settings {
		if !s.Agent && key != "" && wildcard(key, s.Key) {
			request.Header.Set("Authorization", "Bearer "+os.Expand(s.Value, role.run.personal))
		}
	}
}

func (r *run) proxies() *httpproxy.Config {
	either := func(name string) string { return cmp.Or(r.personal(name), r.personal(strings.ToUpper(name))) }
	return &httpproxy.Config{HTTPProxy: either("http_proxy"), HTTPSProxy: either("https_proxy"), NoProxy: either("no_proxy")}
}

// personal is getenv for the variables that the person set.
func (r *run) personal(name string) string {
	if value := r.getenv(name); r.user.Authors.Exported(name + "=" + value) {
		return value
	}
	return ""
}
