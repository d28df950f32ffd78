package document

import "slices"

// Kind is the type of a Node.
type Kind uint8

// The kinds of node.
const (
	Null    Kind = iota
	String       // Text is the string
	Literal      // Text spells a number, a boolean or a time
	List
	Mapping
)

// Node is one value of a document that has no schema. The zero Node is a null.
// A tree of them is at most MaxDepth deep, and no more than a few times as large as its text.
type Node struct {
	Kind Kind
	// Key is its name in the mapping that holds it.
	Key  string
	Text string
	// Children are a list's items or a mapping's members. A repeated key stands as often as it was written.
	Children []Node
}

// Get returns a mapping's last member of that name, or a null.
func (n Node) Get(key string) Node {
	for _, child := range slices.Backward(n.Children) {
		if n.Kind == Mapping && child.Key == key {
			return child
		}
	}
	return Node{}
}

// Str returns the text of a string, and "" for any other node.
func (n Node) Str() string {
	if n.Kind != String {
		return ""
	}
	return n.Text
}
