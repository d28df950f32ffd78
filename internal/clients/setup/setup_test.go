package setup

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"vigil/internal/clients"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const ownSettings = `{
  "model": "a<b",
  "hooks": {
    "PreToolUse": [
      {
        "matcher": "Bash",
        "hooks": [
          {
            "type": "command",
            "command": "lint && true"
          }
        ]
      }
    ]
  },
  "enabledPlugins": {
    "linter@team": true
  },
  "env": {
    "CLAUDE_CODE_PLUGIN_DIRS": "/my/mods"
  },
  "big": 12345678901234567890
}
`

func TestSetupKeepsWhatIsThere(t *testing.T) {
	dir := t.TempDir()
	file, target, hook := filepath.Join(dir, "settings.json"), filepath.Join(dir, "dotfiles.json"), filepath.Join(dir, "a b", clients.HookProgram)
	must(t, os.WriteFile(target, []byte("\ufeff"+strings.ReplaceAll(ownSettings, "\n", "\r\n")), 0o600))
	must(t, os.Symlink(target, file))
	for i, c := range []struct {
		hook    string
		changes bool
	}{{"/old/" + clients.HookProgram, true}, {hook, true}, {hook, false}} {
		if changed, err := Install(clients.Default(), file, c.hook, nil); err != nil || changed != c.changes {
			t.Fatalf("setup %d: %v, %v", i, changed, err)
		}
	}
	data, err := os.ReadFile(target)
	must(t, err)
	for part, want := range map[string]int{clients.HookProgram: len(clients.Default().Events), `"args": [`: len(clients.Default().Events), waitFlag: 3, "@vigil": 2, "linter@team": 1, `"onFailure": "block"`: 1, "lint && true": 1} {
		if got := strings.Count(string(data), part); got != want {
			t.Errorf("%d of %s in %s", got, part, data)
		}
	}
	if in, err := Installed(clients.Default(), file); err != nil || in.Program != hook || in.Working() {
		t.Errorf("with no program: %+v, %v", in, err)
	}
	must(t, os.Mkdir(filepath.Dir(hook), 0o755))
	must(t, os.WriteFile(hook, nil, 0o755))
	if in, err := Installed(clients.Default(), file); err != nil || !in.Working() {
		t.Errorf("with the program: %+v, %v", in, err)
	}

	for _, want := range []bool{true, false} {
		if changed, err := Remove(clients.Default(), file); err != nil || changed != want {
			t.Fatalf("remove: %v, %v", changed, err)
		}
	}
	data, err = os.ReadFile(target)
	must(t, err)
	info, err := os.Stat(target)
	must(t, err)
	if string(data) != ownSettings || info.Mode().Perm() != 0o600 {
		t.Errorf("left with mode %v: %s", info.Mode(), data)
	}
}

func TestManagedSettingsAreReadableAndGoWhole(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	file := filepath.Join(t.TempDir(), clients.ManagedSettings)
	_, err := Install(clients.Default(), file, "/bin/"+clients.HookProgram, []string{"--socket", "/s"})
	must(t, err)
	for _, name := range []string{file, filepath.Dir(file), filepath.Dir(filepath.Dir(file)), ModDir(file), ModDir(file) + "/vigil/hooks/link.ts"} {
		if info, err := os.Stat(name); err != nil || info.Mode()&0o004 == 0 {
			t.Errorf("users cannot read %s: %v", name, err)
		}
	}
	_, err = Remove(clients.Default(), file)
	must(t, err)
	for _, name := range []string{file, ModDir(file)} {
		if _, err := os.Stat(name); !os.IsNotExist(err) {
			t.Errorf("%s stays: %v", name, err)
		}
	}
}

func TestSetupLeavesBrokenSettingsAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "settings.json")
	for content, cause := range map[string]string{
		"{\n\"a\": 1,\n}": "line 2", "[]": "not a JSON object", `{"hooks": 1}`: "hooks:", `{"enabledPlugins": []}`: "enabledPlugins:", `{"hooks": {"PreToolUse": {}}}`: "hooks.PreToolUse",
	} {
		must(t, os.WriteFile(file, []byte(content), 0o600))
		_, err := Install(clients.Default(), file, "/bin/"+clients.HookProgram, nil)
		if now, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), cause) || string(now) != content {
			t.Errorf("%s: %v, and it is now %s", content, err, now)
		}
	}
}

// Setting up twice and removing twice leaves the files as they were.
func TestManagedSetupOfOtherClients(t *testing.T) {
	const hook = "/o p/" + clients.HookProgram
	for _, c := range []struct{ client, file, before, during string }{
		{clients.Codex, requirementsName, "", "hooks = true"},
		{clients.Codex, requirementsName, "\ufeffa = 1\r\n[features] # ours\r\nb = false\r\n[c]\r\n", "ours\r\nhooks = true"},
		{clients.GeminiCLI, "settings.json", "", `"enabled": true`},
		{clients.GeminiCLI, "settings.json", "{\n  // why\n  \"ui\": {}}\n", "// why"},
		{clients.GeminiCLI, "settings.json", `{"hooks": {/* mine */ "AfterAgent": []}}`, "/* mine */"},
	} {
		client, _ := clients.Named(c.client)
		dir := t.TempDir()
		client.Managed = filepath.Join(dir, filepath.Base(client.Managed))
		file := filepath.Join(dir, c.file)
		if c.before != "" {
			must(t, os.WriteFile(file, []byte(c.before), 0o644))
		}
		for _, want := range []bool{true, false} {
			if changed, err := Install(client, client.Managed, hook, []string{"--socket", "/s"}); err != nil || changed != want {
				t.Fatalf("%+v: Setup gives %v, %v", c, changed, err)
			}
		}
		data, _ := os.ReadFile(client.Managed)
		text, _ := os.ReadFile(file)
		if in, err := InstalledIn(data); err != nil || in.Program != hook || len(in.Missing) > 0 || !strings.Contains(string(text), c.during) {
			t.Errorf("%+v: got %+v, %v in %s", c, in, err, text)
		}
		for _, want := range []bool{true, false} {
			if changed, err := Remove(client, client.Managed); err != nil || changed != want {
				t.Fatalf("%+v: Remove gives %v, %v", c, changed, err)
			}
		}
		left, _ := os.ReadDir(dir)
		if text, _ = os.ReadFile(file); string(text) != c.before || c.before == "" && len(left) > 0 {
			t.Errorf("%+v: left %q and %v", c, text, left)
		}
	}
}

func TestAModThatIsMissingOrStaleIsReportedAndMended(t *testing.T) {
	file, hook := filepath.Join(t.TempDir(), clients.ManagedSettings), "/bin/"+clients.HookProgram
	const firstRelease = `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/bin/vigil-hook", "args": []}]}]}}`
	for _, c := range []struct{ path, content, cause string }{
		{file, firstRelease, "has the hooks, but not the mod"},
		{ModDir(file) + "/vigil/hooks/link.ts", "", "another version's"},
	} {
		must(t, replaceFile(c.path, []byte(c.content)))
		warnings := ModWarnings(clients.Default(), file)
		if len(warnings) != 1 || !strings.Contains(warnings[0].Text, c.cause) || !strings.Contains(warnings[0].Text, "`sudo vigil setup claude-code`") {
			t.Errorf("%s: %v", c.path, warnings)
		}
		if changed, err := Install(clients.Default(), file, hook, []string{"--socket", "/s"}); !changed || err != nil || CheckMod(file) != nil {
			t.Errorf("%s: %v, %v, %v", c.path, changed, err, CheckMod(file))
		}
	}
}

func TestUpdateTouchesOnlyWhatIsInstalled(t *testing.T) {
	const (
		hook  = "/bin/" + clients.HookProgram
		hooks = `"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "` + hook + `", "args": ["--socket", "/s"]}]}]}`
	)
	for content, want := range map[string]bool{
		"{" + hooks + "}": true,
		`{"model": "m"}`:  false,
		"{" + strings.Replace(hooks, "/bin/", "/opt/", 1) + "}":     false,
		`{"enabledPlugins": {"vigil@vigil": false}, ` + hooks + "}": false,
	} {
		file := filepath.Join(t.TempDir(), "settings.json")
		must(t, os.WriteFile(file, []byte(content), 0o600))
		if changed, err := Update(clients.Default(), file, hook); changed != want || err != nil || (CheckMod(file) == nil) != want {
			t.Errorf("%s: %v, %v, %v", content, changed, err, CheckMod(file))
		}
		if command, _ := HookCommand(clients.Default(), file); want && strings.Join(command, " ") != hook+" --wait --socket /s" {
			t.Errorf("the hook is now %q", command)
		}
	}
}
