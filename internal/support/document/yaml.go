package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// What aliases may add to a stream, in bytes: some times its size, and enough for a small file that
// is mostly aliases. A value counts as valueCost bytes besides its text.
const (
	aliasFactor    = 4
	aliasAllowance = 1 << 20
	valueCost      = 32
)

var errAliases = fmt.Errorf("%w: its aliases expand too far", ErrLimit)

// ReadYAML reads a stream of YAML as a list of its documents, with aliases and merge keys expanded.
// With ErrLimit may come a list that lacks only what was nested or expanded too far.
func ReadYAML(data []byte) (Node, error) {
	if !utf8.Valid(data) { // the parser would take UTF-16, which the check cannot measure
		return Node{}, errors.New("the text is not UTF-8")
	}
	if err := checkYAML(data); err != nil {
		return Node{}, err
	}
	// Decoding into anything but a yaml.Node compares every pair of keys, and refuses a repeated one.
	dec := yaml.NewDecoder(bytes.NewReader(data))
	r := yamlReader{allowance: aliasAllowance + aliasFactor*len(data)}
	stream := Node{Kind: List}
	for {
		var document yaml.Node
		switch err := dec.Decode(&document); {
		case errors.Is(err, io.EOF):
			return stream, r.err
		case err != nil && strings.Contains(err.Error(), "exceeded max depth"): // the parser's own limit
			return stream, errTooDeep
		case err != nil:
			return Node{}, err
		}
		for _, root := range document.Content {
			stream.Children = append(stream.Children, r.value(root, 1))
		}
	}
}

// yamlReader turns the parser's nodes, which aliases join into a graph, into a tree.
type yamlReader struct {
	aliases   int // how many are being expanded
	allowance int // what they may still add
	err       error
}

func (r *yamlReader) value(n *yaml.Node, depth int) Node {
	if r.aliases > 0 {
		if r.allowance -= valueCost + len(n.Value); r.allowance < 0 {
			r.err = errAliases
			return Node{}
		}
	}
	if depth >= MaxDepth {
		r.err = errTooDeep
		return Node{}
	}
	switch n.Kind {
	case yaml.AliasNode:
		r.aliases++
		defer func() { r.aliases-- }()
		return r.value(n.Alias, depth)
	case yaml.MappingNode:
		return r.mapping(n, depth)
	case yaml.SequenceNode:
		list := Node{Kind: List}
		for i := 0; i < len(n.Content) && !r.spent(); i++ {
			list.Children = append(list.Children, r.value(n.Content[i], depth+1))
		}
		return list
	default:
		return yamlScalar(n)
	}
}

// spent reports whether the alias that is being expanded must be given up.
func (r *yamlReader) spent() bool { return r.aliases > 0 && r.allowance < 0 }

func (r *yamlReader) mapping(n *yaml.Node, depth int) Node {
	mapping := Node{Kind: Mapping}
	var merged []Node
	for i := 0; i+1 < len(n.Content) && !r.spent(); i += 2 {
		key, member := r.value(n.Content[i], depth+1), r.value(n.Content[i+1], depth+1)
		switch merges := n.Content[i].ShortTag() == "!!merge"; {
		case merges && member.Kind == Mapping:
			merged = append(merged, member)
		case merges && member.Kind == List:
			merged = append(merged, member.Children...)
		default:
			member.Key = key.Text
			mapping.Children = append(mapping.Children, member)
		}
	}
	if merged != nil {
		mapping.Children = r.merge(mapping.Children, merged)
	}
	return mapping
}

// merge adds the members of other mappings, except those whose key an earlier mapping has.
func (r *yamlReader) merge(members []Node, others []Node) []Node {
	taken := map[string]bool{}
	marked := 0
	for _, other := range others {
		// Merges within merges copy a member once for each level.
		if r.allowance -= valueCost * len(other.Children); r.allowance < 0 {
			r.err = errAliases
			break
		}
		for ; marked < len(members); marked++ {
			taken[members[marked].Key] = true
		}
		for _, member := range other.Children {
			if !taken[member.Key] {
				members = append(members, member)
			}
		}
	}
	return members
}

func yamlScalar(n *yaml.Node) Node {
	var value any
	if n.ShortTag() == "!!str" || n.Decode(&value) != nil { // a value that does not fit its tag is still text
		return Node{Kind: String, Text: n.Value}
	}
	switch value := value.(type) {
	case nil:
		return Node{}
	case string:
		return Node{Kind: String, Text: value}
	default:
		return Node{Kind: Literal, Text: fmt.Sprint(value)}
	}
}
