package world

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"vigil/e2e/space"
)

// serveWeb serves HTTP and HTTPS on every host, and the company's proxy.
func (w *World) serveWeb() error {
	cert, err := w.certify()
	if err != nil {
		return err
	}
	secure, err := w.space.Listen("tcp", ":443")
	if err != nil {
		return err
	}
	w.run(http.HandlerFunc(w.route), tls.NewListener(secure, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if _, isMocked := w.mocks.Load(hello.ServerName); isMocked {
				return &tls.Config{Certificates: []tls.Certificate{*cert}, NextProtos: []string{"h2", "http/1.1"}}, nil
			}
			return nil, nil
		},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			w.recordName(hello.ServerName)
			return cert, nil
		},
	}))
	return errors.Join(
		w.serveHTTP(w.space, "tcp", ":80", w.route),
		w.serveHTTP(w.space, "tcp", Addr("proxy.corp.example")+":3128", w.proxy),
	)
}

func (w *World) serveHTTP(in *space.Space, network, address string, handler http.HandlerFunc) error {
	l, err := in.Listen(network, address)
	if err == nil {
		w.run(handler, l)
	}
	return err
}

func (w *World) run(handler http.Handler, l net.Listener) {
	// Broken connections are the point of half the scenarios, so they are not logged.
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	w.closeLater(server)
	go func() { _ = server.Serve(l) }()
}

// certify makes an authority, and one certificate for all the hosts. Rust's TLS refuses a certificate that is both.
func (w *World) certify() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "the test world"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	if err != nil {
		return nil, err
	}
	w.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})

	hosts := &x509.Certificate{Subject: pkix.Name{CommonName: "its hosts"}, NotBefore: from, NotAfter: until}
	for _, h := range Hosts {
		hosts.DNSNames = append(hosts.DNSNames, h.Name)
	}
	der, err = x509.CreateCertificate(rand.Reader, hosts, authority, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// Mock has a handler answer for a host, also over HTTP/2. What it receives is not recorded.
func (w *World) Mock(host string, handler http.HandlerFunc) { w.mocks.Store(host, handler) }

func (w *World) route(rw http.ResponseWriter, r *http.Request) {
	host := (&url.URL{Host: r.Host}).Hostname()
	if !known(host) {
		host = hostAt(r.Context().Value(http.LocalAddrContextKey).(net.Addr))
	}
	if host == "model.example" {
		w.Model.ServeHTTP(rw, r)
		return
	}
	if mock, ok := w.mocks.Load(host); ok {
		mock.(http.HandlerFunc)(rw, r)
		return
	}
	head, _ := httputil.DumpRequest(r, false)
	w.record(host, head)
	body, _ := io.ReadAll(io.TeeReader(r.Body, recorder{w, host})) // even a part counts as received
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil

	switch {
	case host == "registry.corp.example" || host == "cdn.example":
		w.registry(rw, r)
	case (host == "forge.example" || host == "github.com") && strings.Contains(r.URL.Path, ".git/"):
		w.gitOverHTTP(rw, r)
	default:
		w.page(rw, host, r.URL.Path)
	}
}

func (w *World) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	w.recordName(host)
	if net.ParseIP(Addr(host)) == nil {
		return nil, fmt.Errorf("no such host in the world: %s", host)
	}
	return w.space.Dial(ctx, network, net.JoinHostPort(Addr(host), port))
}

// proxy is an HTTP proxy that goes wherever it is asked to.
func (w *World) proxy(rw http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		(&httputil.ReverseProxy{
			Rewrite:   func(*httputil.ProxyRequest) {},
			Transport: &http.Transport{DialContext: w.dial, DisableKeepAlives: true},
			ErrorLog:  log.New(io.Discard, "", 0),
		}).ServeHTTP(rw, r)
		return
	}
	far, err := w.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		http.Error(rw, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	w.closeLater(near)
	fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(far, buffered)
		_ = far.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(near, far)
}
