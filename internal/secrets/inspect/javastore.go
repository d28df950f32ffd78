package inspect

import (
	"bytes"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// JavaAuthorities returns the trusted certificates of one of Java's stores, in DER.
func (p *Pool) JavaAuthorities(uid uint32, store []byte, password string) ([]string, error) {
	a, err := p.do(uid, job{request: request{Op: opJavaAuthorities, Data: store, Name: password}})
	return a.Strings, err
}

// javaAuthorities reads JKS, and PKCS #12 with that password or with none.
func javaAuthorities(store []byte, password string) (certificates []string, _ error) {
	if jks := keystore.New(); jks.Load(bytes.NewReader(store), []byte(password)) == nil {
		for _, alias := range jks.Aliases() {
			if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil { // any other is a key
				certificates = append(certificates, string(entry.Certificate.Content))
			}
		}
		return certificates, nil
	}
	trusted, err := pkcs12.DecodeTrustStore(store, password)
	if err != nil {
		trusted, err = pkcs12.DecodeTrustStore(store, "")
	}
	for _, certificate := range trusted {
		certificates = append(certificates, string(certificate.Raw))
	}
	return certificates, err
}
