package api

import "vigil/policy"

// The routes of sources and derived files.
const (
	Secrets Call[None, []Protected]  = "secrets"
	Forget  Call[string, None]       = "forget" // by absolute path
	Review  Call[string, Adoption]   = "review" // by absolute path
	Adopt   Call[Adopting, Adoption] = "adopt"
)

// Protected is what VIGIL watches for one user. It holds no values.
type Protected struct {
	UID     uint32        `json:"uid"`
	Sources []Source      `json:"sources"`
	Derived []DerivedFile `json:"derived"`
}

// Source is a source, with the place where its file is now.
type Source struct {
	policy.Source
	Path string `json:"path,omitempty"`
}

// DerivedFile is a file that exposes its readers to other sources.
type DerivedFile struct {
	Path    string   `json:"path"`
	Sources []string `json:"sources"`
	// Carries is set if a fingerprint is in it.
	Carries bool `json:"carries"`
}

// Adopting makes what agents wrote in a file or a folder the person's.
type Adopting struct {
	Path string `json:"path"`
	// Version is that of the Review which the person saw.
	Version string `json:"version"`
}

// Adoption is what agents wrote in a file or a folder, which a person can make
// their own. It holds no secret.
type Adoption struct {
	Path string `json:"path"`
	// Files are the sources, start-up files and configuration in which agents said something.
	Files []AdoptedFile `json:"files,omitempty"`
	// Code names the first of the CodeCount other files that agents wrote.
	Code      []string `json:"code,omitempty"`
	CodeCount int      `json:"code_count,omitzero"`
	// Derived counts those of the other files that are derived too, and stay so.
	Derived int `json:"derived,omitzero"`
	// Version changes with any of the files.
	Version string `json:"version"`
}

// AdoptedFile is what agents said in one file.
type AdoptedFile struct {
	Path string `json:"path"`
	// Hosts become homes for all the file's secrets.
	Hosts []string `json:"hosts,omitempty"`
	// Secrets are those that an agent wrote, copied in or renamed.
	Secrets []AdoptedSecret `json:"secrets,omitempty"`
	// Settings are a keeper's settings and a start-up file's variables.
	Settings []string `json:"settings,omitempty"`
}

// AdoptedSecret is a secret with the homes that it gains, and gives to the file.
type AdoptedSecret struct {
	Name  string   `json:"name"`
	Homes []string `json:"homes,omitempty"`
	// From is the source that an agent copied it from.
	From string `json:"from,omitempty"`
}
