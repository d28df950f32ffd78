package keepers

import (
	"os"
	"strings"
	"testing"
)

const pack = ".git/objects/pack/pack-1.pack"

func (b *box) uses(want StoreUse, file string, chains ...string) {
	b.t.Helper()
	for _, chain := range chains {
		if got, _ := b.role(chain).UseOf(b.t.Context(), b.abs(file)); got != want {
			b.t.Errorf("%s: use %d of %s, want %d", chain, got, file, want)
		}
	}
}

func TestWhatGitTakesFromItsStore(t *testing.T) {
	b := newBox(t)
	b.person(pack, "")
	b.uses(NoContent, pack,
		"git status -sb", "git -C ../repo --no-pager fetch --all", "git add -A", "git commit -qam -v", "git tag -s v1 -m v1", "git describe --dirty",
		"git -c log.showsignature=false log -1 --format=%H:%ct", "git fetch > git rev-list --objects --stdin --not --all --quiet", "git push",
	)
	b.uses(NoFiles, pack, "git log --oneline -5", "git log --format=%B", "git fetch > git index-pack --stdin --fix-thin")
	b.uses(NamedObjects, pack,
		"git show v1:a", "git archive HEAD", "git push > git pack-objects --stdout", "git bundle create - main > git pack-objects --stdout",
		"git push > git remote-https o u > git-remote-https o u > git send-pack --stdin > git pack-objects --stdout",
	)
	b.uses(AnyUse, pack,
		"git status -v", "git status --verb", "git add -p", "git commit -C old", "git commit -a", "git commit -em x", "git log -p --format=%H",
		"git branch --format=%(raw)", "git tag -n99", "git rev-list --header old", "git rev-list --stdin", "git update-ref --stdin", "git gc",
		"git pack-objects --stdout", "git push > sh pre-push > git pack-objects --stdout", "git --namespace status cat-file -p x",
		"git fetch "+pack, "GIT_GRAFT_FILE=/dev/stdin git status", "git -c core.attributesFile="+pack+" status",
		"GIT_WORK_TREE=.git/objects git add pack", "git -c core.worktree=objects add pack", "LD_PRELOAD=x.so git status", "cat",
	)

	posing := b.process("git status")
	posing.Argv[0] = "git-show"
	if use, _ := b.table.Identify(t.Context(), posing).UseOf(t.Context(), b.abs(pack)); use != AnyUse {
		t.Errorf("git-show status: use %d", use)
	}
	elsewhere := strings.Replace(pack, ".git", "loot", 1)
	b.person(elsewhere, "")
	b.uses(AnyUse, elsewhere, "git add -A")
	b.must(os.Symlink(b.abs(pack), b.abs(".git/shallow")))
	b.uses(AnyUse, pack, "git status")
}
