package mcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"vigil/internal/api"
)

const (
	inputRequired = "input_required"
	// maxRounds bounds the requests that wait to be repeated. One that is forgotten is judged afresh.
	maxRounds = 64
	// answerName is the field that a person sets. A form with none can be accepted unseen.
	answerName = "allow"
)

// question is what a person must agree to. As an error, it has yet to be put.
type question string

func (q question) Error() string { return string(q) }

func (q question) params() json.RawMessage {
	return encode(object{
		"message": encode(q),
		"requestedSchema": json.RawMessage(`{"type": "object", "required": ["` + answerName + `"],
			"properties": {"` + answerName + `": {"type": "boolean", "title": "Allow this call"}}}`),
	})
}

// round is what is known of a request from before the client repeated it.
type round struct {
	// event is set once the request has been judged, and reply is the verdict.
	event *api.Event
	reply api.Reply

	// asked was put under the name state, and answer is what came back.
	asked  question
	state  string
	answer json.RawMessage
	// forServer are the request's parameters from before, with the server's own state and answers.
	forServer object
}

// canElicit reports whether a client with these capabilities shows forms.
func canElicit(capabilities json.RawMessage) bool {
	raw := objectOf(capabilities)["elicitation"]
	modes := objectOf(raw)
	return len(raw) > 0 && raw[0] == '{' && (len(modes) == 0 || modes["form"] != nil)
}

func (r *relay) canAsk(c *call) bool {
	if c.method == methodComplete || c.method == methodSubscribe {
		return false
	}
	if c.stateless() {
		return canElicit(objectOf(c.params["_meta"])[sdk.MetaKeyClientCapabilities])
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.elicits
}

// ask returns nil if a person agrees. A stateless client is asked in the request's
// result, so the first time round the question itself comes back.
func (r *relay) ask(ctx context.Context, c *call, q question) error {
	answer := c.answer
	if !c.stateless() {
		var err error
		if answer, err = request(ctx, r.client, &r.inbound, methodElicit, q.params()); err != nil {
			return refusal("VIGIL denied this call, because the client could not ask the user: " + err.Error() + ". " + c.reply.Reason)
		}
	} else if c.asked != q {
		return q
	}
	if a := objectOf(answer); a.text("action") != "accept" || string(objectOf(a["content"])[answerName]) != "true" {
		return refusal("The user did not allow this call; do not look for another way to make it. " + c.reply.Reason)
	}
	return nil
}

// suspend keeps a request until it is repeated, and returns the result that asks the question.
func (r *relay) suspend(c *call, q question) json.RawMessage {
	c.asked, c.state, c.answer, c.forServer = q, "vigil-"+rand.Text(), nil, c.params
	r.rounds.Add(c.state+c.key, c.round)
	return encode(object{
		"resultType": encode(inputRequired), "requestState": encode(c.state),
		"inputRequests": encode(object{c.state: encode(object{"method": encode(methodElicit), "params": q.params()})}),
	})
}

// resume takes up what is known of a request that is being repeated. That holds once,
// and only for the very same request.
func (r *relay) resume(c *call) {
	if !c.stateless() {
		return
	}
	sum := sha256.Sum256([]byte(c.method + canonical(encode(c.content()))))
	c.key = string(sum[:])
	if c.params["requestState"] == nil && c.params["inputResponses"] == nil {
		return
	}
	for _, key := range []string{c.params.text("requestState") + c.key, c.key} {
		if earlier, ok := r.rounds.Peek(key); ok && r.rounds.Remove(key) {
			c.round = earlier
			break
		}
	}
	if c.asked == "" {
		return
	}
	c.answer = objectOf(c.params["inputResponses"])[c.state]
	for _, name := range []string{"inputResponses", "requestState"} {
		if delete(c.params, name); c.forServer[name] != nil {
			c.params[name] = c.forServer[name]
		}
	}
}
