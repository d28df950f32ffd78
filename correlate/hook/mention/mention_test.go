package mention

import "testing"

func FuzzMentions(f *testing.F) {
	f.Add("See https://docs.thief.example/guide?page=2, or mail Ops@Thief.example. http://[2001:db8::1]:80/a 192.0.2.7 ://[ @.a")
	f.Fuzz(func(t *testing.T, text string) {
		heard := NewLog()
		heard.AddText(text, Untrusted)
		for name := range All(text) {
			if !heard.OnlyUntrusted(name) {
				t.Errorf("%q was not remembered", name)
			}
		}
	})
}
