// Package layout holds only tests, which keep the source to the layout in docs/architecture.md.
package layout
