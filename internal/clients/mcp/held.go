package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
)

const (
	byteOrderMark = "\ufeff"
	// minHeld is the length of the shortest value that is masked. A shorter one is in every text.
	minHeld = 6
)

// Held is a server's credentials. They go to the server, and are masked in all that comes back.
type Held struct {
	inherited []string
	variables map[string]string
	values    []string // the longest first
	index     *fingerprint.Index
}

// Hold reads a file of NAME=value lines, which may be empty, for a server that also
// inherits env. Secrets in that are masked too.
func Hold(file []byte, env []string, server Target) (*Held, error) {
	variables, err := godotenv.Unmarshal(strings.TrimPrefix(string(file), byteOrderMark))
	if _, nameless := variables[""]; err != nil || nameless { // the error would quote the file
		return nil, errors.New("the credentials are not lines of NAME=value; look for a missing = or quote")
	}
	h := &Held{inherited: env, variables: variables, index: fingerprint.NewIndex(nil)}
	finder, err := detect.NewFinder(detect.Tables{})
	if err != nil {
		return nil, err
	}
	tools, err := toolcall.NewTools(toolcall.Tables{})
	if err != nil {
		return nil, err
	}
	for _, found := range finder.Environ(h.Env()).Secrets {
		h.values = append(h.values, found.Value)
	}
	// A weak password is no secret to the finder, but here its place says that it is one.
	for name, value := range variables {
		if tools.IsCredential(name) && !path.IsAbs(value) && !strings.Contains(value, "://") {
			h.values = append(h.values, value)
		}
	}
	for _, header := range server.Headers {
		os.Expand(header, func(name string) string {
			h.values = append(h.values, variables[name])
			return ""
		})
	}
	h.values = slices.DeleteFunc(h.values, func(value string) bool { return len(value) < minHeld })
	slices.SortFunc(h.values, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	h.values = slices.Compact(h.values)
	for _, value := range h.values {
		h.index.Add(h.index.Print(value))
	}
	return h, nil
}

// Env is the server's environment.
func (h *Held) Env() []string {
	env := slices.Clone(h.inherited)
	for _, name := range slices.Sorted(maps.Keys(h.variables)) {
		env = append(env, name+"="+h.variables[name])
	}
	return env
}

// expand fills in the ${NAME} of a header or a URL.
func (h *Held) expand(template string) (text string, err error) {
	text = os.Expand(template, func(name string) string {
		value, ok := h.variables[name]
		if !ok {
			err = fmt.Errorf("the file given to --credentials does not set %s", name)
		}
		return value
	})
	return text, err
}

func (h *Held) mask(text string) string {
	for _, value := range h.values { // the index bounds its work, and passes over the shortest
		text = strings.ReplaceAll(text, value, fingerprint.Marker)
	}
	return fingerprint.Mask(text, h.index, nil)
}

func (h *Held) maskError(err error) error { return errors.New(h.mask(err.Error())) }

// maskJSON masks each key and string, and leaves every other byte as it was.
func (h *Held) maskJSON(raw json.RawMessage) (json.RawMessage, error) {
	if len(h.values) == 0 || len(raw) == 0 {
		return raw, nil
	}
	value, err := leavesOf(raw)
	if err != nil {
		return nil, err
	}
	masked := map[int]string{}
	for i, leaf := range value.Leaves {
		if len(leaf.Text) < minHeld {
			continue
		}
		if text := h.mask(leaf.Text); text != leaf.Text {
			masked[i] = text
		}
	}
	return replaced(value, raw, masked), nil
}

func (h *Held) maskResponse(response *jsonrpc.Response) error {
	return mapResponse(response, h.maskJSON)
}

// mapResponse replaces an answer's result, or its error's message and data, by what f makes of them.
func mapResponse(response *jsonrpc.Response, f func(json.RawMessage) (json.RawMessage, error)) (err error) {
	if response.Error == nil {
		response.Result, err = f(response.Result)
		return err
	}
	wire := jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: response.Error.Error()}
	if own, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		wire = *own
	}
	message, err := f(encode(wire.Message))
	if err == nil {
		err = json.Unmarshal(message, &wire.Message)
	}
	if err == nil {
		wire.Data, err = f(wire.Data)
	}
	response.Result, response.Error = nil, &wire
	return err
}
