package extract

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
)

// maxInflated bounds the text that is taken from one file of git's.
const maxInflated = 64 << 20

// looseObject returns the content of one of git's loose objects, if it is a file's.
func looseObject(data []byte) []byte {
	var out bytes.Buffer
	inflate(&out, bytes.NewReader(data))
	header, content, _ := bytes.Cut(out.Bytes(), []byte{0})
	if !bytes.HasPrefix(header, []byte("blob ")) {
		return nil
	}
	return content
}

// packedObjects returns the files in a pack, one after the other. Of a delta it gives the instructions, which spell out
// the text that is new. See gitformat-pack(5).
func packedObjects(data []byte) []byte {
	const headerSize, hashSize = 12, 20
	const blob, offsetDelta, namedDelta = 3, 6, 7
	var out bytes.Buffer
	pack := bytes.NewReader(data[min(headerSize, len(data)):])
	for spent := 0; spent < maxInflated; {
		first, err := pack.ReadByte()
		if err != nil {
			break
		}
		if first&0x80 != 0 {
			_, _ = binary.ReadUvarint(pack) // the rest of the size; damage shows when the object is inflated
		}
		kind := first >> 4 & 7
		switch kind {
		case offsetDelta:
			_, _ = binary.ReadUvarint(pack)
		case namedDelta:
			_, _ = pack.Seek(hashSize, io.SeekCurrent)
		}
		start := out.Len()
		if !inflate(&out, pack) {
			break
		}
		if spent += out.Len() - start + headerSize; kind != blob && kind != offsetDelta && kind != namedDelta {
			out.Truncate(start)
		}
		out.WriteByte('\n')
	}
	return out.Bytes()
}

// inflate appends one zlib stream to out, and reports whether it was whole.
func inflate(out *bytes.Buffer, from *bytes.Reader) bool {
	stream, err := zlib.NewReader(from)
	if err != nil {
		return false
	}
	n, err := out.ReadFrom(io.LimitReader(stream, maxInflated))
	return err == nil && n < maxInflated
}
