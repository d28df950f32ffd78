// Package broker tests and times the broker in a box, with the clients that people use.
package broker
