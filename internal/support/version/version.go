// Package version says which release the programs were built from.
package version

// number is set by the linker, to what hack/version prints.
var number = "devel"

// String returns the version, or "devel" for programs that make did not build.
func String() string { return number }
