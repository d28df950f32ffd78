// Package wake tells a goroutine that it has work.
package wake

// Up sends on a channel with room for one, unless an earlier send still waits there. It never blocks.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
