package graph

import (
	"fmt"
	"strings"
)

// Upgraded returns the file in the present format. Format 1 had no fields for a file's name, kind, format and
// identity, and kept them among the trusted claims as "name=PATH" and the like.
func (f File) Upgraded() File {
	var claims []string
	for _, claim := range f.Trusted {
		switch tag, value, _ := strings.Cut(claim, "="); tag {
		case "name":
			f.Name = value
		case "kind":
			f.Kind = value
		case "format":
			f.Format = value
		case "id":
			boot, numbers, _ := strings.Cut(value, " ")
			if _, err := fmt.Sscan(numbers, &f.Dev, &f.Ino, &f.Gen); err == nil { // else the handle finds the file
				f.Boot = boot
			}
		default:
			claims = append(claims, claim)
		}
	}
	if len(claims) < len(f.Trusted) {
		f.Trusted = claims
	}
	return f
}
