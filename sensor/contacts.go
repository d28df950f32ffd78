package sensor

// Contact is a call's touch of something through which it might type at a person's terminal. With no field set, it
// pushed keys into a terminal, or took another process's descriptor of one.
type Contact struct {
	// Server is the process, outside any call, whose Unix socket it connected to.
	Server int
	// Socket is the path that the server bound, whatever it is called now. It is empty for an abstract one.
	Socket string
	// Terminal is the pseudo-terminal that it opened for writing.
	Terminal FileID
}
