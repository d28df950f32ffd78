package api

import "vigil/policy"

// The routes of execution contracts.
const (
	// Begin has the calling process guarded, under the contract given or else the project's default. It
	// gives the one in force, if any.
	Begin Call[Beginning, Begun] = "begin"
	// SetContract sets a project's default, or with no File withdraws it.
	SetContract Call[ContractFile, None] = "set-contract"
	Contracts   Call[None, []Held]       = "contracts"
)

// ContractFile is a contract as its user wrote it, for a start in Dir.
type ContractFile struct {
	File string `json:"file,omitzero"`
	Text []byte `json:"text,omitzero"`
	Dir  string `json:"dir"`
	Home string `json:"home"`
}

// Beginning asks for the calling process to be guarded, under a contract.
type Beginning struct {
	ContractFile
	AsCall bool `json:"as_call"`
	// Argv is what the process is about to become.
	Argv []string `json:"argv,omitzero"`
}

// Begun is the state in which a guarded process starts.
type Begun struct {
	Observing bool             `json:"observing"`
	Contract  *policy.Contract `json:"contract,omitzero"`
	// Set are the assignments that a call makes to its own environment, and Withheld the names that it, or an agent's calls, lack.
	Set      []string `json:"set,omitzero"`
	Withheld []string `json:"withheld,omitzero"`
}

// Held is a contract that the daemon holds: a project's default, or a running agent's.
type Held struct {
	UID      uint32          `json:"uid"`
	Project  string          `json:"project,omitzero"`
	PID      int             `json:"pid,omitzero"`
	Contract policy.Contract `json:"contract"`
	Used     policy.Usage    `json:"used,omitzero"`
}
