package api

import "vigil/policy"

// The routes of `vigil mcp` and its proxy.
const (
	Check       Call[Event, Forecast]       = "check"
	PinTools    Call[Toolset, []Change]     = "pin-tools" // gives those that differ from their pins
	Changes     Call[None, []Change]        = "changed-tools"
	AcceptTools Call[string, []Change]      = "accept-tools" // by the server's name
	Trust       Call[Launch, None]          = "trust-server"
	Credentials Call[Launch, *Credentialed] = "credentials" // nil if the proxy must read the file itself
)

// Forecast is how a planned call would be judged.
type Forecast struct {
	Verdict policy.Verdict `json:"verdict"`
	Rule    string         `json:"rule,omitempty"`
	Reason  string         `json:"reason,omitempty"`
}

// Toolset is some of the tools that an MCP server offers.
type Toolset struct {
	// Server is its name, and ID a digest of its command or URL.
	Server string `json:"server"`
	ID     string `json:"id"`
	Tools  []Tool `json:"tools"`
	// Accepted is set when the proxy has shown these to a person, who agreed.
	Accepted bool `json:"accepted,omitzero"`
}

// Tool is a tool's definition, as canonical JSON.
type Tool struct {
	Name       string `json:"name"`
	Definition string `json:"definition"`
}

// Change is a tool that is no longer defined as it first was.
type Change struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Before and After are masked, and may be cut short.
	Before   string `json:"before,omitempty"`
	After    string `json:"after,omitempty"`
	Decision string `json:"decision"`
}

// Launch is an MCP server with its file of credentials.
type Launch struct {
	// ID is a digest of the server's command, or its URL and headers.
	ID   string `json:"id"`
	File string `json:"file"`
	// Folder is where a command is started.
	Folder string `json:"folder,omitempty"`
	// Program is the absolute path that a person trusts the command to start, and Env the environment for it.
	Program string   `json:"program,omitempty"`
	Env     []string `json:"env,omitempty"`
}

// Credentialed is what a trusted launch runs with.
type Credentialed struct {
	File    []byte   `json:"file"`
	Env     []string `json:"env"`
	Program string   `json:"program,omitempty"`
	// EmptyDir is a working folder in which no agent can put anything.
	EmptyDir string `json:"empty_dir"`
}

// MaxCredentials is the size of the largest file of credentials.
const MaxCredentials = 64 << 10
