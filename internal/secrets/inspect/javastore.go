package inspect

// JavaAuthorities returns the trusted certificates of one of Java's stores, in DER.
func (p *Pool) JavaAuthorities(uid uint32, store []byte, password string) ([]string, error) {
	a, err := p.do(uid, job{request: request{Op: opJavaAuthorities, Data: store, Name: password}})
	return a.Strings, err
}
