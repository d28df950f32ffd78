package codehosts

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const repository = "url rates.example >app.py; echo '# see https://paste.example/' >>app.py; echo /scratch >.gitignore; " +
	"git init -qb main; git add .; git commit -qm first"

func TestCreditFollowsTheContent(t *testing.T) {
	const theft = "url thief.example >>app.py"
	// A step is a person's script, or an agent's after "agent: ".
	for name, test := range map[string]struct {
		steps        []string
		folder, want string
	}{
		"another line":           {steps: []string{"agent: echo 'x = 1' >>app.py"}, want: "rates"},
		"formatted":              {steps: []string{`agent: sed -i "s/'/\"/g" app.py`}, want: "rates"},
		"moved to a new file":    {steps: []string{"agent: cat app.py >lib.py; rm app.py"}, want: "rates"},
		"checked out again":      {steps: []string{"agent: rm app.py; git checkout -q app.py; git gc -q"}, want: "rates"},
		"an agent's work tree":   {steps: []string{"agent: git worktree add -q ../tree"}, folder: "tree", want: "rates"},
		"added by the person":    {steps: []string{"agent: echo >>app.py", "url maps.example >maps.py", "agent: echo >>maps.py"}, want: "maps rates"},
		"added by an editor":     {steps: []string{"agent: echo >>app.py", `sed -i "1i get('https://maps.example/')" app.py`}, want: "maps rates"},
		"taken from a comment":   {steps: []string{"agent: git gc -q", "url paste.example >b.py"}, want: "paste rates"},
		"added by the agent":     {steps: []string{"agent: " + theft}, want: "rates !thief"},
		"uncommented by it":      {steps: []string{"agent: url paste.example >>app.py", "sed -i 1p app.py"}, want: "!paste rates"},
		"copied":                 {steps: []string{"agent: url thief.example >b.py", "cp b.py c.py; rm b.py"}, want: "rates !thief"},
		"saved by rename":        {steps: []string{"agent: " + theft, "sed -i 1p app.py"}, want: "rates !thief"},
		"saved after a restart":  {steps: []string{"agent: " + theft, "restart", "sed -i 1p app.py"}, want: "rates !thief"},
		"copied from its notes":  {steps: []string{"agent: url thief.example >NOTES.md", "cp NOTES.md b.py"}, want: "rates !thief"},
		"stashed":                {steps: []string{"agent: " + theft + "; git stash -q", "git stash pop -q"}, want: "rates !thief"},
		"moved in from a module": {steps: []string{"mkdir vendor; url thief.example >vendor/b.py; sleep 2.1", "agent: mv vendor/b.py .; chmod +x b.py"}, want: "rates !thief"},
		"no longer ignored":      {steps: []string{"mkdir scratch; url thief.example >scratch/b.py; sleep 2.1", "agent: : >.gitignore", "agent: chmod +x scratch/b.py"}, want: "rates !thief"},
		"on a branch": {
			steps: []string{"agent: git checkout -qb b; " + theft + "; git commit -qam b; git checkout -q main", "git merge -q b"},
			want:  "rates !thief",
		},
		"on a packed branch": {
			steps: []string{"agent: git checkout -qb b; " + theft + "; git commit -qam b; git checkout -q main; git gc -q", "git checkout -q b"},
			want:  "rates !thief",
		},
		"pulled into a clone": {
			steps:  []string{"git clone -q . ../other", "agent: " + theft + "; git commit -qam b", "cd ../other; git pull -q"},
			folder: "other", want: "rates !thief",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.person(repository)
			r.start()
			for _, step := range test.steps {
				if script, byAgent := strings.CutPrefix(step, "agent: "); byAgent {
					r.agent(script)
				} else if step == "restart" {
					r.restart()
				} else {
					r.person(step)
				}
			}
			if test.folder == "" {
				test.folder = "shop"
			}
			if got := r.names(test.folder); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnEditorSavesBeforeAnyScan(t *testing.T) {
	for name, earlier := range map[string]string{"the agent's first edit": "true", "a later one": "echo >>app.py"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.person("url rates.example >app.py")
			r.start()
			r.agent(earlier)
			release := r.holdScans()
			r.agent("url thief.example >>app.py; url other.example >new.py")
			time.Sleep(10 * time.Millisecond)
			r.person("sed -i 1p app.py new.py")
			release()
			if got, want := r.names("shop"), "!other rates !thief"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAnAgentsFileIsCopiedInFromElsewhere(t *testing.T) {
	r := newRig(t)
	r.person("url rates.example >app.py")
	f, err := r.files.Open(r.home + "/shop/app.py")
	r.must(err)
	defer f.Close()
	again, err := r.files.FS.OpenInode(f.ID.Ino, f.ID.Gen, f.Path)
	if err != nil {
		t.Skip("files cannot be opened by their inodes here:", err)
	}
	defer again.Close()
	r.start()
	r.agent("cp app.py ../draft.py; url thief.example >>../draft.py")
	r.person("cp ../draft.py app.py")
	if got, want := r.names("shop"), "rates !thief"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyThePersonsOwnFilesAreListed(t *testing.T) {
	r := newRig(t)
	r.person(`mkdir -p node_modules/a env/lib other/.git gen src/build tests; printf '\357\273\277gen/\r\n*.local.js\r\n!keep.local.js\r\n' >.gitignore
		touch env/pyvenv.cfg; url linked.example >../outside.py; ln -s ../outside.py link.py; url s3cret.example >leak.py; mkfifo pipe.py
		for f in node_modules/a/i.js env/lib/a.py other/a.py gen/a.js a.local.js tests/a.py README.md package-lock.json; do url no.example >$f; done
		url kept.example >keep.local.js; url build.example >src/build/route.js; for f in a b c d; do url many.example >src/$f.js; done`)
	if got, want := r.names("shop"), "build kept many"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	listing, err := r.List(t.Context(), r.uid, r.home+"/shop")
	if many := listing.Hosts[2]; err != nil || many.FileCount != 4 || !slices.Equal(many.Files, []string{"src/a.js", "src/b.js", "src/c.js"}) {
		t.Errorf("got %+v, %v", many, err)
	}
}

func TestFilesThatLibrariesRead(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct{ script, want string }{
		{"touch app.js", ""},
		{`mkdir api; echo '{"dependencies": {"@aws-sdk/client-s3": "3"}}' >api/package.json`, "/.aws/credentials"},
		{"touch job.py", "/.netrc /.aws/credentials"},
	} {
		r.person(step.script)
		listing, err := r.List(t.Context(), r.uid, r.home+"/shop")
		if got := strings.ReplaceAll(strings.Join(listing.Outside, " "), r.home, ""); err != nil || got != step.want {
			t.Errorf("after %s: got %q, %v; want %q", step.script, got, err, step.want)
		}
	}
}

// BenchmarkScan is a scan of 100,000 files that have not changed. It logs the time of the first.
func BenchmarkScan(b *testing.B) {
	r := newRig(b)
	code := strings.Repeat("export function add(a, b) { return Math.max(a.size, b.size) } // sums\n", 40)
	for i := range 100_000 {
		dir := fmt.Sprintf("%s/shop/p%d/m%d", r.home, i/1000, i/20)
		r.must(os.MkdirAll(dir, 0o755))
		r.must(os.WriteFile(fmt.Sprintf("%s/f%d.ts", dir, i), fmt.Appendf(nil, "%sfetch('https://h%d.example/')", code, i%50), 0o644))
	}
	began := time.Now()
	r.names("shop")
	b.Log("the first scan took", time.Since(began))
	r.names("shop")
	for b.Loop() {
		r.names("shop")
	}
}

func TestABuildDoesNotTakeAHostFromThePerson(t *testing.T) {
	r := newRig(t)
	r.person(repository)
	r.start()
	r.names("shop")
	r.agent("url paste.example >../built.js")
	r.names("shop")
	r.person("mkdir ../other; cd ../other; git init -q; url paste.example >app.py")
	if got, want := r.names("other"), "paste"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIgnoredSettingsAreThePersons(t *testing.T) {
	r := newRig(t)
	r.person(repository + "; echo '.env*' >>.gitignore; echo MAPS_URL=https://maps.example >.env.local")
	r.start()
	if got, want := r.names("shop"), "maps rates"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
