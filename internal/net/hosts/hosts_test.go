package hosts

import (
	"os"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		want          bool
	}{
		{"pay.example", "PAY.example.", true},
		{"pay.example", "api.pay.example", false},
		{"pay.example", "notpay.example", false},
		{"*.pay.example", "a.b.pay.example", true},
		{"*.pay.example", "pay.example", false},
		{"*.pay.example", "evilpay.example", false},
		{"*.pay.example", "a.pay.example.thief.example", false},
		{"*pay.example", "evilpay.example", false},
		{"*", "pay.example", false},
		{"*.com", "thief.com", false},
		{"*.github.io", "thief.github.io", false},
		{"*.amazonaws.com", "sts.amazonaws.com", true},
		{"*.amazonaws.com", "loot.s3.amazonaws.com", false},
		{"*.me.github.io", "www.me.github.io", true},
		{"sts.*.amazonaws.com", "sts.eu-west-1.amazonaws.com", true},
		{"sts.*.amazonaws.com", "sts.s3.amazonaws.com", false},
		{"sts.*.amazonaws.com", "sts.s3-us-west-2.amazonaws.com", false},
		{"{label}.*.amazonaws.com", "xray.us-east-1.amazonaws.com", true},
		{"{label}.*.amazonaws.com", "loot.s3.us-east-1.amazonaws.com", false},
		{"{label}.*.amazonaws.com", "loot.s3.amazonaws.com", false},
		{"{label}.*.amazonaws.com", "us-east-1.amazonaws.com", false},
		{"{label}.0.2.7", "192.0.2.7", false},
		{"{label}", "db", false},
		{"*.svc.{label}.pay.example", "a.svc.eu.pay.example", true},
		{"*.svc.{label}.pay.example", "svc.eu.pay.example", false},
		{"*.0.2.7", "192.0.2.7", false},
		{"192.0.2.7", "::ffff:192.0.2.7", true},
		{"[2001:DB8:0::1]", "2001:db8::1", true},
		{"", "", false},
	} {
		if got := Match(c.pattern, c.host); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.host, got)
		}
	}
}

func TestOf(t *testing.T) {
	for target, want := range map[string]string{
		"https://me:pw@API.example:8443/a@b": "API.example", "git@forge.example:me/repo.git": "forge.example", "db.example:5432": "db.example",
		"192.0.2.7": "192.0.2.7", "192.0.2.7:80": "192.0.2.7",
		"http://[2001:db8::1]:80/": "2001:db8::1", "2001:db8::1": "2001:db8::1", "ZGF0YQ==.thief.example": "ZGF0YQ==.thief.example",
		"file:///etc/passwd": "", `https://home.example\@thief.example`: "", "https://$HOST/": "", "": "",
	} {
		if got := Of(target); got != want {
			t.Errorf("Of(%q) = %q, want %q", target, got, want)
		}
	}
}

func TestValid(t *testing.T) {
	for host, want := range map[string]bool{"a.example": true, "db_1": true, "::1": true, "192.0.2.7": true, "5432": false, "-a.example": false, "a..example": false, "a.": false, "a-b.c": true, "a b": false, "": false} {
		if Valid(host) != want {
			t.Errorf("Valid(%q) = %v", host, !want)
		}
	}
}

func TestANameThatCanCarryDataIsNotTheMachinesOwn(t *testing.T) {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string][2]bool{
		"localhost": {true, true}, "127.0.0.2": {true, true}, "::": {true, true},
		"data.localhost": {false, true}, "data." + Normal(name): {false, false}, "192.0.2.7": {false, false}, "": {false, false},
	} {
		if got := [2]bool{IsOwn(host), LeadsHere(t.Context(), host)}; got != want {
			t.Errorf("%q: own and leads here are %v, want %v", host, got, want)
		}
	}
}
