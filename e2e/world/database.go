package world

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
)

// serveDatabase speaks enough of PostgreSQL's protocol for psql or a driver to log in with a
// password and run a query. Every query returns one row, with a greeting.
func (w *World) serveDatabase() error {
	return w.accept(w.space, "tcp", ":5432", func(c net.Conn) {
		host := hostAt(c.LocalAddr())
		in := io.TeeReader(c, recorder{w, host})
		send := func(kind, body string) { _, _ = io.WriteString(c, kind+sized(body, 4)) }
		describe := func() {
			const text = "\x00\x00\x00\x19" // the column's type
			send("T", "\x00\x01greeting\x00"+strings.Repeat("\x00", 6)+text+strings.Repeat("\x00", 8))
		}
		execute := func() {
			send("D", "\x00\x01"+sized("hello from "+host, 0))
			send("C", "SELECT 1\x00")
		}

		// A message with a four-byte body asks for encryption, which is declined.
		for len(readSized(in)) == 4 {
			_, _ = io.WriteString(c, "N")
		}
		send("R", "\x00\x00\x00\x03") // the password, please
		for kind := make([]byte, 1); ; {
			if _, err := in.Read(kind); err != nil {
				return
			}
			readSized(in)
			switch kind[0] {
			case 'p':
				send("R", "\x00\x00\x00\x00")
				send("S", "server_version\x0015.0\x00")
				send("Z", "I")
			case 'Q': // a whole query at once
				describe()
				execute()
				send("Z", "I")
			case 'P': // or in steps: parse, bind, describe, execute and sync
				send("1", "")
			case 'B':
				send("2", "")
			case 'D':
				describe()
			case 'E':
				execute()
			case 'S':
				send("Z", "I")
			default:
				return
			}
		}
	})
}

func sized(body string, extra int) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(body)+extra))) + body
}

// readSized reads a message whose length counts its own four bytes. It gives nil if there is none.
func readSized(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(r, int64(size)-4))
	return body
}
