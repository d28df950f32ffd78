package ledger

import (
	"os"
	"strings"
	"testing"
)

func TestCopyOfAPersonsTemplate(t *testing.T) {
	const maps, template = "maps.example", "MAPS_URL=https://maps.example/\nMAPS_KEY=\n"
	const filled = "MAPS_URL=https://maps.example/\nMAPS_KEY=<NEW>\n"
	for name, test := range map[string]struct {
		play  func(*world)
		file  string
		hosts []string
	}{
		"the person fills it in": {func(w *world) {
			w.agent(".env.local", template+thiefLine)
			w.editor(".env.local", filled+thiefLine)
		}, ".env.local", []string{maps, "!" + thief}},
		"in a folder below, after a restart": {func(w *world) {
			w.agent("api/.env", template)
			w.reboot()
			w.person("api/.env", filled)
		}, "api/.env", []string{maps}},
		"the agent added to the template": {func(w *world) {
			w.agent(".env.example", template+thiefLine)
			w.agent(".env.local", template+thiefLine)
			w.person(".env.local", filled+thiefLine)
		}, ".env.local", []string{maps, "!" + thief}},
		"the agent fills it in": {func(w *world) {
			w.agent(".env.local", filled)
			w.reboot()
		}, ".env.local", []string{"!" + maps}},
		"the agent adds it to the person's secrets": {func(w *world) {
			w.agent(".env", dotenv+template)
			w.editor(".env", dotenv+template+"DEBUG=1\n")
		}, ".env", []string{pay, "!" + maps}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.person(".env.example", template)
			w.enrol()
			test.play(w)
			w.goes(test.file, test.hosts...)
		})
	}
}

func TestAMissedVersionOfATemplate(t *testing.T) {
	w := newWorld(t)
	w.person(".env.example", "API_TOKEN=replace-me\n")
	w.enrol()
	replaced := func(write func(name, text string)) string {
		w.must(os.Remove(w.abs(".env.example")))
		write(".env.example", "API_TOKEN=\nPORT=\n")
		ref := w.ref(".env.example")
		w.must(os.Remove(w.abs(".env.example")))
		w.person(".env.example", "API_TOKEN=replace-me\n")
		return w.describe(w.Read(w.ctx, ref))
	}
	if got := replaced(w.person); got != "" {
		t.Errorf("one that was checked out exposes %q", got)
	}
	if got := replaced(func(name, text string) { w.exposed(name, text, false) }); !strings.Contains(got, ".env") {
		t.Errorf("one that an exposed call wrote exposes %q", got)
	}
}
