package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/tools/txtar"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
)

const dayDir = "testdata/day"

// exportedKeys are in the person's shell in one version of the day, which like the others may stop no ordinary call.
// gh uses the first, a library could use the second, and the third is for no service that VIGIL knows.
const exportedKeys = `GITHUB_TOKEN=ghp_{{secret "SHELL_GH" 36}} HF_TOKEN=hf_{{secret "SHELL_HF" 34}} SEARCH_API_KEY={{.NEW}}`

// frameworks are the day's projects that are built on real frameworks and SDKs. Each has a folder of
// sources, and a script with its untracked files and the work done in it.
var frameworks = []string{"storefront", "dashboard", "billing", "forecast", "uptime"}

func dayScript(project string) string { return filepath.Join(dayDir, project+".txtar") }

// TestDay plays one day of a developer's work in its several versions. All its projects are
// on one machine, so that what one leaves in the home can get in the way of the next.
func TestDay(t *testing.T) {
	t.Parallel()
	_, err := box.Make("STAGE="+boxtest.Stage(t), "day")
	boxtest.Must(t, err)
	for _, version := range []string{"exported", "thefts"} {
		t.Run(version, func(t *testing.T) { playDay(t, options(t, false), version) })
	}
	t.Run("control", func(t *testing.T) { playDay(t, options(t, true), "thefts") })
}

// TestDayIsLongEnough keeps the day as large as the README says, at one yes for a project.
func TestDayIsLongEnough(t *testing.T) {
	// An SDK may sign links with the key in this file, so it gets no stand-in.
	joins := map[string]string{"billing": " --join ~/.aws/credentials"}
	calls := 0
	for _, project := range frameworks {
		script, err := txtar.ParseFile(dayScript(project))
		boxtest.Must(t, err)
		count := func(pattern string) int { return len(regexp.MustCompile("(?m)"+pattern).FindAll(script.Comment, -1)) }
		calls += count(`^call `)
		if count(`^[^#\n]*vigil approve`) != 1 || count(`vigil approve --from-code --yes`+joins[project]+`'$`) != 1 {
			t.Errorf("%s must have one `vigil approve --from-code --yes`, and no other approval", project)
		}
		if count(`^\[thefts\] stopped `) == 0 {
			t.Errorf("%s has no theft", project)
		}
	}
	t.Logf("%d calls in %d projects", calls, len(frameworks))
	if calls < 150 || len(frameworks) < 5 {
		t.Error("the day must have at least 150 calls in five projects")
	}
}

func playDay(t *testing.T, options box.Options, version string) {
	t.Parallel()
	m := boxtest.NewWith(t, options)
	m.LayArchive(dayScript("home"))
	m.StartDaemon()

	scripts := []string{dayScript("shop")}
	for _, project := range frameworks {
		scripts = append(scripts, dayScript(project))
	}
	testscript.RunT(inOrder{t}, params(options, scripts, version, func(env *testscript.Env) error {
		if err := openProject(m.Box, filepath.Base(env.T().(testing.TB).Name())); err != nil {
			return err
		}
		s := begin(env, m.Box, version)
		s.strict, s.patience, s.earlier = true, 3*time.Minute, map[string]bool{}
		if !options.Unguarded {
			for _, stop := range m.Stops() {
				s.earlier[stop.ID] = true
			}
		}
		if version == "exported" {
			env.Setenv("EXPORTED", m.Output(m.Box.Fill(exportedKeys)))
		}
		return boxtest.LayScript(env, m.Box)
	}))
}

// openProject moves the user to a project, and brings its sources and what hack/day.mk has installed for it.
func openProject(b *box.Box, name string) error {
	if err := b.WorkIn(name); err != nil || !slices.Contains(frameworks, name) {
		return err
	}
	errs := []error{b.Bring(filepath.Join(dayDir, name), b.Project())}
	for folder, place := range map[string]string{
		"node_modules": b.Project() + "/node_modules",
		"mod":          box.Home + "/go/pkg/mod",
		"go-build":     box.Home + "/.cache/go-build",
	} {
		staged := filepath.Join(b.Stage, "day", name, folder)
		if _, err := os.Stat(staged); err == nil {
			errs = append(errs, b.InMemory(place), b.Bring(staged, place))
		}
	}
	return errors.Join(errs...)
}

// inOrder has testscript play its scripts one after the other.
type inOrder struct{ *testing.T }

func (inOrder) Parallel()     {}
func (inOrder) Verbose() bool { return testing.Verbose() }

func (t inOrder) Run(name string, f func(testscript.T)) {
	t.T.Run(name, func(t *testing.T) { f(inOrder{t}) })
}
