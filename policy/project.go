package policy

import (
	"slices"
	"strings"
)

// Project names a repository, with its work trees and the person's other clones of it, or else a folder.
// The zero value is no project.
type Project struct {
	// Root is the folder, or the repository's main work tree.
	Root string `json:"root"`
	// Remote is the host and path that the person cloned it from, if any.
	Remote string `json:"remote,omitempty"`
}

// Exists is false of the zero value.
func (p Project) Exists() bool { return p.Root != "" }

// Is reports whether both name one project.
func (p Project) Is(other Project) bool {
	return p.Exists() && (p.Root == other.Root || p.Remote != "" && p.Remote == other.Remote)
}

// ProjectHosts are where any of a project's secrets may go. A nil one has none.
type ProjectHosts struct {
	// Homes are those of its secrets, and Named the hosts that a person named beside them.
	Homes []string `json:"homes,omitempty"`
	Named []string `json:"named,omitempty"`
	// Approved are the hosts that a person approved for it.
	Approved []string `json:"approved,omitempty"`
}

// Admits reports whether the destination is one of the project's. Where anyone can publish, that takes an approval.
func (h *ProjectHosts) Admits(to Destination) bool {
	return h != nil && (h.approves(to) || to.isBucketAmong(h.Named) ||
		!to.Public && (to.Among(h.Homes) || to.atOrUnder(h.Named)))
}

// approves covers "www." before an approved name too, since sites redirect there.
func (h *ProjectHosts) approves(to Destination) bool {
	if h == nil {
		return false
	}
	site, isWWW := strings.CutPrefix(to.Host, "www.")
	return to.Among(h.Approved) || isWWW && !to.Shared && slices.Contains(h.Approved, site)
}

// With returns the hosts of both, and changes neither.
func (h *ProjectHosts) With(other *ProjectHosts) *ProjectHosts {
	if h == nil {
		return other
	}
	return &ProjectHosts{
		Homes: slices.Concat(h.Homes, other.Homes), Named: slices.Concat(h.Named, other.Named), Approved: slices.Concat(h.Approved, other.Approved),
	}
}

// Workplace is the project in which a sender's agent was started. The zero value is none.
type Workplace struct {
	Project Project
	Hosts   *ProjectHosts
}
