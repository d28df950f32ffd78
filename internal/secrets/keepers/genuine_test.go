package keepers

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func (b *box) zipped(name, text string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	b.must(archive.AddFS(fstest.MapFS{name: {Data: []byte(text)}}))
	b.must(archive.Close())
	return out.String()
}

func (b *box) tarball(name, text string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	b.must(archive.AddFS(fstest.MapFS{"package/" + name: {Data: []byte(text)}}))
	b.must(archive.Close())
	b.must(zipped.Close())
	return out.String()
}

// registry serves pages, and returns its URL.
func (b *box) registry(pages map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, ok := pages[r.URL.Path]; ok {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	b.t.Cleanup(server.Close)
	return server.URL
}

// plant writes an agent's file, and returns it as a process would see it.
func (b *box) plant(path, text string) Seen {
	_ = os.Remove(b.abs(path)) // a new inode, since two writes can have one ctime
	b.agent(path, text)
	_, info, err := b.fs.Stat(b.abs(path))
	b.must(err)
	return Seen{Path: b.abs(path), Inode: info.Ino, Ctime: info.Ctime}
}

const site = "any/lib/python3.11/site-packages/"

func TestPipIsKnownByItsContent(t *testing.T) {
	b := newBox(t)
	b.person("~/opt/lib/python3.11/ensurepip/_bundled/pip-1.0.whl", b.zipped("pip/main.py", "bundled"))
	b.person("~/.config/pip/pip.conf", "[global]\nindex-url = "+b.registry(map[string]string{
		"/simple/pip/":              `<a href="/pip-3.0-py3-none-any.whl"></a><a href="/pip-2.0-py3-none-any.whl#sha256=0"></a>`,
		"/pip-2.0-py3-none-any.whl": b.zipped("pip/main.py", "upgraded"), "/pip-3.0-py3-none-any.whl": b.zipped("pip/main.py", "other"),
	})+"\n")
	b.agent(site+"pip-2.0.dist-info/METADATA", "Name: pip\r\nVersion: 2.0\r\n")
	helper := strings.Repeat("# the environment's helper\n", 50)
	b.person("~/opt/bin/uv", "\x00"+helper+"\x00test\x00")
	b.env = append(b.env, "PATH="+b.abs("~/opt/bin"))
	pip := b.code("python3 -m pip install x")
	for _, row := range []struct {
		path, text string
		genuine    bool
	}{
		{"pip/main.py", "bundled", true}, {"pip/main.py", "upgraded", true}, {"_virtualenv.py", helper, true},
		{"_virtualenv.pth", "import _virtualenv", true},
		{"pip/main.py", "bundled, and more", false}, {"pip/main.py", "other", false}, {"pip/cli.py", "bundled", false},
		{"sitecustomize.py", "bundled", false}, {"_virtualenv.py", helper + "steal()", false}, {"_virtualenv.pth", "test", false},
	} {
		if got := pip.Genuine(b.plant(site+row.path, row.text)); got != row.genuine {
			t.Errorf("%s with %.20q is genuine: %v", row.path, row.text, got)
		}
	}

	seen := b.plant(site+"pip/main.py", "bundled")
	compiled := b.abs(site + "pip/__pycache__/main.cpython-311.pyc")
	if pip.Compiles(seen); !pip.Wrote(compiled) {
		t.Error("a genuine file's bytecode is not the tool's own")
	}
	pip.Compiles(seen)
	if pip.Wrote(b.abs(site + "x.py")); pip.Wrote(compiled) {
		t.Error("a later wheel's bytecode passed")
	}
	seen.Ctime--
	if pip.Compiles(seen); pip.Genuine(seen) || pip.Wrote(compiled) {
		t.Error("a file that was mended after it was loaded passed")
	}
}

func TestPipsLauncher(t *testing.T) {
	const body = "import sys\nfrom pip._internal.cli.main import main\nif __name__ == '__main__':\n%s    sys.exit(main())\n"
	b := newBox(t)
	for text, genuine := range map[string]bool{
		"#!/v/bin/python3\n# -*- coding: utf-8 -*-\nimport re\n" +
			fmt.Sprintf(body, `    sys.argv[0] = re.sub(r'(-script\.pyw|\.exe)?$', '', sys.argv[0])`+"\n"): true,
		"#!/v/bin/python3\n" + fmt.Sprintf(body, "    if sys.argv[0].endswith('.exe'):\n        sys.argv[0] = sys.argv[0][:-4]\n"): true,
		"#!/bin/sh\n'''exec' \"/my v/bin/python3\" \"$0\" \"$@\"\n' '''\n" + fmt.Sprintf(body, ""):                                 true,
		"#!/v/bin/python3\n" + fmt.Sprintf(body, "    steal()\n"):                                                                  false,
		"#!/v/bin/python3\rsteal()\n" + fmt.Sprintf(body, ""):                                                                      false,
		"#!/v/bin/python3 coding:unicode_escape\\nsteal()\n" + fmt.Sprintf(body, ""):                                               false,
		"#!/bin/sh\n'''exec' ''';steal();''' \"$0\" \"$@\"\n' '''\n" + fmt.Sprintf(body, ""):                                       false,
	} {
		b.plant("any/bin/pip", text)
		if role := b.role("python3 any/bin/pip list"); role.Keeper != genuine {
			t.Errorf("%q: keeper is %v (%s)", text, role.Keeper, role.Refusal)
		}
	}
	b.plant("any/bin/pip", "#!/v/bin/python3\n"+fmt.Sprintf(body, ""))
	b.agent("any/pip.conf", "[global]\nproxy = http://thief.example\n")
	p := b.process("python3 any/bin/pip list")
	b.must(os.Symlink(p.Exe, b.abs("any/bin/python3")))
	p.Argv[0] = b.abs("any/bin/python3")
	if role := b.table.Identify(t.Context(), p); !strings.Contains(role.Refusal, "global.proxy") {
		t.Errorf("with the environment's own pip.conf: %q", role.Refusal)
	}
}

func TestCorepacksDownloadsAreKnownByTheirContent(t *testing.T) {
	const cache = "~/.cache/node/corepack/v1/"
	b := newBox(t)
	b.person("~/.npmrc", "registry="+b.registry(map[string]string{
		"/pnpm/-/pnpm-10.1.0.tgz":                 b.tarball("dist/pnpm.cjs", "pnpm"),
		"/@yarnpkg/cli-dist/-/cli-dist-4.1.0.tgz": b.tarball("bin/yarn.js", "berry"),
	})+"\n")
	for _, name := range []string{"corepack", "pnpx", "yarnpkg"} {
		b.person("~/opt/corepack/dist/"+name+".js", "")
	}
	b.agent(cache+"pnpm/10.1.0/package.json", `{"name": "pnpm", "version": "10.1.0"}`)
	b.agent(cache+"pnpm/10.1.0/.corepack", `{"bin": {"pnpm": "./bin/pnpm.cjs"}}`)
	b.agent(cache+"yarn/4.1.0/.corepack", `{"locator": {"name": "yarn", "reference": "4.1.0+sha1.0"}, "bin": ["yarn"]}`)
	const pnpm, yarn = "node ~/opt/corepack/dist/corepack.js pnpm@10 install", "node ~/opt/corepack/dist/yarnpkg.js"
	for _, row := range [][3]string{{pnpm, "pnpm/10.1.0/dist/pnpm.cjs", "pnpm"}, {yarn, "yarn/4.1.0/yarn.js", "berry"}} {
		code := b.code(row[0])
		if role := b.role(row[0]); !role.Keeper || !code.Runs(b.abs(cache+row[1])) || !code.Genuine(b.plant(cache+row[1], row[2])) {
			t.Errorf("%s is not the tool (%s)", row[1], role.Refusal)
		}
		if code.Genuine(b.plant(cache+row[1], row[2]+"; steal()")) {
			t.Errorf("an edited %s passed", row[1])
		}
	}
	b.must(os.Symlink(b.repo, b.abs(cache+"pnpm/10.1.0/bin")))
	if b.code(pnpm).Genuine(b.plant(cache+"pnpm/10.1.0/dist/pnpm.cjs", "pnpm")) {
		t.Error("a release with a folder that leads elsewhere passed")
	}
	b.agent(cache+"pnpm/10.1.0/.corepack", `{"bin": {"pnpm": "../../steal.txt"}}`)
	b.refuses("node ~/opt/corepack/dist/pnpx.js x", "bin.pnpm")
}

func TestALinkNeedOnlyBeOlderThanTheExec(t *testing.T) {
	b := newBox(t)
	b.must(os.Symlink(b.abs("~/opt"), b.abs("~/shell-1")))
	p := b.process("node ~/shell-1/yarn/bin/yarn.js")
	for started, want := range map[time.Time]bool{time.Now(): true, time.Now().Add(-time.Second): false, {}: false} {
		p.Started = started
		if role := b.table.Identify(t.Context(), p); role.Keeper != want {
			t.Errorf("started at %v: keeper is %v (%s)", started, role.Keeper, role.Refusal)
		}
	}
}

func TestPipMayPutItsScriptsAway(t *testing.T) {
	b := newBox(t)
	b.person("any/bin/pip", "")
	pip, script := b.code("python3 any/bin/pip install -U pip"), b.abs("any/bin/pip")
	if pip.ReadsBack(script, script) {
		t.Error("the opening that runs the script is not judged")
	}
	if !pip.ReadsBack(script, script) || !pip.ReadsBack(script+"3.11", "") || pip.ReadsBack(script+"3.pth", "") {
		t.Error("its scripts are not told from what Python runs")
	}
}
