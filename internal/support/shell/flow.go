package shell

import "slices"

// Payload is what a command would send.
type Payload struct {
	// Texts are the words and here-documents, with their quoting removed.
	Texts []string
	// Files are sent by content. Each is absolute, starts with "~/", or is relative
	// to the directory that the command starts in. One can be a directory.
	Files []string
	// Variables are those that the command expands and has not set itself.
	Variables []string
	// Environ is set when the whole environment is sent.
	Environ bool
}

// flow is where some data comes from: its own payload, and further flows. Flows
// are shared and never changed, so joining them costs nothing. Nil is no data.
type flow struct {
	Payload
	parts []*flow
}

func join(parts ...*flow) *flow {
	parts = slices.DeleteFunc(slices.Clone(parts), func(f *flow) bool { return f == nil })
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &flow{parts: parts}
}

// flatten gathers all that is in the flow, and says how many flows that took.
func (f *flow) flatten() (all Payload, work int) {
	seen := map[*flow]bool{nil: true}
	for queue := []*flow{f}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if seen[next] {
			continue
		}
		seen[next] = true
		all.Texts = append(all.Texts, next.Texts...)
		all.Files = append(all.Files, next.Files...)
		all.Variables = append(all.Variables, next.Variables...)
		all.Environ = all.Environ || next.Environ
		queue = append(queue, next.parts...)
		work += 1 + len(next.parts)
		for _, text := range next.Texts {
			work += len(text)
		}
	}
	return all, work
}

// value is a word after expansion: its text as far as that is known, and where
// the rest comes from.
type value struct {
	text string
	from *flow
}

// data gives the flow of the words themselves.
func data(values ...value) *flow {
	if len(values) == 0 {
		return nil
	}
	f := &flow{Payload: Payload{Texts: texts(values)}}
	for _, v := range values {
		if v.from != nil {
			f.parts = append(f.parts, v.from)
		}
	}
	return f
}

func texts(values []value) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = v.text
	}
	return out
}
