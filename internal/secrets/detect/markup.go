package detect

import (
	"slices"
	"strings"

	"vigil/internal/support/document"
)

// isXML reports whether a text starts as XML does, and is no web page.
func isXML(text string) bool {
	text = strings.TrimSpace(text[:min(len(text), 256)])
	lower := strings.ToLower(text)
	return strings.HasPrefix(text, "<") && !strings.HasPrefix(text, "<?php") && !strings.Contains(lower, "<html") && !strings.Contains(lower, "<!doctype html")
}

// readXML reads XML, with a property list's keys and values joined into members.
func readXML(text string) (document.Node, error) {
	tree, err := document.ReadXML([]byte(text))
	joinProperties(&tree)
	return tree, err
}

func joinProperties(node *document.Node) {
	for i := range node.Children {
		if joinProperties(&node.Children[i]); node.Key == "dict" && i > 0 && node.Children[i-1].Key == "key" {
			node.Children[i].Key = node.Children[i-1].Text
			node.Children[i-1] = document.Node{}
		}
	}
}

// registries ties the logins in Maven's and NuGet's settings to the registries that have their names.
func (r *reader) registries(root document.Node) {
	byName := map[string][]string{}
	var gather func(document.Node)
	gather = func(node document.Node) {
		if name, url := node.Get("id").Str(), node.Get("url").Str(); name != "" && url != "" {
			byName[name] = fewHosts(slices.Concat(byName[name], hostsIn("url", url)))
		}
		for _, child := range node.Children {
			gather(child)
		}
	}
	if servers := root.Get("settings").Get("servers").Children; servers != nil {
		gather(root)
		for _, server := range servers {
			r.tree("server", server, byName[server.Get("id").Str()])
		}
	}
	nuget := root.Get("configuration")
	for _, source := range nuget.Get("packageSources").Children {
		byName[strings.ReplaceAll(source.Get("key").Str(), " ", "_x0020_")] = hostsIn("url", source.Get("value").Str())
	}
	for _, login := range nuget.Get("packageSourceCredentials").Children {
		r.tree("login", login, byName[login.Key])
	}
	for _, key := range nuget.Get("apikeys").Children {
		r.pair("apikey", kindSecret, key.Get("value").Str(), hostsIn("url", key.Get("key").Str()))
	}
}
