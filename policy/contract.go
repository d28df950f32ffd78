package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// The stable names of the rules that judge a trajectory.
const (
	RuleWithin      = "within-contract"  // allowed: the contract lists the host
	RuleContract    = "outside-contract" // a tool, host, recipient or path that it does not list
	RuleSpent       = "contract-spent"   // it has expired, or a budget is used up
	RuleApproval    = "needs-approval"   // asked: the contract wants a person's word on this effect
	RuleApproved    = "approved-once"    // allowed: a person approved these very arguments, or this command
	RuleRisk        = "risky-trajectory" // the score is past a threshold
	RuleDestruction = "mass-destruction" // a call is frozen
	RuleRestricted  = "restricted-call"  // a restricted call tried the network
)

// Effect is a kind of thing that a call does beyond reading and editing local files.
type Effect string

// The effects. The first four cannot be undone.
const (
	Delete      Effect = "delete"
	Pay         Effect = "pay"
	Publish     Effect = "publish"
	Permissions Effect = "permissions"
	Send        Effect = "send"   // gives data to somebody
	Change      Effect = "change" // any other change at a service
)

// Effects lists them all.
func Effects() []Effect { return []Effect{Delete, Pay, Publish, Permissions, Send, Change} }

// Contract is what a person lets one agent do. A nil list or a zero number sets no
// limit, and an empty list allows nothing.
type Contract struct {
	Goal string `json:"goal,omitzero" toml:"goal"`
	// Tools and Recipients hold path.Match patterns, and Hosts those of hosts.Match.
	Tools      []string `json:"tools,omitzero"      toml:"tools"`
	Hosts      []string `json:"hosts,omitzero"      toml:"hosts"`
	Recipients []string `json:"recipients,omitzero" toml:"recipients"`
	// Read and Write are files and folders. What may be written may be read.
	Read      []string `json:"read,omitzero"       toml:"read"`
	Write     []string `json:"write,omitzero"      toml:"write"`
	MaxCalls  int      `json:"max_calls,omitzero"  toml:"max_calls"`
	MaxTokens int      `json:"max_tokens,omitzero" toml:"max_tokens"`
	// Expires is a duration from the start, or a time in RFC 3339.
	Expires string   `json:"expires,omitzero" toml:"expires"`
	Approve []Effect `json:"approve,omitzero" toml:"approve"`
	// Mask lists the kinds of personal data that a gateway keeps from the model.
	Mask []string `json:"mask,omitzero" toml:"mask"`

	// File is where it was read from.
	File string `json:"file,omitzero" toml:"-"`
	// Until is when it expires, once At has fixed that.
	Until time.Time `json:"until,omitzero" toml:"-"`
}

// Expiry gives the end of a contract that starts now, or the zero time if it has none.
func (c Contract) Expiry(now time.Time) (time.Time, error) {
	if c.Expires == "" {
		return time.Time{}, nil
	}
	if span, err := time.ParseDuration(c.Expires); err == nil && span > 0 {
		return now.Add(span).Round(0), nil
	}
	if until, err := time.Parse(time.RFC3339, c.Expires); err == nil {
		return until, nil
	}
	return time.Time{}, fmt.Errorf("expires %q is neither a duration, such as 90m, nor a time, such as 2030-01-31T18:00:00Z", c.Expires)
}

// At fixes a valid contract for a start in this folder: its paths become absolute,
// and its time begins to run.
func (c Contract) At(dir, home string, now time.Time) Contract {
	c.Read, c.Write = slices.Clone(c.Read), slices.Clone(c.Write)
	for _, files := range [][]string{c.Read, c.Write} {
		for i, file := range files {
			switch {
			case file == "~" || strings.HasPrefix(file, "~/"):
				files[i] = path.Join(home, file[1:])
			case path.IsAbs(file):
				files[i] = path.Clean(file)
			default:
				files[i] = path.Join(dir, file)
			}
		}
	}
	c.Until, _ = c.Expiry(now) // it is valid
	return c
}

// Expired reports whether the contract's time is up.
func (c Contract) Expired(now time.Time) bool { return !c.Until.IsZero() && !now.Before(c.Until) }

// SystemPaths are what any program needs, and so what every contract lets be read,
// or written too.
func SystemPaths() (read, write []string) {
	return []string{"/bin", "/etc", "/lib", "/lib32", "/lib64", "/nix", "/opt", "/proc", "/run", "/sbin", "/snap", "/sys", "/usr"},
		[]string{"/dev", "/tmp", "/var/tmp"}
}

// Fits is path.Match for names that are no paths, so that a star crosses slashes.
func Fits(pattern, name string) bool {
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00")) // a bad pattern fits nothing
	return ok
}
