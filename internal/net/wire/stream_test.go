package wire

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
)

// hello returns what a real client first sends to that name.
func hello(t testing.TB, name string) string {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() }() //nolint:gosec // it never gets an answer
	record := make([]byte, 5)
	_, err := io.ReadFull(server, record)
	body := make([]byte, int(record[3])<<8|int(record[4]))
	if _, bodyErr := io.ReadFull(server, body); err != nil || bodyErr != nil {
		t.Fatal(err, bodyErr)
	}
	return string(record) + string(body)
}

// inRecords spreads a handshake over records of 50 bytes.
func inRecords(record string) (spread string) {
	for part := range slices.Chunk([]byte(record[5:]), 50) {
		spread += record[:3] + string([]byte{0, byte(len(part))}) + string(part)
	}
	return spread
}

func TestNamesAreFoundHoweverTheStreamIsCut(t *testing.T) {
	get := func(host string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }
	for name, c := range map[string]struct {
		stream   string
		names    []string
		targets  []Target
		protocol Protocol
		fails    bool
	}{
		"tls":            {stream: hello(t, "a.example"), names: []string{"a.example"}, protocol: TLS},
		"tls in records": {stream: inRecords(hello(t, "a.example")), names: []string{"a.example"}, protocol: TLS},
		"tls, no name":   {stream: hello(t, ""), protocol: TLS},
		"ssh":            {stream: "SSH-2.0-x\r\n", protocol: SSH},
		"postgres":       {stream: "\x00\x00\x00\x08\x04\xd2\x16\x2f", protocol: Opaque},
		"redis":          {stream: "PING\r\n", protocol: Opaque},
		"two requests":   {stream: "\r\n" + get("a.example:80") + get("b.example"), names: []string{"a.example", "b.example"}, protocol: HTTP},
		"request in a body": {
			stream: "POST / HTTP/1.1\r\nHost: a.example\r\nContent-Length: 35\r\n\r\n" + get("x.example") + get("b.example"),
			names:  []string{"a.example", "b.example"}, protocol: HTTP,
		},
		"after chunks": {
			stream: "POST / HTTP/1.1\r\nHost: a.example\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n" + get("b.example"),
			names:  []string{"a.example", "b.example"}, protocol: HTTP,
		},
		"websocket": {
			stream: "GET / HTTP/1.1\r\nHost: a.example\r\nUpgrade: websocket\r\n\r\n\x81\x85",
			names:  []string{"a.example"}, protocol: Opaque,
		},
		"two hosts":     {stream: "GET / HTTP/1.1\r\nHost: a.example\r\nHost: b.example\r\n\r\n", fails: true},
		"junk between":  {stream: get("a.example") + "\x00" + get("b.example"), names: []string{"a.example"}, protocol: HTTP, fails: true},
		"proxied http":  {stream: "GET http://a.example/ HTTP/1.1\r\nHost: b.example\r\n\r\n", targets: []Target{{"a.example", 80}}, protocol: HTTP},
		"tunnel to tls": {stream: "CONNECT a.example:443 HTTP/1.0\r\n\r\n" + hello(t, "b.example"), targets: []Target{{"a.example", 443}}, names: []string{"b.example"}, protocol: TLS},
		"socks5":        {stream: "\x05\x01\x02\x01\x01u\x01p\x05\x01\x00\x03\x09a.example\x00\x16SSH-2", targets: []Target{{"a.example", 22}}, protocol: SSH},
		"socks5 to ip":  {stream: "\x05\x01\x00\x05\x01\x00\x01\xc0\x00\x02\x07\x00\x50", targets: []Target{{"192.0.2.7", 80}}},
		"socks5 udp":    {stream: "\x05\x01\x00\x05\x03\x00\x01\x00\x00\x00\x00\x00\x00", fails: true},
		"socks4a":       {stream: "\x04\x01\x00\x50\x00\x00\x00\x01me\x00a.example\x00", targets: []Target{{"a.example", 80}}},
	} {
		for _, size := range []int{1, 7, len(c.stream)} {
			var s Stream
			for at := 0; at < len(c.stream); at += size {
				segment := []byte(c.stream[at:min(at+size, len(c.stream))])
				s.Feed(uint32(at), segment)
				s.Feed(uint32(at), segment) // TCP sends a held segment again
			}
			if !slices.Equal(s.Names, c.names) || !slices.Equal(s.Targets, c.targets) || s.Protocol != c.protocol || errors.Is(s.Err, ErrUnreadable) != c.fails {
				t.Errorf("%s, %d bytes at a time: got names %q, targets %v, protocol %d, error %v", name, size, s.Names, s.Targets, s.Protocol, s.Err)
			}
		}
	}
}

func TestABodyNeedNotBeSeenButAGapIsNoticed(t *testing.T) {
	const head = "PUT / HTTP/1.1\r\nHost: a.example\r\nContent-Length: 1000\r\n\r\n"
	var s Stream
	if s.Feed(0, []byte(head)); s.Until() != uint32(len(head))+1000 {
		t.Errorf("the stream is known until %d", s.Until())
	}
	if s.Feed(s.Until()+1, []byte("x")) {
		t.Error("a gap went unnoticed")
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte("CONNECT a.example:443 HTTP/1.1\r\n\r\n"+hello(f, "a.example")), uint8(9))
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		var whole, halves Stream
		at := min(int(cut), len(data))
		whole.Feed(0, data)
		halves.Feed(0, data[:at])
		halves.Feed(uint32(at), data[at:])
		if !slices.Equal(whole.Names, halves.Names) || !slices.Equal(whole.Targets, halves.Targets) {
			t.Errorf("cut at %d: %q %v, whole: %q %v", at, halves.Names, halves.Targets, whole.Names, whole.Targets)
		}
	})
}
