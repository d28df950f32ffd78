package graph

import "context"

// addition is what a feature adds to the graph, from a file of its own.
type addition struct {
	// writes are its write queries. They run in this order, after those of writeOrder.
	writes []string
	// history are its labels that retention prunes, by their time property.
	history []string
	// facts has a zero value of each of its Fact types, and load reads them all at start.
	facts []Fact
	load  func(context.Context, *Graph, *Facts) error
}

func additions() []addition {
	return []addition{hopsAddition(), contractsAddition(), harmAddition(), rulesAddition(), askingAddition()}
}

// A Fact is a feature's record that later verdicts depend on. It is durable
// before it is acknowledged, and outlives history.
type Fact interface {
	Record
	// Slot says what the fact is about. A later fact replaces the one of its kind
	// and id, or withdraws it if dropped is set.
	Slot() (kind, id string, dropped bool)
}

// FactTypes returns a zero value of each type of Fact.
func FactTypes() (types []Fact) {
	for _, a := range additions() {
		types = append(types, a.facts...)
	}
	return types
}
