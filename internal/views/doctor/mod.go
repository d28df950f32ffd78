package doctor

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"vigil/internal/api"
	"vigil/internal/clients"
	"vigil/internal/clients/setup"
)

// modPatience is how long the link may take over all.
const modPatience = 15 * time.Second

// tryMod checks the files of Claude Code's mod, and tries its link to the daemon.
func tryMod(ctx context.Context, self []string, dir string, hook Hook) Result {
	link := setup.ModConfig(hook.File, hook.Command[0], hook.Command[1:]).Link
	finding := asClient(ctx, self, dir, setup.CheckMod(hook.File), []string{workMod}, link)
	return Result{Kind: KindHook, Name: "the mod of " + hook.Client.Title, Finding: finding}
}

// playMod has the dummy secret masked as the mod would, and its stand-in restored.
func playMod(ctx context.Context, argv []string, out io.Writer) error {
	secret, err := dummySecret()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, modPatience)
	defer cancel()
	link, err := openLink(ctx, argv)
	if err != nil {
		return err
	}
	conversation := api.Conversation{Client: clients.ClaudeCode, Session: "doctor-" + rand.Text()[:8]}
	masked, err := request(link, api.Mask, api.Masking{Conversation: conversation, Texts: []string{secret}})
	if err != nil {
		return err
	}
	if len(masked.Texts) != 1 || strings.Contains(masked.Texts[0], secret) {
		return json.NewEncoder(out).Encode(Finding{Open, "the model would be shown the secret"})
	}
	input := fmt.Appendf(nil, `{"command": "echo %s"}`, masked.Texts[0])
	restored, err := request(link, api.Restore, api.Restoring{Conversation: conversation, ToolUseID: "doctor", Tool: "Bash", Input: input})
	if err != nil {
		return err
	}
	if !bytes.Contains(restored.Input, []byte(secret)) {
		return json.NewEncoder(out).Encode(Finding{Blocked, "a stand-in is not restored. " + restored.Refusal})
	}
	return json.NewEncoder(out).Encode(Finding{State: Shut})
}

// modLink is a running `vigil-hook --mod`. It ends with this process.
type modLink struct {
	process   *exec.Cmd
	requests  io.Writer
	replies   *bufio.Reader
	complaint bytes.Buffer
}

func openLink(ctx context.Context, argv []string) (*modLink, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "link"), os.NewFile(uintptr(ends[1]), "link")
	link := &modLink{process: exec.CommandContext(ctx, argv[0], argv[1:]...), requests: ours, replies: bufio.NewReader(ours)}
	link.process.Stdin, link.process.Stdout, link.process.Stderr = theirs, theirs, &link.complaint
	if err := errors.Join(link.process.Start(), theirs.Close()); err != nil {
		return nil, err
	}
	_, err = link.reply()
	return link, err
}

func (l *modLink) reply() (reply api.ModReply, err error) {
	line, err := l.replies.ReadBytes('\n')
	if err != nil {
		return reply, fmt.Errorf("its link to the daemon ends (%w): %s", l.process.Wait(), strings.TrimSpace(l.complaint.String()))
	}
	if err = json.Unmarshal(line, &reply); reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

func request[Request, Answer any](l *modLink, route api.Call[Request, Answer], body Request) (answer Answer, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	if err := json.NewEncoder(l.requests).Encode(api.ModRequest{ID: 1, Route: string(route), Body: data}); err != nil {
		return answer, err
	}
	reply, err := l.reply()
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(reply.Body, &answer)
	return answer, err
}
