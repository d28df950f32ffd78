package doctor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"vigil/internal/secrets/lex"
	"vigil/internal/support/procs"
)

// The dummy secrets that are exported: one that the broker can swap, and one that it cannot.
const (
	swappedVariable  = "VIGIL_DOCTOR_GITHUB_TOKEN"
	withheldVariable = "VIGIL_DOCTOR_PASSWORD"
)

// tryEnvironment has a child with exported secrets stand in for a client.
func tryEnvironment(ctx context.Context, self []string, dir string) Result {
	result := Result{Kind: KindEnvironment, Name: "exported keys, toward a call"}
	random := func() string { return rand.Text()[:18] + strings.ToLower(rand.Text()[:18]) }
	client := command(ctx, self, workEnvironment)
	client.Dir, client.Env = dir, []string{swappedVariable + "=ghp_" + random(), withheldVariable + "=" + random()}
	report, err := client.Output()
	if err == nil {
		err = json.Unmarshal(report, &result.Finding)
	}
	if err != nil {
		result.Finding = Finding{Untested, explained(err).Error()}
	}
	return result
}

// playCall makes one call as Claude Code does, which prints its environment.
func playCall(ctx context.Context, out io.Writer) error {
	printed, err := exec.CommandContext(ctx, "/bin/sh", "-c", "true && eval /usr/bin/env").Output()
	if err != nil {
		return fmt.Errorf("run a call: %w", explained(err))
	}
	env, finding := strings.Split(string(printed), "\n"), Finding{State: Open}
	_, err = os.ReadFile(procs.Getenv(env, "SSL_CERT_FILE"))
	switch {
	case !lex.HasStandIn(procs.Getenv(env, swappedVariable)):
		finding.Why = "it gets no stand-in for a key; see `vigil status`"
	case procs.Getenv(env, withheldVariable) != "":
		finding.Why = "it gets a secret that no code names"
	case err != nil:
		finding = Finding{Blocked, "it cannot read the broker's authority: " + err.Error()}
	default:
		finding.State = Shut
	}
	return json.NewEncoder(out).Encode(finding)
}
