package config

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"vigil/internal/support/lazy"
	"vigil/policy"
)

const (
	// MaxContract is the size of the largest contract file.
	MaxContract = 32 << 10
	// maxHostBytes lets the hosts fit in the note that the kernel keeps of each call.
	maxHostBytes = 2000
)

type contract policy.Contract

// ParseContract reads an execution contract. Its error is a *Mistake that names file.
func ParseContract(file string, data []byte) (policy.Contract, error) {
	if len(data) > MaxContract {
		return policy.Contract{}, &Mistake{File: file, Text: fmt.Sprintf("larger than %d KiB", MaxContract>>10)}
	}
	c, err := decode[contract](file, data)
	if err != nil {
		return policy.Contract{}, err
	}
	// A budget of nothing would read as no budget.
	if at := emptyBudget().FindSubmatchIndex(data); at != nil {
		line := 1 + bytes.Count(data[:at[2]], []byte("\n"))
		return policy.Contract{}, &Mistake{file, line, string(data[at[2]:at[3]]) + " must be at least 1; leave it out for no limit"}
	}
	c.File = file
	return policy.Contract(c), nil
}

var emptyBudget = lazy.Regexp(`(?m)^[\x{feff} \t"']*(max_calls|max_tokens)["']?\s*=\s*(-|\+?0\b)`)

var hostPattern = lazy.Regexp(`^(\*\.)?[\w-]+(\.[\w-]+)*\.?$|^\[?[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\]?$|^deputy:[\w-]+$`)

func (c contract) validate() error {
	for _, pattern := range slices.Concat(c.Tools, c.Recipients) {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("%q is not a valid pattern", pattern)
		}
	}
	size := 0
	for _, host := range c.Hosts {
		if !hostPattern().MatchString(host) {
			return fmt.Errorf("host %q is not a name, an address or *.NAME; leave out any scheme, port or path", host)
		}
		if size += len(host) + len(`"",`); size > maxHostBytes {
			return fmt.Errorf("host %q is past the limit of %d bytes of hosts", host, maxHostBytes)
		}
	}
	for _, file := range slices.Concat(c.Read, c.Write) {
		if file == "" || strings.ContainsAny(file, "*?\x00") || file[0] == '~' && file != "~" && file[1] != '/' {
			return fmt.Errorf("path %q must name one file or folder; a folder covers all that is under it", file)
		}
	}
	for _, effect := range c.Approve {
		if !slices.Contains(policy.Effects(), effect) {
			return fmt.Errorf("approve %q is none of %v", effect, policy.Effects())
		}
	}
	_, err := policy.Contract(c).Expiry(time.Now())
	return err
}
