package inspect

import (
	"os"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/gitobjects"
)

func (inProcess) Objects(_ uint32, index *fingerprint.Index, socket *os.File, q gitobjects.Query) ([]string, error) {
	return gitobjects.Search(index, socket, q)
}
