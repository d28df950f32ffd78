package setup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"vigil/internal/support/lenientjson"

	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object that keeps its members' order and spelling, so that
// editing a person's settings changes only what was meant.
type object []member

type member struct {
	key   string
	value jsontext.Value
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (o *object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch open, err := dec.ReadToken(); {
	case err != nil || open.Kind() == 'n':
		return err
	case open.Kind() != '{':
		return errors.New("not a JSON object")
	}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		key := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		*o = append(*o, member{key, value.Clone()})
	}
}

// MarshalJSON implements json.Marshaler.
func (o object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o))
	for i, m := range o {
		members[i] = slices.Concat(lenientjson.MustMarshal(m.key), []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// find returns the index of the member that counts, which is the last, or -1.
func (o object) find(key string) int {
	for i, m := range slices.Backward(o) {
		if m.key == key {
			return i
		}
	}
	return -1
}

// get returns a member's value, or null.
func (o object) get(key string) jsontext.Value {
	if i := o.find(key); i >= 0 {
		return o[i].value
	}
	return jsontext.Value("null")
}

// set gives a member a value, or deletes it if keep is false.
func (o *object) set(key string, value jsontext.Value, keep bool) {
	switch i := o.find(key); {
	case !keep:
		*o = slices.DeleteFunc(*o, func(m member) bool { return m.key == key })
	case i >= 0:
		(*o)[i].value = value
	default:
		*o = append(*o, member{key, value})
	}
}

// setIn is set for a member of the object under a key. That object goes with its last member.
func (o *object) setIn(outer, key string, value jsontext.Value, keep bool) error {
	var inner object
	if err := lenientjson.Unmarshal(o.get(outer), &inner); err != nil {
		return fmt.Errorf("%s: %w", outer, err)
	}
	if keep || inner.find(key) >= 0 {
		inner.set(key, value, keep)
		o.set(outer, lenientjson.MustMarshal(inner), len(inner) > 0)
	}
	return nil
}

// same reports whether two objects differ in no more than their spacing.
func same(a, b object) bool {
	return bytes.Equal(lenientjson.MustMarshal(a), lenientjson.MustMarshal(b))
}

// change is an operation of a JSON Patch.
type change struct {
	Op    string         `json:"op"`
	Path  string         `json:"path"`
	Value jsontext.Value `json:"value,omitzero"`
}

// changes returns the patch that turns the object at a path into next. The keys that differ need no escaping.
func (o object) changes(path string, next object) (patch []change) {
	for _, m := range o {
		if next.find(m.key) < 0 {
			patch = append(patch, change{Op: "remove", Path: path + "/" + m.key})
		}
	}
	for _, m := range next {
		var from, to object
		switch old := o.get(m.key); {
		case o.find(m.key) >= 0 && bytes.Equal(lenientjson.MustMarshal(old), lenientjson.MustMarshal(m.value)):
		case old.Kind() == '{' && lenientjson.Unmarshal(old, &from) == nil && lenientjson.Unmarshal(m.value, &to) == nil:
			patch = append(patch, from.changes(path+"/"+m.key, to)...)
		default:
			patch = append(patch, change{Op: "add", Path: path + "/" + m.key, Value: m.value})
		}
	}
	return patch
}
