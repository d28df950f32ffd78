package local

import (
	"bytes"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// JavaAuthorities reads JKS, and PKCS #12 with that password or with none.
func (Inspector) JavaAuthorities(_ uint32, store []byte, password string) (certificates []string, _ error) {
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
