package pins

import (
	"reflect"
	"strings"
	"testing"
)

func TestPurgeKeepsToolsPinned(t *testing.T) {
	pin := func(text string) map[string]*Pin {
		return map[string]*Pin{"key": {Server: text, Tool: text, Accepted: Definition{"one", text}, Offered: Definition{"two", text}}}
	}
	clean := Launch{Env: []string{"HOME=/home/dev"}}
	book := Book{pin("a tulip"), map[string]Launch{"clean": clean, "holds": {Env: []string{"PATH=/tulip/bin"}}}}
	book.Purge(strings.NewReplacer("tulip", "X").Replace)
	if want := (Book{pin("a X"), map[string]Launch{"clean": clean}}); !reflect.DeepEqual(book, want) {
		t.Errorf("got %+v and %+v", book.Tools["key"], book.Launches)
	}
}
