package mcp

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"vigil/internal/api"
	"vigil/internal/support/version"
	"vigil/policy"
)

// searched is how many of the newest decisions are searched for the latest stop.
const searched = 200

// Server answers an agent's questions about VIGIL. Nothing that it offers changes a verdict.
type Server struct {
	Daemon api.Client
	// Explain words a decision as `vigil why` does.
	Explain func(io.Writer, api.Decision)
}

type plannedCall struct {
	Tool      string         `json:"tool" jsonschema:"the tool's name, such as Bash, WebFetch or mcp__mail__send"`
	Arguments map[string]any `json:"arguments" jsonschema:"the arguments that it would be given"`
	Cwd       string         `json:"cwd,omitempty" jsonschema:"the absolute path of the folder that it would run in"`
}

type stop struct {
	ID string `json:"id,omitempty" jsonschema:"the id in VIGIL's message; without it, the latest stop"`
}

// Run serves one client until its input ends.
func (s Server) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "vigil", Version: version.String()}, nil)
	harmless := &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	sdk.AddTool(server, &sdk.Tool{
		Name: "check_call", Annotations: harmless,
		Description: "Ask how VIGIL, which keeps secrets from leaving this machine, would judge a tool call, without making it. " +
			"It goes by the files, variables and hosts that the call names. It never says whether a text is a secret and cannot " +
			"see what a script would do, so a call that passes here can still be stopped.",
	}, s.check)
	sdk.AddTool(server, &sdk.Tool{
		Name: "explain_stop", Annotations: harmless,
		Description: "Explain why VIGIL denied or changed a call, or blocked a connection: the secret's path, and the way forward.",
	}, s.explain)
	err := server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(stdin), Writer: unclosed{stdout}})
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func (s Server) check(ctx context.Context, request *sdk.CallToolRequest, planned plannedCall) (*sdk.CallToolResult, api.Forecast, error) {
	forecast, err := api.Check.Do(ctx, s.Daemon, api.Event{
		Moment: api.BeforeTool, Tool: planned.Tool, Cwd: planned.Cwd, Input: string(objectOf(request.Params.Arguments)["arguments"]),
	})
	return nil, forecast, err
}

func (s Server) explain(ctx context.Context, _ *sdk.CallToolRequest, wanted stop) (*sdk.CallToolResult, any, error) {
	id := strings.TrimSpace(wanted.ID)
	if id == "" {
		err := api.Log.Each(ctx, s.Daemon, api.LogRange{Last: searched}, false, func(d api.Decision) error {
			if slices.Contains([]policy.Verdict{policy.Deny, policy.Ask, policy.Rewrite}, d.Verdict) {
				id = d.ID
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	var text strings.Builder
	if id == "" {
		text.WriteString("VIGIL has stopped nothing lately.")
	} else if d, err := api.Why.Do(ctx, s.Daemon, id); err != nil {
		return nil, nil, err
	} else {
		s.Explain(&text, d)
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text.String()}}}, nil, nil
}
