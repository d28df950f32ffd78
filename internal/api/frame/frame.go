// Package frame is the wire format of the daemon's socket. It imports nothing,
// so that vigil-hook can use it and still start fast.
//
// A frame is a header, a name and a body. A client sends one frame, named after
// a route. The daemon answers with any number of Item frames, then one Done or
// Error frame, and closes the connection.
package frame

// Socket is where the daemon listens unless it is told otherwise.
const Socket = RunDir + "/" + SocketName

// The parts of Socket.
const (
	RunDir     = "/run/vigil"
	SocketName = "api.sock"
)

// The routes that vigil-hook uses.
const (
	// Hook takes a hook event. Its bodies are the client's own bytes.
	Hook = "hook"
	// PatientHook is Hook for an event that may wait for a person. Meanwhile the daemon sends empty items.
	PatientHook = "patient-hook"
	// Mod opens the link to a client's mod. The mod's lines follow the frame, and each item is a line for the mod.
	Mod = "mod"
)

// The names of the frames in an answer.
const (
	Item  = "item"
	Done  = "done"
	Error = "error"
)

// Sizes, in bytes.
const (
	HeaderSize = 7
	// MaxEvent is the largest hook event.
	MaxEvent = 16 << 20
)

const (
	magic   = 'V'
	version = 1
)

// AppendHeader appends all of a frame but its body.
func AppendHeader(b []byte, name string, bodySize int) []byte {
	b = append(b, magic, version, byte(len(name)), byte(bodySize), byte(bodySize>>8), byte(bodySize>>16), byte(bodySize>>24))
	return append(b, name...)
}

// ParseHeader returns the sizes of the name and the body that follow a header.
// It reports false for anything but a header of this version.
func ParseHeader(h []byte) (nameSize, bodySize int, ok bool) {
	if len(h) < HeaderSize || h[0] != magic || h[1] != version {
		return 0, 0, false
	}
	return int(h[2]), int(h[3]) | int(h[4])<<8 | int(h[5])<<16 | int(h[6])<<24, true
}
