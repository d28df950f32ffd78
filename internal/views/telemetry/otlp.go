package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
)

const (
	postLimit = 10 * time.Second
	// A batch is tried this often, with a pause that starts at firstPause and doubles.
	attempts                 = 6
	firstPause, longestPause = time.Second, time.Minute
	maxHeaders               = 64 << 10
)

// exporter posts spans to an OTLP/HTTP receiver. OpenTelemetry's own exporter would link gRPC into
// the daemon, and its SDK cannot change a span that has ended.
type exporter struct {
	url, headersFile, version string
	client                    *http.Client
	// trouble is why the last attempt failed, or nil if it did not.
	trouble atomic.Pointer[error]
}

func newExporter(url, headersFile, version string) *exporter {
	return &exporter{url: url, headersFile: headersFile, version: version, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}, Timeout: postLimit,
		// A redirect would take the headers to a host that root did not choose.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// encode makes a request's body. TracesData has the same wire form as the request's own type.
func (e *exporter) encode(spans []*tracepb.Span) []byte {
	host, _ := os.Hostname() // left out if unknown
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{Attributes: present(
			text("service.name", "vigil"), text("service.version", e.version), text("host.name", host))},
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: "vigil", Version: e.version}, Spans: spans}},
	}}})
	if err != nil {
		e.trouble.Store(&err)
		return nil
	}
	return body
}

// send reports whether the receiver took a batch, trying again where OTLP says to.
func (e *exporter) send(ctx context.Context, body []byte) bool {
	for attempt := 0; body != nil; attempt++ {
		pause, err := e.post(ctx, body)
		if err == nil {
			e.trouble.Store(nil)
			return true
		}
		e.trouble.Store(&err)
		if pause == 0 || attempt+1 == attempts {
			break
		}
		select {
		case <-time.After(min(max(pause, firstPause<<attempt), longestPause)):
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// post makes one attempt. With an error comes the least pause before another, or 0 if none would help.
func (e *exporter) post(ctx context.Context, body []byte) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	if request.Header, err = readHeaders(e.headersFile); err != nil {
		return firstPause, fmt.Errorf("otlp_headers_file: %w", err)
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	request.Header.Set("User-Agent", "vigil/"+e.version)
	response, err := e.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return firstPause, failed.Err
	} else if err != nil {
		return firstPause, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection is used again
	status := response.StatusCode
	if status/100 == 2 {
		return 0, nil
	}
	err = fmt.Errorf("the receiver answered %d %s", status, http.StatusText(status))
	retryable := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	if !slices.Contains(retryable, status) {
		return 0, err
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // without one, the usual pause
	return max(firstPause, time.Duration(seconds)*time.Second), err
}

// readHeaders reads lines of "Name: value", afresh for each batch so that a token can be rotated.
// Its errors never quote the file.
func readHeaders(path string) (http.Header, error) {
	header := http.Header{}
	if path == "" {
		return header, nil
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxHeaders:
		return nil, fmt.Errorf("%s is not a regular file of at most %d KiB", path, maxHeaders>>10)
	case info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("others than its owner can use %s; run `sudo chmod 600` on it", path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("line %d of %s is not of the form `Name: value`", i+1, path)
		}
		header.Add(name, value)
	}
	return header, nil
}
