package hook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/ledger"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/standin"
	"vigil/internal/store"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// ErrNotTheClient is the error for a process that asks for masks or secrets, and does not speak for its client.
var ErrNotTheClient = errors.New("VIGIL masks and restores only for the client itself, and not for a process inside a call")

// StandIns keeps secrets from the model: it masks what the model is about to be shown, and restores the calls that it makes.
// A client's mod asks for both. For a call that no mod has announced, the engine does both at the hooks.
type StandIns struct {
	engine *Engine
	files  *ledger.Speller // or nil
	hasMod func(agent uint64) bool

	mu    sync.Mutex
	users map[uint32]*userStandIns
}

// userStandIns is what all of one user's sessions share.
type userStandIns struct {
	finder *standin.Finder
	memory *standin.Memory
}

func newStandIns(e *Engine) *StandIns {
	return &StandIns{engine: e, files: e.opts.Speller, hasMod: func(uint64) bool { return false }, users: map[uint32]*userStandIns{}}
}

// StandIns returns the engine's.
func (e *Engine) StandIns() *StandIns { return e.standIns }

// SetMods says how to tell whether an agent's mod is running. It must be called before the first event.
func (t *StandIns) SetMods(has func(agent uint64) bool) { t.hasMod = has }

func (t *StandIns) of(user *store.User) *userStandIns {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users[user.UID()] == nil {
		t.users[user.UID()] = &userStandIns{standin.NewFinder(user.Index()), standin.NewMemory()}
	}
	return t.users[user.UID()]
}

// areOn reports whether the sender of an event is shown stand-ins.
func (t *StandIns) areOn(event *Event) bool {
	return t.files != nil && !event.Past && !t.engine.opts.Observe && event.Caller.Genuine
}

// Shown is what the model is about to be shown.
type Shown struct {
	Texts []string
	// Reported is set for texts whose secrets have been learned.
	Reported bool
	// NoNote is set when there is no place for the note.
	NoNote bool
}

// Mask returns the texts with stand-ins for their secrets, or nil if none changes. The note comes once for each context.
// The event says where they are shown, and is Typed for a person's prompt that no hook has seen.
func (t *StandIns) Mask(ctx context.Context, caller Caller, at toolcall.Event, shown Shown) (texts []string, note string, err error) {
	event := t.engine.read(caller, at)
	if !caller.Genuine {
		return nil, "", ErrNotTheClient
	} else if !t.areOn(event) {
		return nil, "", nil
	}
	s := t.engine.enter(ctx, event)
	m := t.masker(caller, &s.model)
	texts, changed := make([]string, len(shown.Texts)), false
	for i, text := range shown.Texts {
		var found []detect.Found
		if !shown.Reported && m.hasRoomFor(text) {
			event.Text = text
			found = t.engine.intake(event, s).aboutToShow(ctx)
		}
		texts[i] = m.mask(text, found)
		changed = changed || texts[i] != text
	}
	if !changed {
		return nil, "", nil
	}
	if m.replaced {
		s.sawSecret.Store(true) // it can use a stand-in as it would the secret
		if !shown.NoNote {
			note = s.model.note(event.Subagent, standInNote)
		}
	}
	return texts, note, nil
}

// Substitutes returns what is to be replaced in each of some texts whose secrets have been learned, for a gateway.
func (t *StandIns) Substitutes(uid uint32, texts []string) [][]Substitute {
	m, all := t.masker(Caller{UID: uid}, new(modelState)), make([][]Substitute, len(texts))
	for i, text := range texts {
		all[i] = m.substitutes(text, nil)
	}
	return all
}

// MaskFile returns the masked text of the file that a prompt mentions, and false if the client may read it as it is.
func (t *StandIns) MaskFile(ctx context.Context, caller Caller, at toolcall.Event, path string) (text, note string, masked bool, err error) {
	event := t.engine.read(caller, at)
	if !caller.Genuine {
		return "", "", false, ErrNotTheClient
	}
	path = event.Abs(path)
	data, err := userfs.New(caller.UID).ReadFile(path, maxMasked)
	switch {
	case !t.areOn(event), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, userfs.ErrNotRegular):
		return "", "", false, nil
	case errors.Is(err, userfs.ErrTooLarge):
		return withheld, "", true, nil
	case err != nil:
		return "", "", false, fmt.Errorf("read %s: %w", event.Mask(path), err)
	}
	t.engine.enter(ctx, event)
	t.engine.files.Saw(ctx, caller.UID, path)
	texts, note, err := t.Mask(ctx, caller, at, Shown{Texts: []string{string(data)}})
	if texts == nil {
		return "", "", false, err
	}
	return texts[0], note, true, nil
}

// Restore returns a call's input with secrets in place of its stand-ins, or nil if it has none, or else why it must
// not run. The hook rules on the call as restored, and leaves its result to the mod.
func (t *StandIns) Restore(ctx context.Context, caller Caller, raw toolcall.Event) (input []byte, refusal string, err error) {
	call := t.engine.read(caller, raw)
	if !caller.Genuine {
		return nil, "", ErrNotTheClient
	} else if !t.areOn(call) {
		return nil, "", nil
	}
	s := t.engine.enter(ctx, call)
	earlier := s.model.call(call.Call)
	if !earlier.rewritten {
		s.model.wrote(call.Input)
	}
	r := t.restore(call, true)
	if r.refusal != "" {
		call.summarise(call.Input.Value(slices.Concat(call.Entry.Code, call.Entry.File)...), nil)
		return nil, explain("denied this call", t.engine.refuseStandIn(call, r.refusal)), nil
	}
	s.model.update(call.Call, func(state *callState) { state.byMod, state.restored = true, restored{note: r.note, from: r.from} })
	return r.input, "", nil
}

// beforeTool has judge rule on a call as it will run, with secrets in place of its stand-ins. If no mod will put those in,
// the reply does, although the client's transcript then keeps them.
func (t *StandIns) beforeTool(call *Event, s *session, judge func(refusal string) toolcall.Reply) toolcall.Reply {
	if t.files == nil || call.Past || t.engine.opts.Observe {
		return judge("")
	}
	state, hasMod := s.model.call(call.Call), call.Caller.Genuine && call.Name != "" && t.hasMod(call.Caller.Agent)
	switch {
	case state.judged != "" && state.judged == digest(call): // the client asks again, now that the mod has restored it
		s.model.update(call.Call, func(state *callState) { state.judged = "" })
		return state.reply
	case state.byMod:
		call.RestoredFrom = state.restored.from
		return state.restored.addTo(judge(""))
	case !hasMod && !s.model.hasMetMod(): // or else the input may be one that was restored under another id
		s.model.wrote(call.Input)
	}
	r := t.restore(call, hasMod)
	if r.input == nil {
		return judge(r.refusal)
	}
	input, err := toolcall.ParseInput(r.input)
	if err != nil {
		return judge(unreadable(err).Reason)
	}
	call.Input, call.RestoredFrom = input, r.from
	if hasMod {
		r.input = nil
	}
	reply := r.addTo(judge(""))
	s.model.update(call.Call, func(state *callState) {
		if state.rewritten = reply.Input != nil; !state.rewritten && reply.Verdict != policy.Deny {
			state.judged, state.reply = digest(call), toolcall.Reply{Verdict: reply.Verdict, Reason: reply.Reason}
		}
	})
	return reply
}

// afterTool returns what masks a call's result at the hook, and what then tells the model. A mod masks what the model is
// shown, but not the rest of the result, such as a patch, which the client keeps in its transcript. A failure and a read have no rest.
func (t *StandIns) afterTool(event *Event, s *session, found []detect.Found) (mask func(string) string, note func() string) {
	byMod := s.model.call(event.Call).byMod
	if !t.areOn(event) || byMod && (event.Failed || event.Entry.Kind == toolcall.Read) {
		return nil, nil
	}
	m := t.masker(event.Caller, &s.model)
	mask = func(text string) string { return m.mask(text, found) }
	switch {
	case byMod && event.Entry.Kind == toolcall.Write:
		return mask, nil
	case byMod:
		return mask, func() string { return s.model.note(event.Subagent, standInNote) }
	case event.Fixed:
		return mask, func() string { return s.model.note(event.Subagent, unrestorableNote) }
	}
	return mask, func() string { return s.model.note(event.Subagent, standInNote+hookOnlyNote) }
}

// secretsBehind returns the places of the stand-ins in some texts, each with the id of its secret.
func (t *StandIns) secretsBehind(event *Event, texts []string) (matches [][]fingerprint.Match) {
	for _, text := range texts {
		if t.areOn(event) && lex.HasStandIn(text) {
			found, _ := t.of(event.User).finder.Find(text) // a text past the limits was not restored
			matches = append(matches, found)
		}
	}
	return matches
}
