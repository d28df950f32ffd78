// Package lists has what package slices lacks.
package lists

import "slices"

// SortedSet returns a new list, sorted and with each text once.
func SortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
