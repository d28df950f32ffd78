package undo

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect"
	"vigil/internal/secrets/inspect/local"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
)

func TestDestructive(t *testing.T) {
	for command, want := range map[string]bool{
		"rm -rf src": true, "cd a && sudo /bin/rm b": true, "git reset --hard HEAD~1": true, "git -C a clean -fdx": true,
		"git checkout -- .": true, "sed -Ei s/a/b/ c": true, "find . -name x -delete": true, `sh -c "mv a b"`: true,
		"git checkout main": false, "git reset HEAD a": false, "sed -n 1p a": false, "echo rm -rf /": false, "find . -name rm": false, "go test": false,
	} {
		if Destructive(shell.Analyze(command)) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}

type project struct {
	testing.TB
	*Store
	user  *userfs.User
	dir   string
	known *fingerprint.Index
}

func newProject(t testing.TB, script string) project {
	finder, err := detect.NewFinder(detect.Tables{})
	if err != nil {
		t.Fatal(err)
	}
	known := fingerprint.NewIndex([]byte(rand.Text()))
	store, err := Open(t.TempDir(), t.TempDir(), Secrets{
		Finder: finder, Inspector: local.New(finder),
		Index: func(uint32) *fingerprint.Index { return known }, Marked: func(context.Context, uint32, string) bool { return false },
	})
	if err != nil {
		t.Fatal(err)
	}
	p := project{t, store, userfs.New(uint32(os.Geteuid())), t.TempDir(), known}
	p.sh(script)
	return p
}

func (p project) sh(script string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sh", "-ec", `commit() { git init -q; git add -A; git -c user.name=a -c user.email=a@a.example commit -qm a; }; `+script)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (p project) take() Checkpoint {
	p.Helper()
	c, err := p.Take(p.Context(), p.user, p.dir, Checkpoint{})
	if err != nil {
		p.Fatal(err)
	}
	return c
}

func (p project) restore(c Checkpoint) (int, error) {
	steps, err := p.Plan(p.Context(), p.user, c)
	if err != nil {
		return 0, err
	}
	root, err := p.Locate(p.user, c)
	if err != nil {
		return 0, err
	}
	return Restore(p.Context(), root, p.EmptyRepository(), steps, func(name string) ([]byte, error) { return p.Object(p.user.UID, name) })
}

const picture = `find . -path ./.git -prune -o ! -type d -printf '%p %y %m %l ' -exec cat {} ';' | sort`

func TestATreeComesBackWithTheIndexUntouched(t *testing.T) {
	p := newProject(t, `umask 022; mkdir src; echo a >src/a; echo b >b; echo s >staged; echo x >run; chmod +x run; ln -s b link; echo k >kept
		touch -h -d 2020-01-01 * src/a; commit; ln -s kept fresh
		echo changed >>b; echo more >>staged; git add staged; echo new >'new	file'`)
	before, index := p.sh(picture), p.sh("cksum .git/index; git for-each-ref; git count-objects")
	c := p.take()
	if index != p.sh("cksum .git/index; git for-each-ref; git count-objects") || len(c.Objects) > 5 {
		t.Errorf("the repository changed, or more was copied than differs: %v", c.Objects)
	}
	p.sh("git reset -q --hard; git clean -qfd; rm -r src run link")
	if restored, err := p.restore(c); err != nil || restored != 7 || p.sh(picture) != before {
		t.Errorf("restored %d, %v:\n%s\nwant\n%s", restored, err, p.sh(picture), before)
	}
}

// token returns 36 random letters and digits.
func token() string {
	noise := sha256.Sum256([]byte(rand.Text()))
	return strings.NewReplacer("+", "q", "/", "Z").Replace(base64.StdEncoding.EncodeToString(noise[:]))[:36]
}

func (p project) wantNotStored(secret string) {
	p.Helper()
	if found := p.sh("grep -rl " + secret + " " + p.Store.dir + " || true"); found != "" {
		p.Errorf("a secret is stored in %s", found)
	}
}

func (p project) wantUnsaved(c Checkpoint, want ...string) {
	p.Helper()
	if !slices.Equal(c.Unsaved, want) {
		p.Errorf("unsaved: %q\nwant     %q", c.Unsaved, want)
	}
}

func TestSecretsAndLargeFilesAreNamedAndNotStored(t *testing.T) {
	secret := token()
	p := newProject(t, "S="+secret+`; echo a >ghp_$S.txt; commit; echo plain >notes; truncate -s 9M big; ln -s database.yml alias
		printf 'production:\n  password: %s\n' $S >database.yml; echo "URL = 'postgres://app:$S@db/shop'" >settings.py
		echo "mysqldump -p$S shop" >dump.sh; mkdir ghp_$S; echo a >ghp_$S/a`)
	c := p.take()
	p.wantUnsaved(c, "big: too large", "database.yml"+maySecret, "dump.sh"+maySecret, fingerprint.Marker+"/a"+maySecret,
		"settings.py"+maySecret, fingerprint.Marker+".txt"+maySecret)
	if c.Saves("database.yml") || !c.Saves("notes") {
		t.Error("Saves disagrees with what is unsaved")
	}
	p.wantNotStored(secret)
}

// deadWorker fails every search.
type deadWorker struct{ inspect.Inspector }

func (deadWorker) SearchBytes(uint32, *fingerprint.Index, []byte) ([]string, error) {
	return nil, inspect.ErrFailed
}

func TestADeadWorkerCopiesNothingAndLosesNothing(t *testing.T) {
	p := newProject(t, "echo a >a; commit; echo kept >draft")
	c := p.take()
	p.secrets.Inspector = deadWorker{}
	p.sh("echo new >draft")
	p.wantUnsaved(p.take(), "draft"+maySecret)
	if err := p.Purge(t.Context(), p.user.UID); !errors.Is(err, inspect.ErrFailed) {
		t.Errorf("the purge ended with %v, and would not be made again", err)
	}
	if restored, err := p.restore(c); restored != 1 || err != nil || p.sh("cat draft") != "kept\n" {
		t.Errorf("restored %d files: %v", restored, err)
	}
}

func TestAValueLearnedLaterIsPurged(t *testing.T) {
	secret := token()
	p := newProject(t, "mkdir "+secret+" other")
	p.dir += "/" + secret
	p.sh("S=" + secret + `; echo a >$S.txt; commit; echo "see $S" >notes; echo kept >draft`)
	if _, err := p.Take(t.Context(), p.user, p.dir, Checkpoint{Summary: "rm " + secret}); err != nil {
		t.Fatal(err)
	}
	p.sh("grep -rq " + secret + " " + p.Store.dir)

	p.known.Add(p.known.Print(secret))
	if err := p.Purge(t.Context(), p.user.UID); err != nil {
		t.Fatal(err)
	}
	p.wantNotStored(secret)
	c := p.List(p.user.UID)[0]
	slices.Sort(c.Unsaved)
	p.wantUnsaved(c, fingerprint.Marker+".txt"+maySecret, "notes"+maySecret)
	p.sh("rm draft")
	if restored, err := p.restore(c); restored != 1 || err != nil || p.sh("cat draft") != "kept\n" {
		t.Errorf("the rest of the checkpoint: restored %d, %v", restored, err)
	}
}

func TestNoPlantedProgramRuns(t *testing.T) {
	planted := t.TempDir()
	p := newProject(t, "P="+planted+`; echo a >a; echo b >b; echo lost >lost; touch -d 2020-01-01 *; commit
		printf '#!/bin/sh\necho "$0 $*" >>%s/ran; cat\n' $P >$P/run; chmod +x $P/run
		for name in git git-remote-x post-checkout post-index-change reference-transaction; do cp $P/run $P/$name; done
		lost=$(git rev-parse :lost); rm -f .git/objects/$(echo $lost | sed 's,..,&/,')
		for key in core.fsmonitor core.pager core.sshCommand filter.x.clean filter.x.smudge diff.x.textconv; do
			git config $key $P/run; git config -f $P/.gitconfig $key $P/run
		done
		git config core.hooksPath $P; git config remote.origin.url ssh://a.example/a; git config remote.origin.promisor true
		echo 'a filter=x diff=x' >.gitattributes; echo 'b filter=x' >.git/info/attributes; touch -d 2001-01-01 a`)
	t.Setenv("PATH", planted+":"+os.Getenv("PATH"))
	t.Setenv("HOME", planted)
	t.Setenv("GIT_EXEC_PATH", planted)
	t.Setenv("GIT_CONFIG_PARAMETERS", "'filter.x.smudge'='"+planted+"/run'")
	c := p.take()
	p.sh("rm a b lost")
	restored, err := p.restore(c)
	if restored != 2 || p.sh("cat a b") != "a\nb\n" || !strings.Contains(fmt.Sprint(err), "lost: git no longer has its content") {
		t.Errorf("restored %d, %v", restored, err)
	}
	if ran, err := os.ReadFile(planted + "/ran"); err == nil {
		t.Errorf("planted programs ran:\n%s", ran)
	}
}

func TestARestoreFollowsNoLinkOutOfTheTree(t *testing.T) {
	p := newProject(t, `mkdir src; echo a >src/a; commit`)
	c := p.take()
	elsewhere := t.TempDir()
	p.sh("rm -r src; ln -s " + elsewhere + " src")
	if _, err := p.restore(c); err == nil || p.sh("ls "+elsewhere) != "" {
		t.Errorf("the restore followed a link out of the tree: %v", err)
	}
}

// lfs is a clean filter that stores files as Git LFS does.
const lfs = `cat >.git/lfs-clean <<'END'
cat >.git/in; sum=$(sha256sum <.git/in | cut -c-64); dir=.git/lfs/objects/$(echo $sum | sed 's,\(..\)\(..\).*,\1/\2,')
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n' $sum $(wc -c <.git/in); mkdir -p $dir; mv .git/in $dir/$sum
END
git config filter.lfs.clean 'sh .git/lfs-clean'; `

func TestConvertedFilesComeBackByteForByte(t *testing.T) {
	p := newProject(t, `umask 022; git init -q; `+lfs+`git config core.autocrlf true; git config filter.rot.clean 'tr a-z n-za-m'
		printf 'large filter=lfs\nturned filter=rot\nid ident\nwide working-tree-encoding=UTF-16LE\n' >.gitattributes
		printf 'a\r\nb\r\n' >dos; printf 'a\nb\n' >unix; seq 1000 >large; echo hello >turned; echo '$Id: 1 $' >id; printf 'a\0' >wide
		echo old >assumed; touch empty; touch -d 2020-01-01 * .gitattributes; commit; git update-index --assume-unchanged assumed; echo new >assumed`)
	before, c := p.sh("cksum *"), p.take()
	if len(c.Objects) != 5 {
		t.Errorf("%d copies, but only assumed, id, turned and wide need one", len(c.Objects)-1)
	}
	p.sh("rm *")
	if restored, err := p.restore(c); err != nil || p.sh("cksum *") != before {
		t.Errorf("restored %d, %v:\n%s\nwant\n%s", restored, err, p.sh("cksum *"), before)
	}
	if steps, err := p.Plan(t.Context(), p.user, c); len(steps) > 0 || err != nil {
		t.Errorf("still to do: %v, %v", steps, err)
	}
}

func TestWhatCannotComeBackExactlyIsSaid(t *testing.T) {
	p := newProject(t, `git init -q; `+lfs+`git config core.autocrlf true; git config filter.git-crypt.clean 'tr a-z n-za-m'
		printf 'large filter=lfs\nprivate filter=git-crypt\n' >.gitattributes; seq 1000 >large; printf 'a\r\nb\n' >mixed; echo diary >private
		touch -d 2020-01-01 *; commit`)
	c := p.take()
	p.wantUnsaved(c, "private"+maySecret)
	p.sh("rm -r large mixed .git/lfs")
	restored, err := p.restore(c)
	for _, want := range []string{"large: its content cannot be restored", "mixed: its exact bytes cannot be restored"} {
		if restored != 0 || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("restored %d, %v; want %q", restored, err, want)
		}
	}
}

func TestALinkedWorkTreeComesBack(t *testing.T) {
	p := newProject(t, `mkdir main; cd main; echo a >a; commit; git worktree add -q ../linked`)
	p.dir += "/linked"
	c := p.take()
	p.sh("rm a")
	if restored, err := p.restore(c); restored != 1 || err != nil || len(c.Objects) != 1 {
		t.Errorf("restored %d from %d copies, %v", restored, len(c.Objects)-1, err)
	}
}

func TestOldCheckpointsGoWithTheirCopies(t *testing.T) {
	p := newProject(t, "true")
	var last Checkpoint
	for i := range 2 * keep {
		if err := os.WriteFile(p.dir+"/file", fmt.Append(nil, i), 0o600); err != nil {
			t.Fatal(err)
		}
		last = p.take()
	}
	all := p.List(p.user.UID)
	objects, _ := os.ReadDir(p.path(p.user.UID, "objects"))
	if len(all) < keep || len(all) > keep+keep/2 || all[len(all)-1].ID != last.ID || len(objects) != 2*len(all) {
		t.Errorf("%d checkpoints, %d objects", len(all), len(objects))
	}
}

func BenchmarkTake(b *testing.B) {
	for _, files := range []int{100, 20_000} {
		b.Run(fmt.Sprint("files=", files), func(b *testing.B) {
			p := newProject(b, fmt.Sprintf("seq %d | split -a 4 -l 1; sleep 1; commit; echo x >>xaaaa; echo y >new", files))
			for b.Loop() {
				p.take()
			}
		})
	}
}
