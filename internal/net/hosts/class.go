package hosts

import "strings"

// Class says who can read what a host is sent.
type Class uint8

// The classes.
const (
	// Own is a host of one party, who alone reads what it is sent. It is the class of every host that no table lists.
	Own Class = iota
	// DeadEnd is a host from which no stranger can read anything back, such as a font server.
	DeadEnd
	// Shared is a service that anyone can join, and where each account reads what is sent under its key.
	Shared
	// Public is a shared host where anyone can publish: a forge, a paste site, a chat webhook.
	Public
)

func (c Class) String() string { return [...]string{"own", "dead end", "shared", "public"}[c] }

// outranks reports whether c holds for a host that has both classes. A dead end is listed by its exact name, so it is an
// exception to a shared domain around it. Nothing is an exception to a public one.
func (c Class) outranks(other Class) bool {
	rank := [...]int{Own: 0, Shared: 1, DeadEnd: 2, Public: 3}
	return rank[c] > rank[other]
}

// Classes tells a host's class, in a time that does not depend on how many hosts it knows. It never changes.
type Classes struct{ root node }

// node is a domain, in a tree whose root is the end of every name.
type node struct {
	children     map[string]*node // by label, anyLabel or anyRegion
	exact, below Class
}

// NewClasses indexes the embedded table, a valid extra one, and further shared hosts as patterns for [Match].
func NewClasses(extra Table, shared []string) *Classes {
	c := new(Classes)
	for _, table := range []Table{Builtin(), extra} {
		c.addDomains(table.Public, Public)
		c.addDomains(table.Shared, Shared)
		for _, group := range table.DeadEnds {
			for _, host := range group.Hosts {
				raise(&c.root.at(Normal(host)).exact, DeadEnd)
			}
		}
	}
	for _, pattern := range shared {
		if domain, deep := strings.CutPrefix(Normal(pattern), anyDepth); deep {
			raise(&c.root.at(domain).below, Shared)
		} else {
			raise(&c.root.at(domain).exact, Shared)
		}
	}
	return c
}

func (c *Classes) addDomains(domains []string, class Class) {
	for _, domain := range domains {
		n := c.root.at(strings.ReplaceAll(Normal(domain), "*", anyLabel))
		raise(&n.exact, class)
		raise(&n.below, class)
	}
}

func raise(class *Class, to Class) {
	if to.outranks(*class) {
		*class = to
	}
}

// at returns the node of a domain, and makes it if need be.
func (n *node) at(domain string) *node {
	for domain != "" {
		var label string
		domain, label = cutLastLabel(domain)
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[label] == nil {
			n.children[label] = new(node)
		}
		n = n.children[label]
	}
	return n
}

// Of says who can read what a host is sent.
func (c *Classes) Of(host string) Class { return c.root.classOf(Normal(host)) }

// classOf returns the class of the host that has these labels before the node's domain.
func (n *node) classOf(labels string) Class {
	if labels == "" {
		return n.exact
	}
	class := n.below
	rest, label := cutLastLabel(labels)
	for _, key := range [...]string{label, anyLabel, anyRegion} {
		if child := n.children[key]; child != nil && labelFits(key, label) {
			raise(&class, child.classOf(rest))
		}
	}
	return class
}
