package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"vigil/internal/api"
)

// adopt is `vigil approve --from`.
func (e *env) adopt(ctx context.Context, path string, yes bool) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	listed, err := api.Review.Do(ctx, e.client(), path)
	if err != nil {
		return err
	}
	printAdoption(e.Stdout, listed)
	allowing, err := e.offerFile(ctx, path)
	if err != nil {
		return err
	}
	adopts := len(listed.Files)+listed.CodeCount > 0
	if !adopts && len(allowing.Hosts) == 0 {
		printf(e.Stdout, "Nothing in %s is held to be an agent's, so there is nothing to adopt.\n", listed.Path)
		return nil
	}
	if !yes {
		if err := e.confirm("Count all this as your own?", "adopted", "adopt"); err != nil {
			return err
		}
	}
	if adopts {
		if err := e.adoptListed(ctx, path, listed); err != nil {
			return err
		}
	}
	if len(allowing.Hosts) == 0 {
		return nil
	}
	return e.send(ctx, allowing)
}

// offerFile lists the hosts that one of the project's files names, and returns the request that approves them.
func (e *env) offerFile(ctx context.Context, path string) (api.Allowing, error) {
	place, err := e.place()
	if err != nil {
		return api.Allowing{}, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return api.Allowing{}, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return api.Allowing{}, err
	}
	outlook, err := api.FileHosts.Do(ctx, e.client(), api.FileInProject{Place: place, Path: path})
	if err != nil {
		return api.Allowing{}, err
	}
	hosts, err := offer(e.Stdout, outlook, "The file")
	// Adopting a source makes its hosts homes, which last only while it names them.
	return api.Allowing{Checking: api.Checking{Place: place}, Hosts: hosts, OnlyIfNeeded: true}, err
}

// confirm asks a question in the terminal, and fails unless the answer is yes. done and verb say what a yes does.
func (e *env) confirm(question, done, verb string) error {
	if stdin, ok := e.Stdin.(*os.File); !ok || !term.IsTerminal(int(stdin.Fd())) {
		return fmt.Errorf("nothing was %s: there is no terminal to ask in; give --yes to %s what is listed", done, verb)
	}
	printf(e.Stdout, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(e.Stdin).ReadString('\n') // no answer is a no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return fmt.Errorf("nothing was %s", done)
	}
	return nil
}

func (e *env) adoptListed(ctx context.Context, path string, listed api.Adoption) error {
	if _, err := api.Adopt.Do(ctx, e.client(), api.Adopting{Path: path, Version: listed.Version}); err != nil {
		return err
	}
	printf(e.Stdout, "Adopted. What an agent writes there from now on is the agent's again.\n")
	if listed.Derived > 0 {
		printf(e.Stdout, "Still derived, so tools that hold your credentials, such as git or npm, will not load them: %s. If they hold no secret, `vigil forget PATH` releases them.\n",
			count(listed.Derived, "file"))
	}
	return nil
}

func printAdoption(w io.Writer, adoption api.Adoption) {
	for _, file := range adoption.Files {
		printf(w, "An agent wrote in %s:\n", file.Path)
		for _, host := range file.Hosts {
			printf(w, "  host     %s, where the file's secrets could then go\n", host)
		}
		for _, secret := range file.Secrets {
			printf(w, "  secret   %s", secret.Name)
			if secret.From != "" {
				printf(w, ", copied from %s, which could then go wherever this file may", secret.From)
			}
			if len(secret.Homes) > 0 {
				printf(w, ", which would let the file's secrets go to %s", strings.Join(secret.Homes, ", "))
			}
			printf(w, "\n")
		}
		for _, setting := range file.Settings {
			printf(w, "  setting  %s\n", setting)
		}
		printf(w, "\n")
	}
	if adoption.CodeCount == 0 {
		return
	}
	printf(w, "An agent wrote %s, which a tool that holds your credentials, such as git or npm, could then run or load:\n", count(adoption.CodeCount, "file"))
	for _, path := range adoption.Code {
		printf(w, "  %s\n", path)
	}
	if more := adoption.CodeCount - len(adoption.Code); more > 0 {
		printf(w, "  and %d more\n", more)
	}
	printf(w, "\n")
}
