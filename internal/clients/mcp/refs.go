package mcp

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"vigil/internal/support/document"
)

// maxRefWork bounds the members that following a schema's references may look at.
const maxRefWork = 1 << 22

var (
	errRefLoop    = errors.New("its references go round in a circle, or multiply too far")
	errRefUnknown = errors.New("it has a reference that is no plain pointer into it")
)

// checkRefs refuses a schema in which references can lead back to themselves without going further
// into the value, as in {"$ref": "#"}. The validator would follow them until its stack overflowed.
func checkRefs(root document.Node) error {
	c := refChecker{root: root, work: maxRefWork}
	return c.everywhere(root, 0)
}

type refChecker struct {
	root document.Node
	work int
	// rebased is set once a part with an $id of its own is seen, and referring once a $ref is.
	rebased, referring bool
}

// everywhere starts inPlace at each node, whether or not that is a schema.
func (c *refChecker) everywhere(node document.Node, depth int) error {
	c.rebased = c.rebased || depth > 0 && node.Get("$id").Str() != ""
	c.referring = c.referring || node.Get("$ref").Str() != ""
	if c.rebased && c.referring || node.Get("$dynamicRef").Str() != "" {
		return errRefUnknown
	}
	if err := c.inPlace(node, 0); err != nil {
		return err
	}
	for _, child := range node.Children {
		if err := c.everywhere(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// inPlace follows the keywords that apply another schema to the same value.
func (c *refChecker) inPlace(schema document.Node, depth int) error {
	if c.work -= 1 + len(schema.Children); c.work < 0 || depth > document.MaxDepth {
		return errRefLoop
	}
	for _, member := range schema.Children {
		var next []document.Node
		switch {
		case member.Key == "$ref" && member.Kind == document.String:
			target, ok := c.resolve(member.Text)
			if !ok {
				return errRefUnknown
			}
			next = []document.Node{target}
		case slices.Contains([]string{"not", "if", "then", "else"}, member.Key):
			next = []document.Node{member}
		case slices.Contains([]string{"allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies"}, member.Key):
			next = member.Children
		}
		for _, applied := range next {
			if err := c.inPlace(applied, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// resolve finds the node that a reference such as "#/$defs/item" points to.
func (c *refChecker) resolve(ref string) (document.Node, bool) {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return document.Node{}, false
	}
	node := c.root
	for _, step := range steps[1:] {
		c.work -= 1 + len(node.Children)
		if i, err := strconv.Atoi(step); err == nil && node.Kind == document.List && i >= 0 && i < len(node.Children) {
			node = node.Children[i]
		} else {
			node = node.Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	return node, node.Kind != document.Null
}
