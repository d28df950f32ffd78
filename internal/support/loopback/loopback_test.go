package loopback

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyALoopbackHostIsServed(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	server := NewServer(status(http.StatusOK), status(http.StatusForbidden))
	for host, served := range map[string]bool{
		"127.0.0.1:80": true, "LocalHost:9": true, "localhost": true, "[::1]:80": true, "127.0.0.2": true,
		"": false, "rebound.example:80": false, "localhost.rebound.example": false, "127.0.0.1.rebound.example": false,
		"a.localhost": false, "0.0.0.0:80": false, "192.0.2.1": false,
	} {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Host = host
		server.Handler.ServeHTTP(answer, request)
		if (answer.Code == http.StatusOK) != served {
			t.Errorf("Host: %s gets %d", host, answer.Code)
		}
	}
}

func TestOnlyALoopbackAddressIsOpened(t *testing.T) {
	for address, good := range map[string]bool{
		"127.0.0.1:0": true, "localhost:7878": true, "[::1]:1": true, ":0": false, "0.0.0.0:0": false, "[::]:0": false, "127.0.0.1": false,
	} {
		if err := CheckAddress(address); (err == nil) != good {
			t.Errorf("%s: %v", address, err)
		}
	}
}
