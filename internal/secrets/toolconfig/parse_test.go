package toolconfig

import (
	"slices"
	"testing"

	"vigil/internal/support/document/documenttest"
)

// No shape costs much, and a setting after it is either read or answered for by Unreadable.
func TestHostileSettings(t *testing.T) {
	for format, last := range map[Format]string{
		Lines: "\n[z]\nproxy = x", SSH: "\nHost z\nproxy x", TOML: "\n[z]\nproxy = 'x'", YAML: "\nz: {proxy: x}",
	} {
		t.Run(string(format), func(t *testing.T) {
			documenttest.Each(t, func(s documenttest.Shape) {
				settings := Parse(format, []byte(s.Text+last))
				if !slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == "z.proxy" || s.Key == Unreadable }) {
					t.Errorf("%s, %d bytes: the last setting is hidden", s.Name, len(s.Text))
				}
			})
		})
	}
}

func TestEveryReadingOfYAMLIsGiven(t *testing.T) {
	got := Parse(YAML, []byte("Proxy: a\nProxy: b\nx: &x {on: True}\ny: {<<: *x}\n---\nproxy: c\n"))
	want := []Setting{
		{Key: "proxy", Value: "a"}, {Key: "proxy", Value: "b"}, {Key: "x.on", Value: "true"}, {Key: "y.on", Value: "true"},
		{Key: "proxy", Value: "c"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestALargeOrdinaryFileIsReadWhole(t *testing.T) {
	text := documenttest.Fill("[branch \"feature/number-%d\"]\n\tremote = origin\n\tmerge = refs/heads/main\n", 1<<20)
	if settings := Parse(Lines, []byte(text)); len(settings) < 20_000 || settings[len(settings)-1].Key == Unreadable {
		t.Errorf("gave up after %d settings", len(settings))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[a \"b]\"] c = d\n e\nHost x\n\\")
	f.Fuzz(func(t *testing.T, before string) {
		for _, format := range []Format{SSH, TOML, YAML} {
			Parse(format, []byte(before))
		}
		if !slices.ContainsFunc(Parse(Lines, []byte(before+"\n[core]\nsshCommand=x")), func(s Setting) bool { return s.Key == "core.sshcommand" }) {
			t.Error("earlier text hid a setting")
		}
	})
}
