package hosts

// Class says who can read what a host is sent.
type Class uint8

// The classes.
const (
	// Own is a host of one party, who alone reads what it is sent. It is the class of every host that no table lists.
	Own Class = iota
	// DeadEnd is a host from which no stranger can read anything back, such as a font server.
	DeadEnd
	// Shared is a service that anyone can join, and where each account reads what is sent under its key.
	Shared
	// Public is a shared host where anyone can publish: a forge, a paste site, a chat webhook.
	Public
)
