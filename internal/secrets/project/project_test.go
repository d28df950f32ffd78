package project

import "testing"

func TestRemoteName(t *testing.T) {
	for url, want := range map[string]string{
		"git@forge.example:acme/shop.git":              "forge.example/acme/shop",
		"ssh://git@forge.example:2222/acme/shop.git/":  "forge.example/acme/shop",
		"https://dev:hunter2@Forge.Example/Acme/Shop":  "forge.example/acme/shop",
		"https://forge.example/acme/shop?token=abc123": "forge.example/acme/shop",
		"work:acme/shop":           "work/acme/shop",
		"/srv/git/shop.git":        "",
		"../a:b":                   "",
		"file:///srv/git/shop.git": "",
		"https://forge.example/":   "",
		"":                         "",
	} {
		if got := RemoteName(url); got != want {
			t.Errorf("RemoteName(%q) = %q, want %q", url, got, want)
		}
	}
}
