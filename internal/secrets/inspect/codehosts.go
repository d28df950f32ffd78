package inspect

import (
	"fmt"

	"vigil/internal/secrets/codehosts/extract"
)

// Hosts is [extract.Hosts] for each of a batch of files.
func (p *Pool) Hosts(uid uint32, files []extract.File) ([][]extract.Host, error) {
	a, err := p.do(uid, job{request: request{Op: opHosts, Files: files}})
	if err == nil && len(a.Hosts) != len(files) {
		return nil, fmt.Errorf("%w: the worker answered for %d files of %d", ErrFailed, len(a.Hosts), len(files))
	}
	return a.Hosts, err
}
