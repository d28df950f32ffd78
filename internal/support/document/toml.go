package document

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// ReadTOML reads a TOML document. A table's members come in the order of their keys.
func ReadTOML(data []byte) (Node, error) {
	if err := checkPunctuation(data, maxTOMLSize, tomlPunctuation, maxTOMLPunctuation); err != nil {
		return Node{}, err
	}
	var table map[string]any
	if err := toml.Unmarshal(data, &table); err != nil {
		return Node{}, err
	}
	return tomlValue(table, 0)
}

func tomlValue(value any, depth int) (Node, error) {
	if depth > MaxDepth {
		return Node{}, errTooDeep
	}
	var node Node
	var keys []string
	var items []any
	switch value := value.(type) {
	case string:
		return Node{Kind: String, Text: value}, nil
	case []any:
		node.Kind, items = List, value
	case map[string]any:
		node.Kind, keys = Mapping, slices.Sorted(maps.Keys(value))
		for _, key := range keys {
			items = append(items, value[key])
		}
	default:
		return Node{Kind: Literal, Text: fmt.Sprint(value)}, nil
	}
	for i, item := range items {
		child, err := tomlValue(item, depth+1)
		if err != nil {
			return Node{}, err
		}
		if node.Kind == Mapping {
			child.Key = keys[i]
		}
		node.Children = append(node.Children, child)
	}
	return node, nil
}
