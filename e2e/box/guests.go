package box

import (
	"fmt"
	"net"
	"syscall"
)

// Guest is Human for another user, who works in home.
func (b *Box) Guest(uid uint32, home, command string) (string, error) {
	cmd := b.command(userGroup, []string{"HOME=" + home}, "sh", "-c", command)
	cmd.Dir, cmd.SysProcAttr.Credential = home, &syscall.Credential{Uid: uid, Gid: uid}
	p, err := b.start(userGroup, cmd)
	if err != nil {
		return "", err
	}
	err = p.wait()
	return p.printed(), err
}

// As runs a shell command as any user, outside the daemon's scope, and returns what it printed.
func (b *Box) As(uid int, command string) (string, error) {
	return b.Root("setpriv", fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), "--clear-groups", "sh", "-c", command)
}

// Listen listens on one of the box's own addresses.
func (b *Box) Listen(address string) (net.Listener, error) { return b.machine.Listen("tcp", address) }

// DialDaemon connects to the daemon's socket, as root.
func (b *Box) DialDaemon(socket string) (conn net.Conn, err error) {
	err = b.machine.Do(func() error {
		conn, err = net.Dial("unix", socket)
		return err
	})
	return conn, err
}
