// Package userfs opens, reads and walks files with one user's rights, so that a
// daemon that runs as root learns nothing on a user's behalf that the user
// could not. It opens only regular files for reading, so a FIFO or a device
// never blocks it. Without root it serves the process's own user.
package userfs

import (
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const nogroup = 65534

// User is one user's view of the file system. It is safe for concurrent use.
type User struct {
	UID uint32
	// Home is the home in the user database, or "" if the user is not in it.
	Home   string
	gid    int
	groups []int
}

// New looks the user up. One that the database lacks has no group's rights.
func New(uid uint32) *User {
	u := &User{UID: uid, gid: nogroup}
	entry, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return u
	}
	u.Home = entry.HomeDir
	if gid, err := strconv.Atoi(entry.Gid); err == nil {
		u.gid = gid
	}
	names, _ := entry.GroupIds() // without them the user only has fewer rights
	for _, name := range names {
		if gid, err := strconv.Atoi(name); err == nil {
			u.groups = append(u.groups, gid)
		}
	}
	return u
}

// Groups returns the user's primary group, and all that they are in.
func (u *User) Groups() (primary int, all []int) { return u.gid, slices.Clone(u.groups) }

// Sandbox returns the attributes that start a program as the user and, given
// root, with no network.
func (u *User) Sandbox() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		attr.Credential = &syscall.Credential{Uid: u.UID, Gid: uint32(u.gid)}
		attr.Cloneflags = unix.CLONE_NEWNET
	}
	return attr
}

// as runs do on a thread that has the user's file system rights.
func (u *User) as(do func() error) error {
	self := os.Geteuid()
	if self == int(u.UID) {
		return do()
	}
	if self != 0 {
		return fmt.Errorf("only root can read the files of user %d: %w", u.UID, os.ErrPermission)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	groups, err := unix.Getgroups()
	if err != nil {
		return fmt.Errorf("list own groups: %w", err)
	}
	defer func() {
		if err := become(self, os.Getegid(), groups); err != nil {
			panic(fmt.Sprintf("userfs: a thread is stuck with the rights of user %d: %v", u.UID, err))
		}
	}()
	if err := become(int(u.UID), u.gid, u.groups); err != nil {
		return fmt.Errorf("take the rights of user %d: %w", u.UID, err)
	}
	return do()
}

// become changes the calling thread alone, which package syscall would not.
func become(uid, gid int, groups []int) error {
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	if err := unix.Setfsgid(gid); err != nil {
		return err
	}
	if err := unix.Setfsuid(uid); err != nil {
		return err
	}
	// setfsuid reports no failure; an invalid id reads the current one back.
	if now, _ := unix.SetfsuidRetUid(-1); now != uid {
		return unix.EPERM
	}
	return nil
}
