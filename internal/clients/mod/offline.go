package mod

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/standin"
	"vigil/internal/support/userfs"
)

// maxOfflineFile bounds the file that is looked into before a read.
const maxOfflineFile = 4 << 20

// offline stands in for the daemon.
type offline struct {
	finder *detect.Finder
	// index has a key that nobody keeps, so a daemon will take its stand-ins for those of secrets that are gone.
	index *fingerprint.Index
	cause string
}

// Offline answers a mod's request with no daemon to ask, so that local reads and edits go on. Secrets are then known only
// by their looks, and nothing can be restored. cause completes "VIGIL cannot … because".
func Offline(request api.ModRequest, cause string) (answer any, err error) {
	finder, err := detect.NewFinder(detect.Tables{})
	if err != nil {
		return nil, err
	}
	o := offline{finder, fingerprint.NewIndex([]byte(rand.Text())), cause}
	switch request.Route {
	case string(api.Mask):
		var masking api.Masking
		if err := json.Unmarshal(request.Body, &masking); err != nil {
			return nil, err
		}
		return o.mask(masking), nil
	case string(api.Restore):
		var call api.Restoring
		if err := json.Unmarshal(request.Body, &call); err != nil {
			return nil, err
		}
		refusal, err := o.refusal(call)
		return api.Restored{Refusal: refusal}, err
	}
	return nil, fmt.Errorf("VIGIL cannot do this, because %s", cause)
}

func (o offline) mask(masking api.Masking) (masked api.Masked) {
	texts := api.ConvertAll(masking.Texts, o.maskByLooks)
	if slices.Equal(texts, masking.Texts) {
		return masked
	}
	if masked.Texts = texts; !masking.NoNote {
		masked.Note = "VIGIL has hidden the secrets in this text. It cannot put them back, so leave their lines as they are. " +
			"That is because " + o.cause + "."
	}
	return masked
}

func (o offline) maskByLooks(text string) string {
	var secrets []string
	for _, found := range o.finder.Output(text) {
		secrets = append(secrets, found.Value)
		if detect.IsPrivateKey(found.Value) { // it is shown in lines
			for _, line := range standin.Missed(o.index, text, found.Value) {
				secrets = append(secrets, text[line.Start:line.End])
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may be part of another
	var pairs []string
	for _, secret := range slices.DeleteFunc(secrets, lex.HasStandIn) {
		pairs = append(pairs, secret, standin.Of(o.index, secret))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// refusal says why a call must not run, or is empty.
func (o offline) refusal(call api.Restoring) (string, error) {
	input, err := toolcall.ParseInput(call.Input)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(input.Leaves, func(leaf toolcall.Leaf) bool { return lex.HasStandIn(leaf.Text) }) {
		return "VIGIL refused this call, which holds a stand-in. It cannot put the secret back, because " + o.cause +
			". Edits that leave a secret's line alone go on.", nil
	}
	tools, err := toolcall.NewTools(toolcall.Tables{})
	if err != nil {
		return "", err
	}
	if tool := tools.ForCall(call.Tool, input); tool.Kind == toolcall.Read {
		for _, file := range input.Values(tool.File...) {
			if !filepath.IsAbs(file) {
				file = filepath.Join(call.Cwd, file)
			}
			if o.showsSecret(file) {
				return "VIGIL refused this call. The file holds a secret that it cannot hide, because " + o.cause + ".", nil
			}
		}
	}
	return "", nil
}

// showsSecret reports whether a file has a secret that only its place in the file gives away.
func (o offline) showsSecret(file string) bool {
	data, err := userfs.New(uint32(os.Getuid())).ReadFile(file, maxOfflineFile)
	if err != nil || !o.finder.Holds(file, data) {
		return false // the client says what is wrong with a file
	}
	shown := o.maskByLooks(string(data))
	return slices.ContainsFunc(o.finder.Source(file, data).Secrets, func(secret detect.Found) bool { return strings.Contains(shown, secret.Value) })
}
