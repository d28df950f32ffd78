package rootonly

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"vigil/e2e/space"
)

// machine is laid out on a file system of the test's own. Group 50 is empty, and 51 and 52 have the user 1000.
const machine = `
umask 022
mkdir -p /mnt/usr/bin /mnt/home && touch /mnt/usr/bin/vigil /mnt/home/vigil && chown 1000 /mnt/home
printf 'staff:x:50:\nlisted:x:51:root,dev\nprimary:x:52:\n' >/mnt/group && mount --bind /mnt/group /etc/group
printf 'dev:x:1000:52::/:\n' >/mnt/passwd && mount --bind /mnt/passwd /etc/passwd
cd /mnt
`

// inMachine runs a job in that machine, after a change to it.
func inMachine(t *testing.T, change string, job func() error) error {
	t.Helper()
	if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
		t.Skip("needs root; run `make test`")
	}
	private, err := space.New(unix.CLONE_NEWNS)
	if err != nil {
		t.Fatal(err)
	}
	defer private.Close()
	var out []byte
	if err := private.Do(func() (err error) {
		if err = unix.Mount("none", "/mnt", "tmpfs", 0, "mode=755"); err == nil {
			out, err = exec.Command("sh", "-ec", machine+change).CombinedOutput()
		}
		return err
	}); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return private.Do(job)
}

func TestOnlyWhatIsRootsAlonePasses(t *testing.T) {
	for _, test := range []struct{ change, want string }{
		{"true", ""},
		{"chown 1000 usr/bin/vigil", "/mnt/usr/bin/vigil belongs to user 1000"},
		{"chown 1000 usr", "/mnt/usr belongs to user 1000"},
		{"chmod 666 usr/bin/vigil", "/mnt/usr/bin/vigil can be written by every user"},
		{"chmod 1666 usr/bin/vigil", "/mnt/usr/bin/vigil can be written by every user"},
		{"chmod 777 usr", "/mnt/usr can be written by every user"},

		{"chmod 1777 usr usr/bin", ""},
		{"chmod 1777 usr; chown 1000 usr", "/mnt/usr belongs to user 1000"},
		{"rm usr/bin/vigil", ""},
		{"rm usr/bin/vigil; chmod 1777 usr/bin", "/mnt/usr/bin can be written by every user"},

		{"chmod 775 usr", ""},
		{"chgrp 51 usr", ""},
		{"chmod 2775 usr; chgrp 50 usr", ""},
		{"chmod 2775 usr; chgrp 51 usr", "/mnt/usr can be written by group 51"},
		{"chmod 2775 usr; chgrp 52 usr", "/mnt/usr can be written by group 52"},
		{"chmod 2775 usr; chgrp 53 usr", "/mnt/usr can be written by group 53"},

		{"mv usr real; ln -s real usr", ""},
		{"ln -sf ../../home/vigil usr/bin/vigil", "/mnt/home belongs to user 1000"},
		{"mv usr real; ln -s /mnt/real home/link; ln -s /mnt/home/link usr", "/mnt/home belongs to user 1000"},
		{"mv usr real; ln -s real usr; chown -h 1000 usr; chmod 1777 .", "/mnt/usr belongs to user 1000"},
		{"rm usr/bin/vigil; ln -s vigil usr/bin/vigil", "too many levels"},
	} {
		err := inMachine(t, test.change, func() error { return Check("/mnt/usr/bin/vigil") })
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("after %s: got %v, want %q", test.change, err, test.want)
		}
	}
}

func TestAnAccessListCounts(t *testing.T) {
	// The kernel's form of u::rwx,u:1000:rwx,g::r-x,m::rwx,o::r-x.
	list := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{0x01, 7, 0}, {0x02, 7, 1000}, {0x04, 5, 0}, {0x10, 7, 0}, {0x20, 5, 0}} {
		list = binary.LittleEndian.AppendUint32(list, entry[0]|entry[1]<<16)
		list = binary.LittleEndian.AppendUint32(list, entry[2])
	}
	err := inMachine(t, "true", func() error {
		return errors.Join(unix.Setxattr("/mnt/usr", "system.posix_acl_access", list, 0), Check("/mnt/usr/bin/vigil"))
	})
	if errors.Is(err, unix.EOPNOTSUPP) {
		t.Skip("this kernel's tmpfs has no access lists")
	}
	if err == nil || !strings.Contains(err.Error(), "/mnt/usr can be written through its access list") {
		t.Errorf("got %v", err)
	}
}
