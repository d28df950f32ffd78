// Package packaging holds what goes into the packages. Its tests unpack them;
// `make test-dist` installs them, in a virtual machine.
package packaging

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"vigil/e2e/boxtest"
	"vigil/internal/views/cli"
)

// shell runs a script with its arguments, away from the checkout and from Go, and returns what it printed.
func shell(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func holds(t *testing.T, what, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%.2000s", what, want, text)
		}
	}
}

// pack makes the packages from the stage, and returns their folder.
func pack(t *testing.T) string {
	t.Helper()
	stage := boxtest.Stage(t)
	out := t.TempDir()
	argv := []string{"../hack/dist", filepath.Join(stage, "vigil"), out}
	if user := os.Getenv("SUDO_USER"); user != "" { // whose Go caches are warm
		shell(t, `chown "$1" "$2" "$2/.."`, user, out)
		argv = append([]string{"sudo", "-H", "-u", user, "env", "PATH=" + os.Getenv("PATH")}, argv...)
	}
	if printed, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("hack/dist: %v\n%s", err, printed)
	}
	return out
}

func TestPackages(t *testing.T) {
	out := pack(t)
	shell(t, `cd "$1" && sha256sum --check SHA256SUMS`, out)

	for _, p := range []struct {
		kind string
		// unpack fills $1 with the files under the prefix, and describe prints the package's own account of itself.
		unpack, describe string
		prefix, zsh      string
		described        []string
	}{{
		kind: "deb", prefix: "/usr", zsh: "vendor-completions",
		unpack:    `dpkg-deb --fsys-tarfile "$2"/*.deb | tar -xp -C "$1" --strip-components 2`,
		describe:  `dpkg-deb --info "$1"/*.deb control postinst prerm postrm`,
		described: []string{"libc6 (>= 2.3", "libgomp1", "service activate", "service deactivate", "purge"},
	}, {
		kind: "rpm", prefix: "/usr", zsh: "site-functions",
		unpack:    `rpm2cpio "$2"/*.rpm | bsdtar -xp -C "$1" -s '|^\.*/usr/||'`,
		describe:  `rpm --query --package --info --requires --scripts "$1"/*.rpm`,
		described: []string{"glibc >= 2.3", "libgomp.so.1", "service activate", "service deactivate"},
	}, {
		kind: "tarball", prefix: "/usr/local", zsh: "site-functions",
		unpack:    `tar -xzpf "$2"/*.tar.gz -C "$1" --strip-components 1`,
		describe:  `tar -xzOf "$1"/*.tar.gz --wildcards '*/install' '*/FILES'`,
		described: []string{"service activate", "755 lib/vigil/uninstall\n", "711 lib/vigil/redis-server\n"},
	}} {
		t.Run(p.kind, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			shell(t, p.unpack, dir, out)
			version := strings.TrimPrefix(strings.TrimSpace(shell(t, `"$1/bin/vigil" --version`, dir)), "vigil version ")
			holds(t, "vigild's version", shell(t, `"$1/bin/vigild" --version`, dir), version)
			holds(t, "the names of the packages", shell(t, `ls "$1" | grep -cF "$2"`, out, version), "3")
			holds(t, "the description", shell(t, p.describe, out), p.described...)
			checkFiles(t, dir, p.prefix, p.zsh)

			switch p.kind {
			case "deb":
				holds(t, "the demo", shell(t, `"$1/bin/vigil" demo`, dir), "PAY_SECRET_KEY=", "received 0 bytes", "vigil approve")
			case "tarball":
				// Removal learns from this whose hooks to take out.
				holds(t, "the clients", shell(t, `"$1/bin/vigil" __completeNoDesc setup ''`, dir), "claude-code\n")
			case "rpm":
				checkManual(t, dir)
			}
		})
	}
}

func checkFiles(t *testing.T, dir, prefix, zsh string) {
	t.Helper()
	for name, want := range map[string]struct {
		mode fs.FileMode
		text string
	}{
		"bin/vigil-hook":                             {0o755, "\x7fELF"},
		"lib/vigil/redis-server":                     {0o711, "\x7fELF"},
		"lib/vigil/falkordb.so":                      {0o755, "graph.QUERY"},
		"lib/vigil/NOTICE":                           {0o644, "FalkorDB"},
		"lib/vigil/LICENSE.falkordb":                 {0o644, "Offering the Program as a Service"},
		"lib/vigil/service":                          {0o755, "--unpin"},
		"lib/vigil/demo/bin/demo":                    {0o755, "\x7fELF"},
		"lib/systemd/system/vigild.service":          {0o644, "\nExecStart=" + prefix + "/bin/vigild "},
		"share/doc/vigil/copyright":                  {0o644, "Apache License"},
		"share/doc/vigil/THIRD-PARTY":                {0o644, "github.com/cilium/ebpf@"},
		"share/doc/vigil/docs/install.md":            {0o644, "systemctl"},
		"share/man/man8/vigild.8.gz":                 {0o644, "\x1f\x8b"},
		"share/bash-completion/completions/vigil":    {0o644, "__start_vigil"},
		"share/fish/vendor_completions.d/vigil.fish": {0o644, "complete -c vigil"},
		"share/zsh/" + zsh + "/_vigil":               {0o644, "#compdef vigil"},
	} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Error(err)
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want.mode || !bytes.Contains(data, []byte(want.text)) {
			t.Errorf("%s should have the mode %v and hold %q (%v)", name, want.mode, want.text, err)
		}
	}
	if odd := shell(t, `find "$1" -mindepth 1 ! -user 0 -o -perm /6022 -o -mindepth 1 -type d ! -perm 755`, dir); odd != "" {
		t.Errorf("these are not root's alone to write, or not everyone's to enter:\n%s", odd)
	}
	if unlicensed := shell(t, `grep -B2 'no licence file' "$1/share/doc/vigil/THIRD-PARTY" || true`, dir); unlicensed != "" {
		t.Errorf("a module is shipped without its licence:\n%s", unlicensed)
	}
}

// checkManual wants each command's page to show every word of its help, which the generator could take for markup.
func checkManual(t *testing.T, dir string) {
	t.Helper()
	plain := strings.NewReplacer("`", "", `"`, "", "'", "")
	for _, cmd := range cli.Command(cli.Process{}).Commands() {
		if cmd.IsAvailableCommand() {
			page := shell(t, `LANG=C MANWIDTH=2000 man --no-hyphenation -M "$1/share/man" "$2"`, dir, "vigil-"+cmd.Name())
			holds(t, "the page of "+cmd.Name(), plain.Replace(page), strings.Fields(plain.Replace(cmd.Short+" "+cmd.Long))...)
		}
	}
}

func TestVersion(t *testing.T) {
	script, err := filepath.Abs("../hack/version")
	if err != nil {
		t.Fatal(err)
	}
	versions := strings.Fields(shell(t, `cd "$1" && install -D "$2" hack/version
		commit() { GIT_COMMITTER_DATE="2030-01-0$1T00:00:00Z" git -c user.name=a -c user.email=a@a.example commit -q --allow-empty -m a; }
		git init -q && git add . && commit 1 && hack/version
		commit 2 && hack/version
		commit 3 && git tag v1.0.0-rc1 && hack/version
		commit 4 && git tag v1.0.0 && hack/version
		echo >>hack/version && hack/version
		git add . && commit 5 && hack/version`, t.TempDir(), script))
	if len(versions) != 6 || versions[2] != "1.0.0~rc1" || versions[3] != "1.0.0" || !strings.HasSuffix(versions[4], ".dirty") {
		t.Fatalf("got the versions %q", versions)
	}
	for i, newer := range versions[1:] {
		shell(t, `dpkg --compare-versions "$1" lt "$2"`, versions[i], newer)
		holds(t, "rpm's order of "+versions[i]+" and "+newer, shell(t, `rpm --eval "%{lua:print(rpm.vercmp('$1', '$2'))}"`, versions[i], newer), "-1")
	}
}
