package broker

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"software.sslmate.com/src/go-pkcs12"

	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
)

// BundleVariables name a file of the authorities that a program trusts. Most replace the system's.
var BundleVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
	"CARGO_HTTP_CAINFO", "DENO_CERT", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are where distributions keep the system's authorities.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

const (
	// systemName is the name of the files for an environment that names no authorities of its own.
	systemName = "system"
	// maxRoots bounds the bytes of a person's authorities, and maxRootFiles the files in a folder of them.
	maxRoots, maxRootFiles = 4 << 20, 1024
	// maxBundles is how many bundles of one user are kept.
	maxBundles = 32
)

// Files are what a call's programs must be pointed at, to trust the broker beside all that they trusted before.
// Anyone can read them.
type Files struct {
	// Bundle is in PEM, for the [BundleVariables].
	Bundle string
	// JavaStore is in PKCS #12 with no password, for javax.net.ssl.trustStore.
	JavaStore string
}

// roots are the authorities that a person's programs trust, without the broker's.
type roots struct {
	certificates [][]byte
	// name is a digest of them.
	name string
}

// Authorities say where a person's are.
type Authorities struct {
	// Env has the variables that name some, and Bundles are further files in PEM.
	Env, Bundles []string
	// Certificates are further ones, in DER.
	Certificates []string
}

// Trusting has new terms verify servers by these authorities, in place of those that their environment names.
func (t *Terms) Trusting(own Authorities) *Terms {
	t.roots = sync.OnceValue(func() roots { return t.broker.readRoots(t.uid, own) })
	return t
}

// readRoots reads the authorities that an environment names, with the user's rights. A file that cannot be read adds none,
// as it does for their programs. The system's count unless both of OpenSSL's variables replace them.
func (b *Broker) readRoots(uid uint32, own Authorities) roots {
	user, env, paths := userfs.New(uid), own.Env, slices.Clone(own.Bundles)
	folders := procs.Getenv(env, "SSL_CERT_DIR")
	if folders == "" || procs.Getenv(env, "SSL_CERT_FILE") == "" {
		paths = append(paths, systemBundles...)
	}
	for _, name := range BundleVariables {
		paths = append(paths, procs.Getenv(env, name))
	}
	for _, folder := range filepath.SplitList(folders) {
		paths = append(paths, user.Glob(folder+"/*", maxRootFiles)...)
	}
	var r roots
	digest, room := sha256.New(), maxRoots
	seen := map[string]bool{string(b.authority.Leaf.Raw): true}
	add := func(der []byte) {
		if !seen[string(der)] && len(der) <= room {
			seen[string(der)], room, r.certificates = true, room-len(der), append(r.certificates, der)
			digest.Write(der)
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || seen[path] {
			continue
		}
		seen[path] = true
		text, _ := user.ReadFile(path, maxRoots) // as much of it as there is
		// Only certificates are taken, since the file may hold a key too.
		for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				add(block.Bytes)
			}
		}
	}
	for _, der := range slices.Sorted(slices.Values(own.Certificates)) {
		add([]byte(der))
	}
	r.name = hex.EncodeToString(digest.Sum(nil)[:12])
	return r
}

func encodeCertificates(certificates [][]byte) (text []byte) {
	for _, der := range certificates {
		text = append(text, encodeCertificate(der)...)
	}
	return text
}

// writeFiles writes the roots, with the broker's authority before them, to the files of that name.
func (b *Broker) writeFiles(name string, r roots) (Files, error) {
	// Keys are named *.pem and *.p12. A call that opens such a file waits for the daemon, and stays shut without it.
	files := Files{Bundle: filepath.Join(b.parts.Dir, name+".crt"), JavaStore: filepath.Join(b.parts.Dir, name+".cacerts")}
	all := append([][]byte{b.authority.Leaf.Raw}, r.certificates...)
	var entries []pkcs12.TrustStoreEntry
	for i, der := range all {
		if parsed, err := x509.ParseCertificate(der); err == nil { // Java refuses a whole store for one that is broken
			entries = append(entries, pkcs12.TrustStoreEntry{Cert: parsed, FriendlyName: strconv.Itoa(i)})
		}
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err != nil {
		return Files{}, fmt.Errorf("make a trust store for Java: %w", err)
	}
	options := []renameio.Option{renameio.WithTempDir(b.parts.Dir), renameio.WithStaticPermissions(0o644)}
	return files, errors.Join(
		renameio.WriteFile(files.Bundle, encodeCertificates(all), 0o644, options...),
		renameio.WriteFile(files.JavaStore, store, 0o644, options...),
	)
}

// writeUsersFiles is writeFiles for one user, whose oldest files make room.
func (b *Broker) writeUsersFiles(uid uint32, r roots) (Files, error) {
	prefix := fmt.Sprint(uid, "-")
	entries, err := os.ReadDir(b.parts.Dir)
	if err != nil {
		return Files{}, err
	}
	var own []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) {
			own = append(own, info)
		}
	}
	slices.SortFunc(own, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range own[min(len(own), 2*(maxBundles-1)):] {
		_ = os.Remove(filepath.Join(b.parts.Dir, old.Name())) // one too many only takes room
	}
	return b.writeFiles(prefix+r.name, r)
}
