// Package rootonly checks that nobody but root can change a file. What a user can change, their agent can.
package rootonly

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's limit on the symbolic links in one path.
const maxLinks = 40

// Error says why a program cannot be trusted.
type Error struct {
	Program string
	// Path is the program, or the folder or link on the way to it, that is at fault.
	Path string
	// Fault completes a sentence about Path.
	Fault string
}

func (e *Error) Error() string {
	return fmt.Sprintf("an agent could replace %s, since %s %s; install VIGIL where only root can write, "+
		"as the packages, `sudo ./install` and `make install` do by default, and run it from there", e.Program, e.Path, e.Fault)
}

// Check returns an [*Error] for the first of the programs that anyone but root could change, replace or,
// if it is missing, supply. It looks at every folder and link on the way, so only root can outdate its answer.
func Check(programs ...string) error {
	for _, program := range programs {
		path, fault, err := firstFault(program)
		if err != nil {
			return fmt.Errorf("checking who can change %s: %w", program, err)
		}
		if fault != "" {
			return &Error{Program: program, Path: path, Fault: fault}
		}
	}
	return nil
}

// CheckChildren is Check for programs that this one is about to start. It passes if this program can itself
// be replaced, as one built in a checkout can: whoever could change the children has no need to.
func CheckChildren(programs ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if _, replaceable := errors.AsType[*Error](Check(self)); replaceable {
		return nil
	}
	return Check(programs...)
}

// firstFault follows a path as the kernel does, and stops at the first part that is not root's alone.
func firstFault(program string) (path, fault string, err error) {
	if !filepath.IsAbs(program) {
		dir, err := unix.Getwd()
		if err != nil {
			return "", "", err
		}
		program = dir + "/" + program
	}
	dir, links := "/", 0
	for names := strings.Split(program, "/"); len(names) > 0; {
		path, names = filepath.Join(dir, names[0]), names[1:] // dir has no links, so Join can resolve ".."
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); errors.Is(err, fs.ErrNotExist) {
			err = unix.Lstat(dir, &stat)
			return dir, OtherWriters(dir, &stat), err // a sticky folder does not keep others from adding it
		} else if err != nil {
			return "", "", err
		}
		kind := stat.Mode & unix.S_IFMT
		switch {
		case stat.Uid != 0:
			return path, fmt.Sprintf("belongs to user %d", stat.Uid), nil
		case kind == unix.S_IFLNK:
			target, err := os.Readlink(path)
			if links++; links > maxLinks {
				err = unix.ELOOP
			}
			if err != nil {
				return "", "", err
			}
			if names = append(strings.Split(target, "/"), names...); filepath.IsAbs(target) {
				dir = "/"
			}
			continue
		case kind == unix.S_IFDIR && stat.Mode&unix.S_ISVTX != 0:
			// As in /tmp, others can write, but cannot rename or remove what is root's.
		default:
			if fault := OtherWriters(path, &stat); fault != "" {
				return path, fault, nil
			}
		}
		dir = path
	}
	return "", "", nil
}

// OtherWriters says who can write a file or folder beside its owner and root. It is "" if nobody can.
func OtherWriters(path string, stat *unix.Stat_t) string {
	switch {
	case stat.Mode&unix.S_IWOTH != 0:
		return "can be written by every user"
	case stat.Mode&unix.S_IWGRP == 0: // with an access list, this bit caps all of its entries
		return ""
	case hasAccessList(path):
		return "can be written through its access list"
	case stat.Gid != 0 && !isEmptyGroup(int(stat.Gid)):
		return fmt.Sprintf("can be written by group %d", stat.Gid)
	}
	return ""
}

func hasAccessList(path string) bool {
	size, err := unix.Getxattr(path, "system.posix_acl_access", nil)
	return err == nil && size > 0
}

// isEmptyGroup reports whether a group is one of this machine's with no member but root, as Debian's staff,
// which can write /usr/local, usually is. The members of a directory service's group cannot be known.
func isEmptyGroup(gid int) bool {
	groups, groupsErr := user.ParseGroupFileFilter("/etc/group", func(g user.Group) bool { return g.Gid == gid })
	primary, usersErr := user.ParsePasswdFileFilter("/etc/passwd", func(u user.User) bool { return u.Gid == gid && u.Uid != 0 })
	hasMembers := slices.ContainsFunc(groups, func(g user.Group) bool {
		return slices.ContainsFunc(g.List, func(name string) bool { return name != "root" })
	})
	return groupsErr == nil && usersErr == nil && len(groups) > 0 && !hasMembers && len(primary) == 0
}
