package detect

import (
	"strconv"

	"vigil/internal/support/document"
)

// sensitiveAttributes reads the attributes that a resource's instance in Terraform's state lists as sensitive.
func (r *reader) sensitiveAttributes(instance document.Node, tied []string) {
	const maxPaths = 256 // each is a search of the attributes
	paths := instance.Get("sensitive_attributes").Children
	for _, steps := range paths[:min(len(paths), maxPaths)] {
		name, node := "", instance.Get("attributes")
		for _, step := range steps.Children {
			switch key := step.Get("value"); {
			case key.Kind == document.String: // get_attr
				name, node = key.Text, node.Get(key.Text)
			case node.Kind == document.Mapping:
				name, node = key.Get("value").Text, node.Get(key.Get("value").Text)
			default:
				if i, err := strconv.Atoi(key.Get("value").Text); err == nil && i >= 0 && i < len(node.Children) {
					node = node.Children[i]
				}
			}
		}
		r.sensitive(name, node, tied)
	}
}

// sensitive reads a value that its document calls secret, or the strings directly in it.
func (r *reader) sensitive(name string, node document.Node, tied []string) {
	const maxMembers = 64
	strict := r.strict
	r.strict = false
	r.pair(name, kindPassword, node.Str(), tied)
	for _, member := range node.Children[:min(len(node.Children), maxMembers)] {
		if kindOf(member.Key) != kindIdentifier && opaque(member.Str()) {
			r.pair(name, kindSecret, member.Text, tied)
		}
	}
	r.strict = strict
}
