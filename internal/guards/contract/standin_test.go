package contract_test

import (
	"testing"

	"vigil/internal/guards/guardtest"
	"vigil/internal/secrets/standin"
)

func TestAStandInFetchesNoSecretFromAFileThatMayNotBeRead(t *testing.T) {
	outside := guardtest.Token()
	r := guardtest.New(t, guardtest.Options{})
	r.Write("other/.env", "API_TOKEN="+outside+"\n")
	r.Read("other/.env")
	index := r.Store.User(r.Caller.UID).Index()
	r.Under("read = ['.']", "Tidy up.")
	r.Bash("rewrite", "echo "+standin.Of(index, r.Token))
	r.Has(r.Bash("deny", "echo "+standin.Of(index, outside)).Output.Reason, "other/.env be read")
}
