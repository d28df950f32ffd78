package mcp

import "testing"

func TestASchemaThatRefersToItselfInPlaceIsNotUsed(t *testing.T) {
	for schema, usable := range map[string]bool{
		`{"$ref":"#"}`: false,
		`{"$REF":"#"}`: false,
		`{"properties":{"a":{"$ref":"#/$defs/b"}},"$defs":{"b":{"anyOf":[{"not":{"$ref":"#/properties/a"}}]}}}`: false,
		`{"$anchor":"a","allOf":[{"$ref":"#a"}]}`: false,
		`{"properties":{"a":{"$ref":"#"}}}`:       true,
		`{"$id":"https://a.example/s","properties":{"a":{"$ref":"#/$defs/b"}},"$defs":{"b":{"anyOf":[{"items":{"$ref":"#/$defs/b"}}]}}}`: true,
	} {
		resolved, err := compile([]byte(schema))
		if err == nil {
			_ = resolved.Validate(map[string]any{"a": map[string]any{}}) // it must return
		} else if usable {
			t.Errorf("%s: %v", schema, err)
		}
	}
}
