package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"vigil/internal/net/broker/relay"
)

const (
	authorityFile = "authority.key"
	day           = 24 * time.Hour
	authorityLife = 3650 * day
	leafLife      = 30 * day
	// backdating covers a clock that is set back.
	backdating = 7 * day
)

// authority signs the certificates that calls are shown. Only the daemon has its key.
type authority struct{ tls.Certificate }

// openAuthority loads the authority that an earlier daemon left in a folder, which running calls trust, or makes one.
func openAuthority(dir string) (*authority, error) {
	path := filepath.Join(dir, authorityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if text, err = newAuthority(); err == nil {
			err = renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(dir))
		}
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; remove it, and restart the agents: %w", path, err)
	}
	return &authority{pair}, nil
}

// newAuthority returns a key and its certificate, in PEM.
func newAuthority() ([]byte, error) {
	now := time.Now()
	self := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"VIGIL"}, CommonName: "VIGIL broker " + rand.Text()[:8]},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	made, err := certify(self, nil)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: made.Key}), encodeCertificate(made.Certificate)...), nil
}

// leaf returns a certificate for one host. It gets the identifier of the authority's key, which strict clients want.
func (a *authority) leaf(host string) (relay.Leaf, error) {
	now := time.Now()
	return certify(&x509.Certificate{
		Subject: pkix.Name{Organization: []string{"VIGIL"}}, DNSNames: []string{host},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(leafLife), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a)
}

// certify makes a key and a certificate for it, which with no authority signs itself.
func certify(template *x509.Certificate, by *authority) (made relay.Leaf, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return made, err
	}
	if by == nil {
		by = &authority{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	if made.Certificate, err = x509.CreateCertificate(rand.Reader, template, by.Leaf, key.Public(), by.PrivateKey); err == nil {
		made.Key, err = x509.MarshalPKCS8PrivateKey(key)
	}
	return made, err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
