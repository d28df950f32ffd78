package api

import (
	"time"

	"vigil/policy"
)

// The routes of the project around a folder.
const (
	CheckProject Call[Checking, Outlook]      = "check-project"
	FileHosts    Call[FileInProject, Outlook] = "file-hosts" // only its project and hosts are set
	Allow        Call[Allowing, []Approval]   = "allow"
	RevokeHost   Call[Withdrawal, []Approval] = "revoke-host"
)

// Place is where a command was given.
type Place struct {
	// Folder is absolute.
	Folder string `json:"folder"`
	// UID is the user whose project it is. Only root may name another than the caller.
	UID uint32 `json:"uid"`
}

// Checking asks what agents would meet in a project.
type Checking struct {
	Place
	// Exported are the names of the shell's variables that hold secrets.
	Exported []string `json:"exported,omitempty"`
}

// FileInProject asks for the hosts that one file names, whoever wrote it.
type FileInProject struct {
	Place
	Path string `json:"path"`
}

// Outlook is what agents would meet in a project. It holds no values.
type Outlook struct {
	Project policy.Project `json:"project"`
	// WorkTree is the project's folder around the place. The paths of files are relative to it.
	WorkTree string `json:"work_tree"`
	// Protected are the project's sources, and those that are joined to it.
	Protected []ProtectedSource `json:"protected"`
	Hosts     []NamedHost       `json:"hosts"`
	// Vetoes are the secrets from elsewhere that the project's programs would hold, and that are not joined to it.
	Vetoes []Veto `json:"vetoes"`
	// StandIns are those for which they get stand-ins, and Withheld the variables that they do not get.
	StandIns []Veto   `json:"stand_ins,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
	// Partial is set if the project is too large for all its code to be read.
	Partial bool `json:"partial,omitempty"`
}

// ProtectedSource is one of a project's sources.
type ProtectedSource struct {
	Label string `json:"label"`
	// Secrets are the names of its secrets.
	Secrets []string `json:"secrets"`
}

// Standing says what would become of a connection to a host, by a program that holds the project's secrets.
type Standing string

// The standings. The first four let it through.
const (
	StandingHome     Standing = "home"
	StandingApproved Standing = "approved"
	StandingDeadEnd  Standing = "dead_end"
	// StandingBrokered is a shared service at which only the user's own account can be reached.
	StandingBrokered Standing = "brokered"
	// StandingAsked is a host that approving the code would let through. The rest are approved only by name.
	StandingAsked Standing = "asked"
	// StandingShared is a service where anyone can have an account.
	StandingShared Standing = "shared"
	// StandingAgents is a host that no person is known to have written.
	StandingAgents Standing = "agents"
	// StandingBuilt is the end of a name that the code puts together as it runs.
	StandingBuilt Standing = "built"
)

// NamedHost is a host that code names.
type NamedHost struct {
	Host     string   `json:"host"`
	Standing Standing `json:"standing"`
	// Files are the first few of the FileCount that name it.
	Files     []string `json:"files"`
	FileCount int      `json:"file_count"`
}

// Veto is a secret that keeps whatever holds it from the project's hosts. It has a Variable or a Path.
type Veto struct {
	Variable string `json:"variable,omitempty"`
	Path     string `json:"path,omitempty"`
}

// Allowing approves hosts for a project, and joins secrets to it.
type Allowing struct {
	Checking
	Hosts []string `json:"hosts,omitempty"`
	// OnlyIfNeeded passes over the hosts that the project may reach as it is.
	OnlyIfNeeded bool   `json:"only_if_needed,omitempty"`
	Join         []Veto `json:"join,omitempty"`
	Once         bool   `json:"once"`
	// For is how long it lasts, or 0 until it is revoked.
	For time.Duration `json:"for"`
}

// Withdrawal revokes the approvals of a host: those for the project around a place, and those for no project.
type Withdrawal struct {
	Place
	Host string `json:"host"`
}
