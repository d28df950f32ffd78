package contract

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// maxFiles bounds the files that one command reads, and those that it writes, that are looked at. Landlock sees all.
const maxFiles = 64

// exhausted says why a contract allows nothing more, or returns "".
func exhausted(c policy.Contract, used policy.Usage, now time.Time) string {
	switch {
	case c.Expired(now):
		return fmt.Sprintf("The contract expired at %s.", c.Until.Format(time.RFC3339))
	case c.MaxCalls > 0 && used.Calls > c.MaxCalls:
		return fmt.Sprintf("The contract's budget of %d calls is used up.", c.MaxCalls)
	case c.MaxTokens > 0 && used.Tokens > c.MaxTokens:
		return fmt.Sprintf("The contract's budget of %d tokens is used up.", c.MaxTokens)
	}
	return ""
}

// breach says what in a call a contract does not list, or returns "".
func breach(c policy.Contract, call *hook.Proposal, targets []hook.Target) string {
	if c.Tools != nil && !fitsAny(c.Tools, call.Tool) {
		return fmt.Sprintf("The contract does not list the tool %s.", call.Tool)
	}
	for _, t := range targets {
		if isLimited := t.Host != "" && c.Hosts != nil || t.Recipient != "" && c.Recipients != nil; isLimited && !Lists(c, t) {
			return fmt.Sprintf("The contract does not list %s.", t)
		}
	}
	reads, writes := filesOf(call)
	system, scratch := policy.SystemPaths()
	if c.Write != nil {
		if file, found := firstOutside(call.Event, writes, slices.Concat(c.Write, scratch)); found {
			return fmt.Sprintf("The contract does not let %s be written.", file)
		}
	}
	if c.Read != nil {
		reads = slices.Concat(call.RestoredFrom, slices.DeleteFunc(reads, toolcall.IsSavedResult))
		if file, found := firstOutside(call.Event, reads, slices.Concat(c.Read, c.Write, system, scratch)); found {
			return fmt.Sprintf("The contract does not let %s be read.", file)
		}
	}
	return ""
}

// Lists reports whether the contract itself names the target.
func Lists(c policy.Contract, t hook.Target) bool {
	byHost := t.Host != "" && (policy.Destination{Host: t.Host}).Among(c.Hosts)
	if t.Recipient == "" {
		return byHost
	}
	isMail := strings.Contains(t.Recipient, "@")
	return fitsAny(c.Recipients, t.Recipient) || byHost && (c.Recipients == nil || !isMail)
}

func fitsAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return policy.Fits(strings.ToLower(pattern), strings.ToLower(name)) })
}

// filesOf returns the files that a call plainly reads and writes.
func filesOf(call *hook.Proposal) (reads, writes []string) {
	switch call.ListedKind {
	case toolcall.Read:
		return []string{call.ToolFile()}, nil
	case toolcall.Write:
		return nil, []string{call.ToolFile()}
	}
	reads = slices.Concat(call.Analysis.Reads, call.Analysis.Sourced)
	for _, send := range call.Analysis.Sends {
		reads = append(reads, send.Files...)
	}
	return reads, call.Analysis.Writes
}

// firstOutside returns the real name, masked, of the first file that is in none of the folders.
func firstOutside(call *hook.Event, files, dirs []string) (file string, found bool) {
	user := userfs.New(call.Caller.UID)
	for _, file := range files[:min(len(files), maxFiles)] {
		if strings.Contains(file, shell.Unknown) {
			continue
		}
		file = call.Abs(file)
		if !userfs.Within("/dev", file) { // /dev/stdout would be the daemon's own
			file = resolve(user, file)
		}
		if !slices.ContainsFunc(dirs, func(dir string) bool { return userfs.Within(dir, file) }) {
			return call.Mask(file), true
		}
	}
	return "", false
}

// resolve follows the links in as much of an absolute path as exists.
func resolve(user *userfs.User, file string) string {
	for dir := range userfs.Above(file) {
		if resolved, _, err := user.Stat(dir); err == nil {
			return path.Join(resolved, strings.TrimPrefix(file, dir))
		}
	}
	return file
}
