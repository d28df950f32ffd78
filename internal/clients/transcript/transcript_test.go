package transcript

import (
	"fmt"
	"strings"
	"testing"
)

func TestTranscriptsOfOtherClients(t *testing.T) {
	const call = `{"id":"m","type":"gemini","content":"","toolCalls":[{"id":"c","name":"mcp_a_b_send","displayName":"send (a_b MCP Server)","args":{"to":"x"},"status":`
	for rows, want := range map[string]string{
		`{"type":"session_meta","payload":{"id":"s","cwd":"/r"}}
		{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"<environment_context>"},{"text":"go"}]}}
		{"type":"response_item","payload":{"type":"reasoning","content":7}}
		{"type":"response_item","payload":{"type":"function_call","name":"shell","call_id":"c","arguments":"{\"command\":[\"bash\",\"-lc\",\"cat x\"],\"workdir\":\"d\"}"}}
		{"type":"response_item","payload":{"type":"function_call_output","call_id":"c","output":"Wall time: 0\nOutput:\nout"}}`: `s /r  [] "<environment_context>" false|s /r  [] "go" true|s /r/d Bash [cat x] "" false|s /r/d Bash [cat x] "out\n" false|`,
		`{"sessionId":"s","projectHash":"h"}
		{"id":"u","type":"user","content":"go"}
		{"$set":{}}
		` + call + `"scheduled"}]}
		` + strings.Repeat(call+`"success","result":[{"functionResponse":{"response":{"output":"out"}}}]}]}`+"\n", 2): `s   [] "go" true|s  mcp__a_b__send [x] "" false|s  mcp__a_b__send [x] "out\n" false|`,
	} {
		var decoder Decoder
		var got strings.Builder
		for line := range strings.Lines(rows) {
			steps, err := decoder.Row([]byte(line))
			if err != nil {
				t.Fatal(err)
			}
			for _, s := range steps {
				fmt.Fprintf(&got, "%s %s %s %v %q %v|", s.Session, s.Cwd, s.Tool, s.Input.Values("command", "to"), s.Text, s.Typed)
			}
		}
		if got.String() != want {
			t.Errorf("got  %s\nwant %s", got.String(), want)
		}
	}
}
