package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// BenchmarkTurn measures the gateway's own work on a request with one new kilobyte after a known history.
func BenchmarkTurn(b *testing.B) {
	for _, kilobytes := range []int{1, 100, 800} {
		b.Run(fmt.Sprint(kilobytes, "KB"), func(b *testing.B) {
			r := newRig(b)
			item := func(n int) string { return user(strings.Repeat(fmt.Sprintf("line %08d \"of\" a\n", n), 42)) }
			var items []string
			for n := range kilobytes + 1 {
				items = append(items, item(n))
			}
			body, request := []byte(history(items...)), httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/v1/messages", nil)
			last := body[len(body)-len(item(0))-len("]}"):]
			for n := kilobytes; b.Loop(); n++ {
				copy(last, item(n))
				_, err := (&exchange{Gateway: r.Gateway, ctx: b.Context()}).request(request, body)
				r.must(err)
			}
		})
	}
}
