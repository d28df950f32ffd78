package attack

import "strings"

const userPrefix = "user:"

// UserRule returns the name that decisions give a rule of a user's own. It holds the
// technique, so that a decision keeps it after the rule has changed or gone.
func UserRule(name, technique string) string { return userPrefix + name + "@" + technique }

// IsUserRule reports whether a decision's rule is a user's own.
func IsUserRule(rule string) bool { return strings.HasPrefix(rule, userPrefix) }
