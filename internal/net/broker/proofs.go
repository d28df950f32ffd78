package broker

import (
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/net/broker/relay"
	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

const (
	// maxProofs bounds each cache. A token that is forgotten is a stranger's.
	maxProofs = 4096
	// secretKeyLength is that of a secret access key of AWS's.
	secretKeyLength = 40
)

// proofs remembers, in memory only, how credentials that are in no source came to be the user's.
type proofs struct {
	// issued has the tokens that the user's own credentials were exchanged for. Its values are those that can sign.
	issued *lru.Cache[token, string]
	// signers has the keys that have been found to verify the signatures with one id and scope.
	signers *lru.Cache[token, signer]
}

// token is one user's, at one issuer.
type token struct {
	uid        uint32
	issuer, id string
}

// signer is a derived key, and the id of the secret that it comes from. That is empty for an issued one.
type signer struct {
	key    []byte
	secret string
}

func newProofs() *proofs {
	issued, _ := lru.New[token, string](maxProofs) // these fail only for a size of 0
	signers, _ := lru.New[token, signer](maxProofs)
	return &proofs{issued, signers}
}

// issuerAt names all the hosts that take the tokens which this one issues.
func issuerAt(host string, site detect.Site) string {
	return cmp.Or(site.Issuer, hosts.Registered(host))
}

func (p *proofs) noteIssued(uid uint32, issuer string, index *fingerprint.Index, values []string) {
	for _, value := range values {
		var secretKey string
		if len(value) == secretKeyLength {
			secretKey = value
		}
		p.issued.Add(token{uid, issuer, index.ID(value)}, secretKey)
	}
}

func (p *proofs) wasIssued(uid uint32, issuer, id string) bool {
	_, ok := p.issued.Get(token{uid, issuer, id})
	return ok
}

// signature notes whose key has made a SigV4 signature. Its id says nothing, since anyone can write that.
func (r *review) signature(c relay.Credential) {
	s := c.Signature
	for standIn, secret := range r.conn.Terms.secrets {
		key := s.KeyFrom(standIn)
		switch {
		case !s.IsBy(key):
			continue
		case !isHome(secret.Homes, r.conn.name, r.site) || !c.Counts:
			r.misplaced(standIn, "the signature, and this host is not its secret's home")
		case s.SignsChunks:
			r.misplaced(standIn, "the signature of each piece of the body, which the broker cannot renew")
		default:
			r.ruling.Keys = relay.SigningKeys{Verify: key, Sign: s.KeyFrom(secret.Value), StandIn: standIn}
			r.swapped(c, secret.Value)
		}
		return
	}
	if !r.facts.Shared {
		return
	}
	by, ok := r.signerOf(s)
	if r.ruling.Keys.Verify = by.key; ok && by.secret == "" {
		r.facts.Authenticated = r.facts.Authenticated || c.Counts
		return
	}
	r.known(c, by.secret, true)
}

// signerOf finds the key behind a signature, among those that were issued and those that the process may have read.
func (r *review) signerOf(s *relay.Signature) (signer, bool) {
	p, issuer := r.broker.proofs, issuerAt(r.conn.name, r.site)
	name := token{r.uid, issuer, s.KeyID + "/" + s.Scope}
	if known, ok := p.signers.Get(name); ok && s.IsBy(known.key) {
		return known, true
	}
	try := func(value, id string) (signer, bool) {
		by := signer{s.KeyFrom(value), id}
		if !s.IsBy(by.key) {
			return signer{}, false
		}
		p.signers.Add(name, by)
		return by, true
	}
	for _, t := range p.issued.Keys() {
		if value, _ := p.issued.Peek(t); value != "" && t.uid == r.uid && t.issuer == issuer {
			if by, ok := try(value, ""); ok {
				return by, true
			}
		}
	}
	for _, value := range r.valuesRead() {
		if by, ok := try(value, r.user.Index().ID(value)); ok {
			return by, true
		}
	}
	return signer{}, false
}

// valuesRead returns the secrets of the sources that the process may have read, as they are now. None is kept.
func (r *review) valuesRead() (values []string) {
	var done []string
	for _, source := range r.gate.Sources(r.conn.life, r.conn.Steered) {
		if slices.Contains(done, source.ID) {
			continue
		}
		done = append(done, source.ID)
		switch id := policy.ParseSourceID(source.ID); id.Kind { //nolint:exhaustive // the others are nowhere to be read
		case policy.SourceFile:
			for _, found := range r.broker.parts.SecretsIn(r.uid, source.ID) {
				values = append(values, found.Value)
			}
		case policy.SourceVariable:
			for _, variable := range r.conn.Env {
				if value, ok := strings.CutPrefix(variable, id.Name+"="); ok {
					values = append(values, value)
				}
			}
		}
	}
	return values
}

func isJWT(value string) bool {
	return strings.HasPrefix(value, "eyJ") && strings.Count(value, ".") == 2
}

// signerOfJWT returns the id of the private key that has signed a JWT with RS256, if the process may have read that key.
// So do a Google service account and a GitHub app log in.
func (r *review) signerOfJWT(jwt string) (id string, ok bool) {
	if !isJWT(jwt) {
		return "", false
	}
	dot := strings.LastIndexByte(jwt, '.')
	signature, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(jwt[dot+1:], "="))
	const minRSA = 256
	if err != nil || len(signature) < minRSA || !r.facts.Shared {
		return "", false
	}
	digest := sha256.Sum256([]byte(jwt[:dot]))
	for _, value := range r.valuesRead() {
		if key := privateKeyIn(value); key != nil && rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature) == nil {
			return r.user.Index().ID(value), true
		}
	}
	return "", false
}

// privateKeyIn returns the RSA key whose base64 a secret is, or nil.
func privateKeyIn(value string) *rsa.PrivateKey {
	const maxKey = 8 << 10 // a longer one takes long to check
	der, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	if err != nil || len(value) > maxKey {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(der) // with an error it is no key
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}
