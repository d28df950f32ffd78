package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"vigil/internal/api"
)

// allow is `vigil approve` with hosts, --from-code or --join, in any mix.
func (e *env) allow(ctx context.Context, args []string, flags approveFlags) error {
	request := api.Allowing{Once: flags.once, For: flags.lasts}
	var err error
	if len(flags.join) > 0 {
		request.Checking, err = e.shell()
	} else {
		request.Place, err = e.place()
	}
	if err != nil {
		return err
	}
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file here; give --from to approve the hosts that it names, or a URL if you mean a host", arg)
		}
		host, err := parseHost(arg)
		if err != nil {
			return err
		}
		request.Hosts = append(request.Hosts, host)
	}
	for _, arg := range flags.join {
		secret, err := parseSecret(arg, e.getenv("HOME"), request.Exported)
		if err != nil {
			return err
		}
		request.Join = append(request.Join, secret)
	}
	if flags.fromCode {
		listed, err := e.chooseFromCode(ctx, request.Place, flags.yes)
		if err != nil {
			return err
		}
		request.Hosts = append(request.Hosts, listed...)
	}
	return e.send(ctx, request)
}

// chooseFromCode lists the hosts that the project's code names, and returns those that the person has said yes to.
func (e *env) chooseFromCode(ctx context.Context, place api.Place, yes bool) ([]string, error) {
	outlook, err := api.CheckProject.Do(ctx, e.client(), api.Checking{Place: place})
	if err != nil {
		return nil, err
	}
	listed, err := offer(e.Stdout, outlook, "Your code in "+outlook.WorkTree)
	switch {
	case err != nil:
		return nil, err
	case len(listed) == 0:
		printf(e.Stdout, "Your code in %s names no other host that needs approval.\n", outlook.WorkTree)
	case !yes:
		err = e.confirm(fmt.Sprintf("Let the project's secrets go to %s?", count(len(listed), "host")), "approved", "approve")
	}
	return listed, err
}

// offer prints the hosts of an outlook, and returns those that a yes would approve. Every one of those is shown.
func offer(out io.Writer, outlook api.Outlook, subject string) (listed []string, _ error) {
	asked, w := standing(outlook, api.StandingAsked), newTable(out)
	printUnapprovable(w, outlook)
	printHosts(w, subject+" names these hosts, to be approved for the project:", asked, len(asked))
	for _, host := range asked {
		listed = append(listed, host.Host)
	}
	return listed, w.Flush()
}

// send has the approvals made, and says what they do.
func (e *env) send(ctx context.Context, request api.Allowing) error {
	granted, err := api.Allow.Do(ctx, e.client(), request)
	var approved []string
	for _, a := range granted {
		if a.Joins {
			printf(e.Stdout, "Joined %s to %s, %s. Undo it with `vigil revoke %s`.\n", sourceNames(a), a.Project.Root, lasting(a), a.ID)
		} else {
			approved = append(approved, a.Host)
		}
	}
	if len(approved) > 0 {
		a, undo := granted[len(granted)-1], "HOST"
		if len(approved) == 1 {
			undo = a.ID
		}
		printf(e.Stdout, "The secrets of %s may now go to %s, %s%s.\nUndo it with `vigil revoke %s`.\n",
			a.Project.Root, firstOf(approved, mostHomes, len(approved)), lasting(a), whose(a.UID), undo)
	}
	return err
}

// sourceNames names an approval's sources as a person would.
func sourceNames(a api.Approval) string { return strings.Join(a.Sources, ", ") }

// effect says what an approval lets through.
func effect(a api.Approval) string {
	switch {
	case a.Joins && a.Host == "":
		return fmt.Sprintf("%s go wherever the secrets of %s may", sourceNames(a), a.Project.Root)
	case a.Joins:
		return fmt.Sprintf("%s go to %s, and wherever the secrets of %s may", sourceNames(a), a.Host, a.Project.Root)
	case len(a.Sources) == 0:
		return fmt.Sprintf("the secrets of %s go to %s", a.Project.Root, a.Host)
	case a.Project.Exists():
		return fmt.Sprintf("secrets from %s, and the others of %s, go to %s", sourceNames(a), a.Project.Root, a.Host)
	}
	return fmt.Sprintf("secrets from %s go to %s", sourceNames(a), a.Host)
}
