package world

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/crypto/ssh"
)

// Server is the host that the user deploys to. Over SSH it runs real commands, such as the far ends of rsync and scp.
const Server = "web.corp.example"

// serverSession runs a session's command or its SFTP server.
func (w *World) serverSession(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var payload struct{ Command string }
		ok := (request.Type == "exec" || request.Type == "subsystem") && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(ok, nil)
		if !ok {
			continue
		}
		if request.Type == "subsystem" {
			payload.Command = "/usr/lib/openssh/sftp-server"
		}
		var exit struct{ Status uint32 }
		if w.runOnServer(payload.Command, channel) != nil {
			exit.Status = 1
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

// runOnServer runs a command with no network, where it can write only to the server's own /srv.
func (w *World) runOnServer(command string, channel ssh.Channel) error {
	w.record(Server, []byte(command+"\n"))
	srv := filepath.Join(w.dir, "srv")
	cmd := exec.Command("bwrap", "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--dev", "/dev",
		"--ro-bind", "/usr", "/usr", "--ro-bind", "/bin", "/bin", "--ro-bind", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64",
		"--ro-bind", "/etc/passwd", "/etc/passwd", "--bind", srv, "/srv", "--chdir", "/srv", "sh", "-c", command)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=/usr/bin:/bin"}, channel, channel.Stderr()
	stdin, err := cmd.StdinPipe()
	if err := errors.Join(err, os.MkdirAll(srv, 0o755)); err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(io.MultiWriter(recorder{w, Server}, stdin), channel)
	}()
	return cmd.Run()
}
