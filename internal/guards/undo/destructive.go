package undo

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/support/lazy"
	"vigil/internal/support/shell"
)

// destructive matches, by program, the arguments with which it discards a work tree's files or changes.
var destructive = map[string]func() *regexp.Regexp{
	"rm": anything, "unlink": anything, "shred": anything, "truncate": anything, "mv": anything, "rimraf": anything,
	"dd":    lazy.Regexp(` of=`),
	"find":  lazy.Regexp(` -delete | -exec(dir)? (\S*/)?(rm|shred|sed|mv) `),
	"sed":   inPlace,
	"perl":  inPlace,
	"rsync": lazy.Regexp(` --(delete|remove-source)`),
	"git":   lazy.Regexp(` (clean|restore|rm) | (reset|checkout|switch)( .*)? (--hard|--force|-f|--discard-changes|--|\.) `),
}

var (
	anything = lazy.Regexp(``)
	inPlace  = lazy.Regexp(` (-[a-zA-Z]*i\S*|--in-place\S*) `)
)

// Destructive reports whether a shell command looks as if it would discard work.
func Destructive(command shell.Analysis) bool {
	return slices.ContainsFunc(command.Commands, func(words []string) bool {
		if len(words) == 0 {
			return false
		}
		pattern := destructive[path.Base(words[0])]
		return pattern != nil && pattern().MatchString(" "+strings.Join(words[1:], " ")+" ")
	})
}
