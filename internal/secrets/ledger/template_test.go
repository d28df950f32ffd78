package ledger

import "testing"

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
