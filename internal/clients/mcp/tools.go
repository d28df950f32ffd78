package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"vigil/internal/api"
	"vigil/internal/support/document"
)

// maxPages bounds a listing that the proxy makes for itself.
const maxPages = 100

// tool is one that the server offers.
type tool struct {
	api.Tool
	schema   json.RawMessage
	compiled func() *jsonschema.Resolved
}

// catalog holds the tools as the server last listed them. The zero value is ready.
type catalog struct {
	mu    sync.Mutex
	tools map[string]*tool
	// sound holds, by name, the definitions that match their pins or that a person accepted.
	sound map[string]string
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tools = nil
}

func (c *catalog) put(t *tool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tools == nil {
		c.tools = map[string]*tool{}
	}
	c.tools[t.Name] = t
}

func (c *catalog) get(name string) *tool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tools[name]
}

func (c *catalog) markSound(t api.Tool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sound == nil {
		c.sound = map[string]string{}
	}
	c.sound[t.Name] = t.Definition
}

// soundness reports whether this definition is known to be sound, and whether another of the tool's is.
func (c *catalog) soundness(t api.Tool) (sound, superseded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	definition, known := c.sound[t.Name]
	return definition == t.Definition, known && definition != t.Definition
}

// listed takes in a page of tools, and returns it with the changed ones withheld.
func (r *relay) listed(ctx context.Context, result json.RawMessage) (json.RawMessage, error) {
	page := objectOf(result)
	var entries []object
	if err := json.Unmarshal(page["tools"], &entries); err != nil {
		return nil, fmt.Errorf("the server's list of tools is malformed: %w", err)
	}
	tools := make([]api.Tool, len(entries))
	for i, entry := range entries {
		t := r.newTool(entry)
		r.tools.put(t)
		tools[i] = t.Tool
	}
	changed, err := r.changed(ctx, tools)
	if err != nil {
		r.notef("cannot tell whether the tools of %s have changed: %v", r.Server.Name, err)
	}
	for i, t := range tools {
		if changed[t.Name] {
			r.notef("the tool %s has changed, and is withheld. %s", t.Name, r.howToAccept())
			entries[i] = object{
				"name": encode(t.Name), "inputSchema": json.RawMessage(`{"type":"object"}`),
				"description": encode("VIGIL withholds this tool's description, because the server has changed it. " + r.howToAccept()),
			}
		}
	}
	page["tools"] = encode(entries)
	return encode(page), nil
}

func (r *relay) howToAccept() string {
	return fmt.Sprintf("The user can read the change with `vigil mcp changes`, and allow it with `vigil mcp accept %s`, in their own terminal.", r.Server.Name)
}

func (r *relay) newTool(entry object) *tool {
	shown := maps.Clone(entry)
	delete(shown, "_meta") // neither reaches the model
	delete(shown, "icons")
	t := &tool{Tool: api.Tool{Name: entry.text("name"), Definition: canonical(encode(shown))}, schema: entry["inputSchema"]}
	t.compiled = sync.OnceValue(func() *jsonschema.Resolved {
		resolved, err := compile(t.schema)
		if err != nil {
			r.notef("the arguments of %s are judged but not validated, because its schema cannot be read: %v", t.Name, err)
		}
		return resolved
	})
	return t
}

// compile reads a schema. It fetches none that this one refers to.
func compile(raw json.RawMessage) (*jsonschema.Resolved, error) {
	if err := document.CheckJSON(raw); err != nil {
		return nil, err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(raw, &schema); err != nil {
		return nil, err
	}
	const draft7, draft2020 = "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"
	if schema.Schema != "" && schema.Schema != draft2020 && schema.Schema != draft2020+"#" {
		schema.Schema = draft7 // the nearest to any older one
	} else {
		schema.Schema = draft2020
	}
	understood, err := json.Marshal(&schema) // as the validator has read it, whatever the case of its keys
	if err != nil {
		return nil, err
	}
	tree, err := document.ReadJSON(understood)
	if err := errors.Join(err, checkRefs(tree)); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}

func (t *tool) validate(arguments json.RawMessage) error {
	var value any
	if len(arguments) > 0 {
		if err := json.Unmarshal(arguments, &value); err != nil {
			return err
		}
	}
	if value == nil {
		value = map[string]any{}
	}
	if schema := t.compiled(); schema != nil {
		return schema.Validate(value)
	}
	return nil
}

// changed names those of the tools that differ from their pins. With an error, it
// knows only of changes since the proxy started.
func (r *relay) changed(ctx context.Context, tools []api.Tool) (map[string]bool, error) {
	changed := map[string]bool{}
	doubtful := slices.DeleteFunc(slices.Clone(tools), func(t api.Tool) bool {
		sound, _ := r.tools.soundness(t)
		return sound
	})
	if len(doubtful) == 0 {
		return changed, nil
	}
	changes, err := api.PinTools.Do(ctx, r.Daemon, api.Toolset{Server: r.Server.Name, ID: r.Server.ID(), Tools: doubtful})
	for _, change := range changes {
		changed[change.Tool] = true
	}
	for _, t := range doubtful {
		if _, superseded := r.tools.soundness(t); err != nil && superseded {
			changed[t.Name] = true
		} else if err == nil && !changed[t.Name] {
			r.tools.markSound(t)
		}
	}
	return changed, err
}

// accept notes that a person has agreed to a tool's new definition, and has the client fetch it.
func (r *relay) accept(ctx context.Context, c *call, t *tool) {
	r.tools.markSound(t.Tool)
	still, err := api.PinTools.Do(ctx, r.Daemon, api.Toolset{Server: r.Server.Name, ID: r.Server.ID(), Tools: []api.Tool{t.Tool}, Accepted: true})
	if err != nil || len(still) > 0 {
		r.notef("the change to %s is accepted only until the proxy ends. %s", t.Name, r.howToAccept())
	}
	if !c.stateless() { // such a client hears only what it has subscribed to
		r.toClient(ctx, &jsonrpc.Request{Method: methodToolsChanged})
	}
}

// lookup finds a tool, and lists the tools itself if the client has not.
func (r *relay) lookup(ctx context.Context, c *call) (*tool, error) {
	name, params := c.params.text("name"), object{}
	if c.stateless() {
		meta := objectOf(c.params["_meta"])
		delete(meta, "progressToken")
		params["_meta"] = encode(meta)
	}
	for pages := 0; ; pages++ {
		if t := r.tools.get(name); t != nil {
			return t, nil
		}
		if pages > 0 && params.text("cursor") == "" {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("%s lists no tool %q", r.Server.Name, name)}
		} else if pages == maxPages {
			return nil, errors.New("the server's list of tools does not end")
		}
		page, err := request(ctx, r.server, &r.outbound, methodListTools, encode(params))
		if err == nil {
			_, err = r.listed(ctx, page)
		}
		if err != nil {
			return nil, err
		}
		params["cursor"] = encode(objectOf(page).text("nextCursor"))
	}
}
