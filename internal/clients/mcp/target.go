package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
)

// Target is a server to guard.
type Target struct {
	// Name makes its tools mcp__NAME__TOOL in VIGIL's tables and log.
	Name string
	// Command is a program with its arguments, or one URL.
	Command []string
	// Headers go with each request to a URL, as "Name: value".
	Headers []string
	// Dir is the command's working folder, if that is not the proxy's.
	Dir string

	id string // the ID from before Pinned, so that trusting a server keeps its tools' pins
}

// NewTarget checks a server's description, and names it if name is empty.
func NewTarget(name string, command, headers []string) (Target, error) {
	t := Target{Name: name, Command: command, Headers: headers}
	switch {
	case t.isRemote() && len(command) > 1:
		return t, errors.New("a URL takes no arguments; put the proxy's flags before it")
	case !t.isRemote() && len(headers) > 0:
		return t, errors.New("--header is for a server behind a URL")
	case name == "":
		t.Name = t.guessName()
	case name != plainName(name):
		return t, fmt.Errorf("a server's name has only letters, digits and single - or _ between them; try --name %s", plainName(name))
	}
	return t, nil
}

func (t Target) isRemote() bool {
	scheme, _, ok := strings.Cut(strings.ToLower(t.Command[0]), "://")
	return ok && (scheme == "http" || scheme == "https")
}

func (r *relay) connect(ctx context.Context) (link, error) {
	if r.Server.isRemote() {
		return r.dial(ctx)
	}
	return r.start(ctx)
}

// ID tells the server from others of its name. `node server.js` is another one in each project.
func (t Target) ID() string {
	if t.id != "" {
		return t.id
	}
	words := slices.Clone(t.Command)
	for i, word := range words {
		if isFile(word) {
			words[i], _ = filepath.Abs(word) // it was found, so its folder is there
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(encode([][]string{words, t.Headers})))
}

// guessName picks the word that says most: "filesystem" for `npx -y @scope/server-filesystem@1 .`.
func (t Target) guessName() string {
	if t.isRemote() {
		_, host, _ := strings.Cut(t.Command[0], "://")
		host, _, _ = strings.Cut(host, "/")
		host, _, _ = strings.Cut(host[strings.LastIndexByte(host, '@')+1:], "?")
		if !strings.Contains(host, ":") { // a port tells one local server from another
			host = hosts.Registered(host)
		}
		return plainName(host)
	}
	filler := []string{
		"npx", "uvx", "uv", "bunx", "bun", "pnpm", "dlx", "pipx", "node", "deno", "python", "python3", "java", "go", "docker", "podman",
		"env", "sh", "bash", "run", "exec", "mcp", "server", "index", "main", "dist", "build",
		"src", "bin", "js", "mjs", "ts", "py", "jar", "latest",
	}
	for _, word := range t.Command {
		if strings.HasPrefix(word, "-") || strings.ContainsAny(word, " =") && !strings.Contains(word, "==") {
			continue
		}
		for _, part := range slices.Backward(strings.Split(path.Clean(word), "/")) {
			if version := strings.IndexAny(part, "@:="); version > 0 {
				part = part[:version]
			}
			pieces := strings.Split(plainName(strings.ReplaceAll(part, "_", "-")), "-")
			kept := slices.DeleteFunc(pieces, func(piece string) bool { return slices.Contains(filler, piece) })
			if len(kept) > 0 {
				return strings.Join(kept, "-")
			}
			if word == t.Command[0] {
				break // the folder that a launcher is installed in says nothing
			}
		}
	}
	return "server"
}

// plainName leaves nothing in a name that would blur mcp__NAME__TOOL.
func plainName(name string) string {
	const longest = 64
	name = regexp.MustCompile(`[-_]*[^\w-][\W_]*|[-_]{2,}`).ReplaceAllString(name[:min(len(name), longest)], "-")
	if name = strings.Trim(name, "-_"); name == "" {
		return "server"
	}
	return name
}
