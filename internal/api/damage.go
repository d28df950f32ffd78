package api

// The routes for mass destruction. A call is given by the id of a decision about it, or of its tool use.
const (
	Thaw     Call[Thawing, Thawed]        = "thaw"
	Canaries Call[CanaryChange, []string] = "canaries"
)

// Thawing answers for a frozen call.
type Thawing struct {
	// Call can be empty while only one is frozen.
	Call string `json:"call"`
	Kill bool   `json:"kill"`
}

// Thawed is the call that was answered for.
type Thawed struct {
	Summary   string `json:"summary"`
	Processes int    `json:"processes"`
}

// CanaryChange adds and removes the caller's canaries, by absolute path. The answer lists all that are left.
type CanaryChange struct {
	Add    []string `json:"add"`
	Remove []string `json:"remove"`
}
