// Request is the Go client of the broker's tests and benchmarks. It makes requests with the key in $OPENAI_API_KEY, and prints
// their median time in nanoseconds, or with -show their answers.
package main

import (
	"bufio"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	count  = flag.Int("n", 1, "how many requests to make")
	fresh  = flag.Bool("fresh", false, "make a new connection for each")
	http2  = flag.Bool("h2", false, "offer HTTP/2")
	size   = flag.Int("send", 0, "post a JSON body of so many bytes")
	read   = flag.String("read", "", "read this file first")
	reread = flag.String("then-read", "", "read this file after the first request")
	show   = flag.Bool("show", false, "print the answers")
	events = flag.Bool("events", false, "time the lines of the answer, each of which says when it was sent")
)

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: request [FLAG...] URL")
		os.Exit(2)
	}
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "request:", err)
		os.Exit(1)
	}
}

func run(url string) error {
	client := &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: *fresh, ForceAttemptHTTP2: *http2, TLSClientConfig: new(tls.Config),
	}}
	var body string
	if *size > 0 {
		const sentence = "Please write a short note about our new socks. "
		body = `{"input": "` + strings.Repeat(sentence, 1+*size/len(sentence)) + `"}`
	}
	var took []time.Duration
	for i := range *count {
		if files := []string{*read, *reread}; i < len(files) && files[i] != "" {
			if _, err := os.ReadFile(files[i]); err != nil {
				return err
			}
		}
		times, err := request(client, url, body)
		if err != nil {
			return err
		}
		took = append(took, times...)
	}
	if slices.Sort(took); !*show {
		fmt.Println(took[len(took)/2].Nanoseconds())
	}
	return nil
}

func request(client *http.Client, url, body string) (took []time.Duration, err error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r, err := http.NewRequest(method, url, strings.NewReader(body)) //nolint:noctx // the test has the deadline
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+os.Getenv("OPENAI_API_KEY"))
	start := time.Now()
	answer, err := client.Do(r)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	switch {
	case *show:
		_, err = io.Copy(os.Stdout, answer.Body)
	case answer.StatusCode != http.StatusOK:
		text, _ := io.ReadAll(answer.Body)
		err = fmt.Errorf("%s: %s", answer.Status, text)
	case *events:
		return delaysOf(answer.Body)
	default:
		_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, answer.Body, buffer)
	}
	return []time.Duration{time.Since(start)}, err
}

var buffer = make([]byte, 256<<10)

func delaysOf(answer io.Reader) (delays []time.Duration, err error) {
	lines := bufio.NewScanner(answer)
	for lines.Scan() {
		sent, err := strconv.ParseInt(lines.Text(), 10, 64)
		if err != nil {
			return nil, err
		}
		delays = append(delays, time.Since(time.Unix(0, sent)))
	}
	return delays, lines.Err()
}
