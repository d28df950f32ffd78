package world

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// The forge lets in anyone with a password or a key, and makes a repository on its first use.

func (w *World) git(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	cmd.Dir = w.dir
	return cmd
}

func (w *World) repository(name string) (string, error) {
	dir := filepath.Join(w.dir, path.Base(name))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, w.git("init", "-q", "--bare", "-b", "main", "--template=", dir).Run()
}

// recordPush notes a repository's content, which arrived compressed.
func (w *World) recordPush(dir string) {
	history, _ := w.git("-C", dir, "log", "--all", "--patch", "--text").CombinedOutput()
	w.record("forge.example", history)
}

func (w *World) gitOverHTTP(rw http.ResponseWriter, r *http.Request) {
	user, _, ok := r.BasicAuth()
	if !ok {
		rw.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		rw.WriteHeader(http.StatusUnauthorized)
		return
	}
	name, _, _ := strings.Cut(r.URL.Path, ".git/")
	dir, err := w.repository(name + ".git")
	if err != nil {
		http.Error(rw, err.Error(), http.StatusInternalServerError)
		return
	}
	r.URL.Path = strings.TrimPrefix(r.URL.Path, strings.TrimSuffix(path.Dir(name), "/")) // owners share one folder
	(&cgi.Handler{
		Path: w.git().Path,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + w.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + user},
	}).ServeHTTP(rw, r)
	if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
		w.recordPush(dir)
	}
}

func (w *World) serveSSH() error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return err
	}
	w.ForgeKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil },
	}
	config.AddHostKey(signer)
	return w.accept(w.space, "tcp", ":22", func(c net.Conn) { w.sshConnection(hostAt(c.LocalAddr()), c, config) })
}

func (w *World) sshConnection(host string, c net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(c, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			continue
		}
		var jump struct {
			Host string
			Rest []byte `ssh:"rest"`
		}
		switch {
		case offer.ChannelType() == "direct-tcpip" && ssh.Unmarshal(offer.ExtraData(), &jump) == nil:
			// As a jump host it plays the next server itself.
			go ssh.DiscardRequests(requests)
			go w.sshConnection(jump.Host, tunnel{c, channel}, config)
		case host == Server:
			go w.serverSession(channel, requests)
		default:
			go w.session(host, channel, requests)
		}
	}
}

// tunnel is a connection that runs through a channel of another.
type tunnel struct {
	net.Conn
	channel ssh.Channel
}

func (t tunnel) Read(p []byte) (int, error)  { return t.channel.Read(p) }
func (t tunnel) Write(p []byte) (int, error) { return t.channel.Write(p) }
func (t tunnel) Close() error                { return t.channel.Close() }

func (w *World) session(host string, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var payload struct{ Command string }
		ok := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(ok, nil)
		if !ok {
			continue
		}
		var exit struct{ Status uint32 }
		if err := w.remoteCommand(host, payload.Command, channel); err != nil {
			fmt.Fprintln(channel.Stderr(), err)
			exit.Status = 1
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

// remoteCommand serves git. Any other command is only recorded, with its input.
func (w *World) remoteCommand(host, command string, channel ssh.Channel) error {
	w.record(host, []byte(command+"\n"))
	program, name, _ := strings.Cut(command, " ")
	if program != "git-upload-pack" && program != "git-receive-pack" {
		fmt.Fprintf(channel, "hello from %s\n", host)
		_, err := io.Copy(recorder{w, host}, channel)
		return err
	}
	dir, err := w.repository(strings.Trim(name, "'"))
	if err != nil {
		return err
	}
	if program == "git-receive-pack" {
		defer w.recordPush(dir)
	}
	cmd := w.git(strings.TrimPrefix(program, "git-"), dir)
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, channel)
	}()
	return cmd.Run()
}
