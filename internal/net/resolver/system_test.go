package resolver

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func system(t *testing.T, text string) System {
	t.Helper()
	path := filepath.Join(t.TempDir(), "resolv.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadSystem(path)
}

func TestServersAreReadAsTheCLibraryReadsThem(t *testing.T) {
	s := system(t, "# corp\r\nnameserver 192.0.2.53\r\n\r\nnameserver fe80::1%eth0\nnameserver bogus\n")
	if len(s.Servers) != 2 || s.Server(netip.MustParseAddr("fe80::1")).Zone() != "eth0" {
		t.Errorf("servers: %v", s.Servers)
	}
	if s := ReadSystem("/nonexistent"); len(s.Servers) != 1 || !s.Servers[0].IsLoopback() {
		t.Errorf("with no file: %v", s.Servers)
	}
}

func TestMeaningsDropOnlyWhatALibraryAdds(t *testing.T) {
	s := system(t, "search Corp.Example.\n")
	for name, want := range map[string][]string{
		"db.corp.example":              {"db.corp.example", "db"},
		"api.pay.example.corp.example": {"api.pay.example.corp.example", "api.pay.example"},
		"db.notcorp.example":           {"db.notcorp.example"},
		"_mongodb._tcp.db.example":     {"db.example"},
		"_data._more.db.example":       {"_data._more.db.example"},
	} {
		if got := s.Meanings(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestReverse(t *testing.T) {
	for name, want := range map[string]string{
		"7.2.0.192.in-addr.arpa": "192.0.2.7",
		"1.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa": "2001:db8::1",
		"data.7.2.0.192.in-addr.arpa": "invalid IP",
		"a.example":                   "invalid IP",
	} {
		if got, _ := Reverse(name); got.String() != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
