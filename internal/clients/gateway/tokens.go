package gateway

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"vigil/internal/support/loopback"
)

// tokens issues and checks tokens. Each is its time of expiry, signed with a key that ends with the process.
type tokens struct{ key []byte }

// tokenPrefix is that of a publishable key. A token is of no use to another user or machine, so
// a call that inherits one is not to count as holding a secret.
const tokenPrefix = "pk-vigil-"

func newTokens() tokens { return tokens{[]byte(rand.Text())} }

func (t tokens) issue(until time.Time) string {
	mac := hmac.New(sha256.New, t.key)
	fmt.Fprint(mac, until.UnixMilli())
	return fmt.Sprintf("%s%d-%x", tokenPrefix, until.UnixMilli(), mac.Sum(nil)[:16])
}

// expiry returns the zero time for a token that was not issued here.
func (t tokens) expiry(token string) time.Time {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(token, tokenPrefix), "-")
	millis, err := strconv.ParseInt(stamp, 10, 64)
	if until := time.UnixMilli(millis); err == nil && hmac.Equal([]byte(token), []byte(t.issue(until))) {
		return until
	}
	return time.Time{}
}

// NewToken asks the gateway at an address for a token.
func NewToken(ctx context.Context, address string) (string, error) {
	if err := loopback.CheckAddress(address); err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+TokenPath, nil)
	if err != nil {
		return "", err
	}
	answer, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", fmt.Errorf("no gateway answers at %s; start one with `vigil gateway`, or name it with --listen", address)
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, 4096))
	if err == nil && !strings.HasPrefix(string(body), tokenPrefix) {
		return "", fmt.Errorf("%s answered %q: %s", address, answer.Status, get(string(body), "message").Str)
	}
	return string(body), err
}
