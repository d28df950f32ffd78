package detect

import (
	"cmp"
	"errors"
	"iter"
	"path"
	"slices"
	"strings"

	"vigil/internal/support/document"
)

// maxEmbedded bounds documents within the strings of documents. Some strings are read twice,
// so each level can double the work.
const maxEmbedded = 3

// document reads JSON, YAML, TOML or XML, and reports whether it has read all of the text as one of them.
func (r *reader) document(base, text string) bool {
	tree, err := readJSON(strings.TrimSpace(text))
	ext := path.Ext(base)
	switch {
	case err == nil:
	case ext == ".json": // with comments, perhaps, which are then read as lines
		if plain, err := document.StandardJSON([]byte(text)); err == nil {
			tree, _ = document.ReadJSON(plain) // it has just been parsed
		}
	case isXML(text):
		tree, err = readXML(text)
		r.registries(tree)
	case ext == ".toml":
		tree, err = document.ReadTOML([]byte(text))
	case ext == ".yaml" || ext == ".yml" || ext == "" && strings.HasPrefix(text, "---\n") ||
		strings.Contains("\n"+text, "\napiVersion:") || strings.Contains("\n"+text, "\nclusters:"):
		tree, err = document.ReadYAML([]byte(text))
		if slices.ContainsFunc(tree.Children, func(root document.Node) bool { return root.Kind == document.String }) {
			return false // not YAML after all
		}
	}
	r.root("", tree, nil)
	if err != nil {
		if errors.Is(err, document.ErrLimit) || slices.Contains([]string{".json", ".toml", ".yaml", ".yml"}, ext) {
			r.unparsed(text, nil)
		}
		return false
	}
	// A parser drops comments, and with them the secrets that were commented out.
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			r.lines(line)
		}
	}
	return true
}

var errNoJSON = errors.New("no JSON object or list")

func readJSON(text string) (document.Node, error) {
	if text == "" || text[0] != '{' && text[0] != '[' {
		return document.Node{}, errNoJSON
	}
	return document.ReadJSON([]byte(text))
}

// embedded reads a value that is a JSON document, and reports whether it is one.
func (r *reader) embedded(name, value string, tied []string) bool {
	tree, err := readJSON(value)
	if errors.Is(err, document.ErrLimit) || err == nil && r.documents == maxEmbedded {
		r.unparsed(value, tied)
		return false
	}
	if err != nil {
		return false
	}
	r.documents++
	r.root(name, tree, tied)
	r.documents--
	if isServiceAccount(value) {
		r.proven(value, name, tied)
	}
	return true
}

// unparsed finds the named secrets in a document that could not be parsed, wherever on a line they stand.
func (r *reader) unparsed(text string, tied []string) {
	for _, s := range pairs(text, func(string, nameKind, string) bool { return true }) {
		r.pair(s.Name, kindOf(s.Name), s.Value, tied)
	}
}

// root reads a document, or a list of them.
func (r *reader) root(name string, node document.Node, tied []string) {
	r.kubeconfig(node)
	if node.Kind == document.List {
		for _, item := range node.Children {
			r.kubeconfig(item)
		}
	}
	r.tree(name, node, tied)
}

// tree reads a document's node, which stands under that name.
func (r *reader) tree(name string, node document.Node, tied []string) {
	name, tied = shortName(name), fewHosts(tied)
	switch node.Kind {
	case document.String:
		r.setting(name, node.Text, tied)
	case document.List:
		r.bytes(name, node, tied)
		assignments := kindOf(name) < kindKey && !namesHost(name) // as in a list of NAME=value
		for i, item := range node.Children {
			if r.strict && strings.Contains(item.Text, "\n") {
				continue // code, as in a notebook or a source map, which the binder reads
			}
			if flag := node.Children[max(i-1, 0)].Str(); i > 0 && strings.HasPrefix(flag, "--") && !strings.Contains(flag, "=") {
				r.pair(flag[2:], kindOf(flag), item.Str(), tied)
			}
			if item.Kind == document.String && (assignments || isParameter(item.Text)) {
				r.lines(item.Text)
				if _, value, _ := strings.Cut(item.Text, "="); !assignments {
					r.pair(name, kindOf(name), value, tied)
				}
			} else {
				r.tree(name, item, tied)
			}
		}
	case document.Mapping:
		r.mapping(name, node, tied)
	case document.Null, document.Literal:
	}
}

// bytes reads a list that is a key's bytes.
func (r *reader) bytes(name string, list document.Node, tied []string) {
	if len(list.Children) > keypairBytes || kindOf(name) < kindSecret && (r.strict || !r.odd && kindOf(name) < kindKey) {
		return
	}
	var numbers []string
	for _, item := range list.Children {
		numbers = append(numbers, item.Text)
	}
	if key, ok := keyOfBytes(numbers); ok {
		r.add(name, key, tied...)
	}
}

// nameUnder returns the name of a mapping's member. One whose key says nothing goes by its parent's too, as a stage
// does under "db_password". That reaches two levels down.
func nameUnder(parent, key string) string {
	if parent == "" || strings.Count(parent, "/") >= 2 {
		return key
	}
	if strings.EqualFold(key, "key") || kindOf(key) == kindPlain && kindOf(parent) >= kindSecret && !namesHost(key) {
		return parent + "/" + key
	}
	return key
}

func (r *reader) mapping(name string, node document.Node, tied []string) {
	// A value keeps the first name that it is found under, which must not depend on the order of the keys.
	members := slices.Clone(node.Children)
	slices.SortStableFunc(members, func(a, b document.Node) int { return cmp.Compare(a.Key, b.Key) })
	for _, m := range members {
		if m.Kind == document.String && namesHost(m.Key) && !strings.Contains(m.Key, "cert") && len(tied) < maxTied {
			tied = fewHosts(append(tied, hostsIn(m.Key, m.Text)...))
		}
	}
	var (
		ownName          = cmp.Or(node.Get("name").Str(), node.Get("Name").Str(), node.Get("key").Str(), node.Get("ParameterKey").Str())
		terraformOutput  = node.Get("sensitive").Text == "true"
		randomPassword   = node.Get("special").Kind != document.Null // Terraform's
		kubernetesSecret = node.Get("kind").Str() == "Secret"
		composerTokens   = name == "github-oauth" || name == "gitlab-token" || name == "bearer"
	)
	r.sensitiveAttributes(node, tied)
	for _, m := range members {
		switch key, value := m.Key, m.Str(); {
		case key == "value" && terraformOutput:
			r.sensitive(name, m, tied)
			r.tree(name, m, tied)
		case (key == "value" || key == "Value" || key == "ParameterValue") && ownName != "":
			r.tree(ownName, m, tied)
		case key == "value" || key == "default":
			r.tree(name, m, tied)
		case (key == "d" || key == "k") && node.Get("kty").Kind == document.String: // the private part of a JSON Web Key
			r.sensitive(keyName, m, tied)
		case key == "result" && randomPassword:
			r.sensitive("random_password", m, tied)
		case kubernetesSecret && (key == "data" || key == "stringData"):
			odd, strict := r.odd, r.strict
			r.odd, r.strict = true, false
			r.tree(key, m, tied)
			r.odd, r.strict = odd, strict
		case value != "" && composerTokens:
			r.pair(name, kindSecret, value, keyHosts(key))
		case value != "" && bundlerHost(key) != nil:
			_, password, _ := strings.Cut(value, ":")
			r.pair(key, kindPassword, cmp.Or(password, value), bundlerHost(key))
		case value == "" && keyHosts(key) != nil:
			r.tree(name, m, keyHosts(key))
		default:
			r.tree(nameUnder(name, key), m, tied)
		}
	}
}

// keyHosts returns the host that a key is, as in Docker's auths and gh's hosts.
func keyHosts(key string) []string {
	for a := range addresses(key) {
		return a.hosts()
	}
	if key != strings.ToLower(key) || !strings.ContainsAny(key, ".:") {
		return nil
	}
	return hostList(strings.TrimPrefix(key, "//"))
}

// bundlerHost returns the host whose login Bundler keeps under a key, as gems.corp.example for BUNDLE_GEMS__CORP__EXAMPLE.
func bundlerHost(key string) []string {
	host, ok := strings.CutPrefix(key, "BUNDLE_")
	first, _, isHost := strings.Cut(host, "__")
	if !ok || !isHost || slices.Contains([]string{"MIRROR", "BUILD", "LOCAL", "GEM"}, first) {
		return nil
	}
	return hostList(strings.NewReplacer("___", "-", "__", ".").Replace(host))
}

// kubeconfig ties each user's secrets to the servers that its contexts join it to.
func (r *reader) kubeconfig(root document.Node) {
	if root.Get("contexts").Kind == document.Null {
		return
	}
	servers, reached := map[string][]string{}, map[string][]string{}
	for name, cluster := range kubeEntries(root, "cluster") {
		servers[name] = fewHosts(hostsIn("server", cluster.Get("server").Text))
	}
	for _, context := range kubeEntries(root, "context") {
		if user := context.Get("user").Text; len(reached[user]) < maxTied {
			reached[user] = append(reached[user], servers[context.Get("cluster").Text]...)
		}
	}
	for name, user := range kubeEntries(root, "user") {
		r.tree("user", user, reached[name])
	}
}

// kubeEntries yields the name and body of each entry of a kind, as in "users: [{name: x, user: {...}}]".
func kubeEntries(root document.Node, kind string) iter.Seq2[string, document.Node] {
	return func(yield func(string, document.Node) bool) {
		for _, entry := range root.Get(kind + "s").Children {
			if body := entry.Get(kind); body.Kind == document.Mapping && !yield(entry.Get("name").Text, body) {
				return
			}
		}
	}
}
