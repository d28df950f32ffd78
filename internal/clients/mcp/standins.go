package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
)

// withStandIns has the daemon put stand-ins for the user's known secrets into a JSON value. With canTell, the note for the
// model comes too, if that is due. While the daemon is down the value stays as it is.
func (r *relay) withStandIns(ctx context.Context, raw json.RawMessage, canTell bool) (_ json.RawMessage, note string, _ error) {
	if len(raw) == 0 {
		return raw, "", nil
	}
	value, err := leavesOf(raw)
	if err != nil {
		return nil, "", err
	}
	changed := map[int]string{}
	var (
		batch []int
		size  int
	)
	for i, leaf := range value.Leaves {
		if mayHoldSecret(leaf) {
			batch, size = append(batch, i), size+len(leaf.Text)
		}
		if isLast := i == len(value.Leaves)-1; len(batch) == 0 || size < pieceSize && !isLast {
			continue
		}
		request := api.Masking{Conversation: api.Conversation{Client: clientName, Session: r.session}, NoNote: !canTell}
		for _, at := range batch {
			request.Texts = append(request.Texts, value.Leaves[at].Text)
		}
		masked, err := api.MaskKnown.Do(ctx, r.Daemon, request)
		if _, down := errors.AsType[*api.DownError](err); down {
			return raw, "", nil
		} else if err != nil {
			return nil, "", err
		}
		for j, text := range masked.Texts {
			if text != request.Texts[j] {
				changed[batch[j]] = text
			}
		}
		note, batch, size = note+masked.Note, nil, 0
	}
	return replaced(value, raw, changed), note, nil
}

func mayHoldSecret(leaf toolcall.Leaf) bool {
	return leaf.Kind != toolcall.Number && len(leaf.Text) >= minHeld && !isMedia(leaf)
}

// shortTexts returns the texts that withStandIns would ask about, if the result is short. They go with its record, which
// saves most calls a request.
func shortTexts(response *jsonrpc.Response) (texts []string) {
	const short = 16 << 10
	if response.Error != nil || len(response.Result) > short {
		return nil
	}
	value, err := leavesOf(response.Result)
	if err != nil {
		return nil
	}
	for _, leaf := range value.Leaves {
		if mayHoldSecret(leaf) {
			texts = append(texts, leaf.Text)
		}
	}
	return texts
}

// show turns a server's answer to a request into what the model may see. The secrets in it are learned first, but for
// the server's own credentials, which must not come to belong wherever the answer says. Those that the daemon does not
// know are left with a marker.
func (r *relay) show(ctx context.Context, f *flight, response *jsonrpc.Response) error {
	recorded := *response
	if err := r.Held.maskResponse(&recorded); err != nil {
		return err
	}
	var (
		note    string
		isClean bool
	)
	if c := f.call.Load(); c != nil {
		note, isClean = r.returned(ctx, c, &recorded, shortTexts(response))
	} else {
		_, isClean = r.record(ctx, r.event(f.method, nil), &recorded, shortTexts(response))
	}

	hasContent := f.method == methodCallTool && objectOf(response.Result)["content"] != nil
	err := mapResponse(response, func(raw json.RawMessage) (json.RawMessage, error) {
		if isClean {
			return r.Held.maskJSON(raw)
		}
		raw, told, err := r.withStandIns(ctx, raw, hasContent)
		if err != nil {
			return nil, err
		}
		note = strings.TrimSpace(note + "\n" + told)
		return r.Held.maskJSON(raw)
	})
	if err != nil || note == "" || !hasContent {
		return err
	}
	var content []json.RawMessage
	if result := objectOf(response.Result); json.Unmarshal(result["content"], &content) == nil {
		result["content"] = encode(append(content, encode(&sdk.TextContent{Text: note})))
		response.Result = encode(result)
	}
	return nil
}
