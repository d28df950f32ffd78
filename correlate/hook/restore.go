package hook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/secrets/ledger"
	"vigil/internal/secrets/standin"
	"vigil/internal/support/lenientjson"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// Why a stand-in cannot be restored, besides the causes in package standin.
var (
	errPart         = errors.New("it stands for too small a part of its secret")
	errInsideCall   = errors.New("the answer would go to a process inside a call")
	errNoMatch      = errors.New("the edit would fail, and the client would quote it")
	errClientsLimit = errors.New("the client takes no other input")
)

// restored is the outcome of putting secrets back into a call.
type restored struct {
	// input is nil if nothing changed.
	input []byte
	// refusal says why the call must not run, and note what the model should know if it does.
	refusal, note string
	// from are the files that its secrets live in.
	from []string
}

// addTo has a call that may run do so with its secrets. A redaction is of the restored input already.
func (r restored) addTo(reply toolcall.Reply) toolcall.Reply {
	if reply.Verdict == policy.Deny {
		return reply
	}
	if reply.Input == nil {
		reply.Input = r.input
	}
	reply.Context = strings.TrimSpace(reply.Context + "\n" + r.note)
	return reply
}

// refuseStandIn records the denial of a call that no hook will see.
func (e *Engine) refuseStandIn(call *Event, refusal string) graph.Decision {
	call.User.Record(graph.Call{
		ID: call.Call, Session: call.Session, ToolUseID: call.ToolUseID, Tool: call.Tool, Subagent: call.Subagent, Summary: call.Summary,
	})
	return e.record(call, stop(RuleStandIn, "%s", refusal).Ruling, policy.Destination{})
}

// restoration puts secrets back into one call.
type restoration struct {
	call   *Event
	files  *ledger.Speller
	memory *standin.Memory
	// read holds the files that have been looked into, by path.
	read map[string]ledger.Spelled
	// replaced are the spellings in the text that an edit replaces, and written those that it writes.
	replaced, written []standin.Spelling
}

// restore puts secrets back into a call. hasMod says whether a mod masks the client's own errors.
func (t *StandIns) restore(call *Event, hasMod bool) restored {
	if !slices.ContainsFunc(call.Input.Leaves, func(leaf toolcall.Leaf) bool { return standin.MayHold(leaf.Text) }) {
		return restored{}
	}
	var leaf toolcall.Leaf
	user := t.of(call.User)
	r := &restoration{call: call, files: t.files, memory: user.memory}
	restorer := &standin.Restorer{
		Finder:    user.finder,
		Spellings: func(id string) []string { return r.spellings(id) },
		Leave: func(core, id string) bool {
			isReplaced := slices.Contains(call.Entry.Replaces, leaf.Field)
			return r.isInFile(core, id) && (isReplaced || id == "" || !t.engine.files.Named(call.ToolFile()) && !r.wasInFile(id))
		},
	}
	var texts map[int]string
	for _, i := range r.leaves() {
		leaf = call.Input.Leaves[i]
		pieces, err := restorer.Find(leaf.Text)
		text := leaf.Text
		if len(pieces) > 0 {
			text, err = r.put(leaf, pieces)
		}
		if err == nil && len(pieces) > 0 && !hasMod && slices.Contains(call.Entry.Replaces, leaf.Field) && !r.editMatches(text) {
			err = &standin.Error{ID: pieces[0].ID, Cause: errNoMatch}
		}
		switch {
		case err != nil && call.Entry.Kind == toolcall.Read: // it looks for the text as it stands, which does no harm
		case err != nil:
			return restored{refusal: r.refusal(err)}
		case len(pieces) > 0:
			if texts == nil {
				texts = map[int]string{}
			}
			texts[i] = text
		}
	}
	if texts == nil {
		return restored{}
	}
	// The edit takes these out of their file, and the model may be about to put them in another.
	for _, s := range r.replaced {
		if !slices.Contains(r.written, s) {
			r.memory.Keep(s)
		}
	}
	return restored{input: call.Input.Replace(texts), note: r.noteOnSymbols(), from: r.origins()}
}

// leaves returns the indexes of the input's strings in which a stand-in means its secret, with the text that an edit
// replaces first. Whatever is only handed to a model or shown to the person keeps its stand-ins.
func (r *restoration) leaves() (indexes []int) {
	entry, input := r.call.Entry, r.call.Input
	sender, sends := entry.Sender(input)
	for i, leaf := range input.Leaves {
		isAmong := func(fields []string) bool { return slices.Contains(fields, leaf.Field) }
		isUsed := isAmong(entry.Code) || isAmong(entry.File) || isAmong(entry.Content)
		switch {
		case leaf.Kind != toolcall.String:
		case isAmong(entry.Replaces):
			indexes = slices.Insert(indexes, 0, i)
		case entry.Kind == toolcall.Fetch || entry.Kind == toolcall.Send:
			if !r.call.Keeps(leaf) {
				indexes = append(indexes, i)
			}
		case isUsed, entry.Kind == toolcall.Read, sends && !slices.Contains(sender.Private, input.Arguments[leaf.Argument]):
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// put returns a leaf's text with the pieces in it.
func (r *restoration) put(leaf toolcall.Leaf, pieces []standin.Piece) (string, error) {
	switch {
	case !r.call.Caller.Genuine || r.call.ForCall:
		return "", &standin.Error{ID: pieces[0].ID, Cause: errInsideCall}
	case r.call.Fixed:
		return "", &standin.Error{ID: pieces[0].ID, Cause: errClientsLimit}
	}
	text := standin.Replace(leaf.Text, pieces, func(s standin.Spelling) string { return s.Text })
	if slices.Contains(r.call.Entry.Replaces, leaf.Field) {
		for _, p := range pieces {
			r.replaced = append(r.replaced, p.Spelling)
		}
		return text, nil
	}
	// What an edit only writes back is in the file already.
	added := slices.DeleteFunc(slices.Clone(pieces), func(p standin.Piece) bool {
		return r.call.Entry.Kind == toolcall.Write && slices.Contains(r.replaced, p.Spelling)
	})
	if p, ok := standin.Unrecognised(r.call.index, text, added); ok {
		return "", &standin.Error{ID: p.ID, Cause: errPart}
	}
	insertions := make([]shell.Insertion, len(pieces))
	for i, p := range pieces {
		r.written, insertions[i] = append(r.written, p.Spelling), shell.Insertion{Start: p.Start, End: p.End, Text: p.Text}
	}
	isCommand := r.call.Entry.Kind == toolcall.Shell && slices.Contains(r.call.Entry.Code, leaf.Field)
	if mayBeCommand := leaf.Field == "command" || leaf.Field == "cmd"; !isCommand && !mayBeCommand { // in a tool that the table lacks
		return text, nil
	}
	text, err := shell.Splice(leaf.Text, insertions)
	if err != nil {
		i := slices.IndexFunc(pieces, func(p standin.Piece) bool { return !shell.IsPlain(p.Text) })
		return "", &standin.Error{ID: pieces[i].ID, Cause: err}
	}
	return text, nil
}

// editMatches reports whether an edit will find its old text. If not, the client quotes that in an error which no hook sees.
func (r *restoration) editMatches(old string) bool {
	unix := strings.NewReplacer("\r\n", "\n").Replace
	file := unix(r.file(r.call.ToolFile()).Text)
	if r.call.Hunks == nil {
		var edit struct {
			All      bool `json:"replace_all"`
			Multiple bool `json:"allow_multiple"`
		}
		_ = lenientjson.Unmarshal(r.call.Input.JSON(), &edit) // any other value counts as false
		found := strings.Count(file, unix(old))
		return found == 1 || found > 1 && (edit.All || edit.Multiple)
	}
	lines := slices.Collect(strings.Lines(unix(old)))
	for _, size := range r.call.Hunks {
		size = min(size, len(lines))
		var found bool
		if _, file, found = strings.Cut(file, strings.TrimSuffix(strings.Join(lines[:size], ""), "\n")); !found {
			return false
		}
		lines = lines[size:]
	}
	return true
}

// spellings returns the texts that may stand behind a secret's stand-ins: in its sources, in the files that the call
// is about, in the agent's environment, and in memory.
func (r *restoration) spellings(id string) []string {
	call, index := r.call, r.call.index
	sources := call.User.SourcesOf(id)
	texts, paths := r.memory.Spellings(id), r.filesOfCall()
	var held []ledger.Spelled
	for _, source := range sources {
		switch parsed := policy.ParseSourceID(source.ID); parsed.Kind {
		case policy.SourceFile:
			paths = append(paths, r.files.PathOf(call.Caller.UID, source.ID))
		case policy.SourceVariable:
			value := call.Getenv(parsed.Name)
			variable := ledger.Spelled{Text: value, Matches: index.Find(value)}
			for _, secret := range call.finder.Environ([]string{parsed.Name + "=" + value}).Secrets {
				variable.Values = append(variable.Values, secret.Value)
			}
			held = append(held, variable)
		default:
		}
	}
	for _, path := range paths {
		held = append(held, r.file(path))
	}
	for _, place := range held {
		for _, piece := range standin.Pieces(index, place.Text, place.Matches) {
			if piece.ID == id {
				texts = append(texts, piece.Text)
			}
		}
		for _, value := range place.Values {
			if index.ID(value) == id {
				texts = append(texts, value)
			}
		}
	}
	return texts
}

// filesOfCall returns a few of the files that the call reads or changes, which may spell a secret in a way of their own.
func (r *restoration) filesOfCall() (paths []string) {
	const most = 8
	names := r.call.Input.Values(r.call.Entry.File...)
	if r.call.Entry.Kind == toolcall.Shell {
		a := shell.Analyze(r.call.Command())
		names = slices.Concat(a.Writes, a.Reads)
	}
	for _, name := range names[:min(len(names), most)] {
		paths = append(paths, r.call.Abs(name))
	}
	return paths
}

func (r *restoration) file(path string) ledger.Spelled {
	file, ok := r.read[path]
	if !ok && len(r.read) < maxFiles {
		if r.read == nil {
			r.read = map[string]ledger.Spelled{}
		}
		file, _ = r.files.Spelled(r.call.Caller.UID, path) // a secret that cannot be read is gone
		r.read[path] = file
	}
	return file
}

// isInFile reports whether the file that the call writes has the stand-in itself, and not its secret, as a log or a manual may.
func (r *restoration) isInFile(core, id string) bool {
	if len(r.call.Entry.Content) == 0 {
		return false
	}
	file := r.file(r.call.ToolFile())
	return strings.Contains(file.Text, core) && !slices.Contains(valueIDs(file.Matches), id)
}

// wasInFile reports whether the file that the call writes is a source of the secret, where a stand-in is never meant as text.
func (r *restoration) wasInFile(id string) bool {
	return slices.ContainsFunc(r.call.User.SourcesOf(id), func(source policy.Source) bool {
		return r.files.PathOf(r.call.Caller.UID, source.ID) == r.call.ToolFile()
	})
}

// noteOnSymbols warns of a secret that goes to a new place, where its symbols may need an escape that the model cannot know of.
func (r *restoration) noteOnSymbols() string {
	for _, s := range r.written {
		if shell.IsPlain(s.Text) && !strings.ContainsAny(s.Text, "@:%") || r.call.Entry.Kind == toolcall.Read {
			continue
		}
		if len(r.call.Entry.Content) == 0 || !strings.Contains(r.file(r.call.ToolFile()).Text, s.Text) {
			return fmt.Sprintf("VIGIL put %s in place of its stand-in, exactly as it was spelled where you saw it. It has symbols. "+
				"If it went into a URL, JSON, a pattern or source code, have a program read and escape it instead.", r.name(s.ID))
		}
	}
	return ""
}

// origins returns a file for each written secret that lives only in files: one in the working folder, if any is.
func (r *restoration) origins() (paths []string) {
	seen := map[string]bool{}
	for _, s := range r.written {
		if seen[s.ID] {
			continue
		}
		seen[s.ID] = true
		var files []string
		sources := r.call.User.SourcesOf(s.ID)
		for _, source := range sources {
			if source.Kind() == policy.SourceFile {
				files = append(files, r.files.PathOf(r.call.Caller.UID, source.ID))
			}
		}
		if len(files) > 0 && len(files) == len(sources) {
			paths = append(paths, files[max(slices.IndexFunc(files, func(file string) bool { return userfs.Within(r.call.Cwd, file) }), 0)])
		}
	}
	return paths
}

// name says which secret it is, and where it is from.
func (r *restoration) name(id string) string {
	sources := r.call.User.SourcesOf(id)
	if len(sources) == 0 {
		return "a secret"
	}
	source := sources[0]
	if i := slices.IndexFunc(source.Secrets, func(s policy.Secret) bool { return s.ID == id }); i >= 0 {
		return fmt.Sprintf("%s (from %s)", cmp.Or(source.Secrets[i].Name, "a secret"), source.Label)
	}
	return "a secret from " + source.Label
}

// refusal words a failure for the model, with a way forward.
func (r *restoration) refusal(err error) string {
	failed, ok := errors.AsType[*standin.Error](err)
	if !ok {
		return unreadable(err).Reason
	}
	holds := "It holds a stand-in for " + r.name(failed.ID)
	switch {
	case errors.Is(err, standin.ErrForeign):
		return "It holds what looks like a stand-in, but VIGIL knows no secret of this user's for it. It may be mistyped, or from " +
			"another machine. Read the secret's file again and copy the stand-in exactly, or use an ordinary placeholder."
	case errors.Is(err, standin.ErrGone):
		return holds + ", and that secret is gone: it has been changed or removed, or it was only ever in output or a prompt and " +
			"VIGIL no longer holds it. Read its file or run its command again, or ask the user for it."
	case errors.Is(err, standin.ErrAltered):
		return holds + " that is changed, cut or encoded, or was shown for an encoding that no file holds. Give the plain stand-in " +
			"whole and unchanged, and have a command do any encoding."
	case errors.Is(err, errNoMatch):
		return holds + " in a text to replace that is not found in the file, or more than once. Read the file again, and quote its lines exactly."
	case errors.Is(err, errPart):
		return holds + " that stands for only a small part of it. Give all of the secret's lines together."
	case errors.Is(err, shell.ErrNotText):
		return holds + ", whose symbols would be read as code at that place. Export it first, as in `export VALUE=STAND-IN`, and use \"$VALUE\" there."
	case errors.Is(err, errInsideCall):
		return holds + ", and VIGIL hands no secret to a client that runs inside a tool call. " + withoutStandIn
	default:
		return holds + ", and this client cannot put the secret back. " + withoutStandIn
	}
}
