package api

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite testdata/wire.golden")

// TestWireFormat pins the JSON of every route. Scripts read it through --json, and a proxy or a gateway that was started
// before an upgrade still speaks it.
func TestWireFormat(t *testing.T) {
	const golden = "testdata/wire.golden"
	var lines []string
	for _, route := range []interface{ samples(*testing.T) []string }{
		Status, Log, Why, Approve, Approvals, Revoke, Secrets, Forget, Review, Adopt,
		CheckProject, FileHosts, Allow, RevokeHost, Judge, Begin, SetContract, Contracts,
		Relay, Spot, Thaw, Canaries, ListCheckpoints, DescribeUndo, PlanUndo, UndoCopy, SaveBeforeUndo,
		Check, PinTools, Changes, AcceptTools, Trust, Credentials, ListRules, TryRule, WithdrawRule, InstallScripts, Brief,
		Query, Metrics, OpenPage, ClosePage,
		FollowQuestions, AnswerQuestion, Block, Blocks, Unblock,
	} {
		lines = append(lines, route.samples(t)...)
	}
	if *update {
		must(t, os.WriteFile(golden, []byte(strings.Join(lines, "")), 0o644))
	}
	pinned, err := os.ReadFile(golden)
	must(t, err)
	want := slices.Collect(strings.Lines(string(pinned)))
	if len(lines) != len(want) {
		t.Fatalf("%d lines, and %s has %d; -update rewrites it", len(lines), golden, len(want))
	}
	for i := range lines {
		if lines[i] != want[i] {
			t.Errorf("the format has changed; if that is meant, run with -update\n got %swant %s", lines[i], want[i])
		}
	}
}

func (c Call[Request, Answer]) samples(t *testing.T) []string {
	return append(samples[Request](t, string(c)+" request"), samples[Answer](t, string(c)+" answer")...)
}

func (s Stream[Request, Item]) samples(t *testing.T) []string {
	return append(samples[Request](t, string(s)+" request"), samples[Item](t, string(s)+" item")...)
}

// samples encodes a T with every field set, one with only its lists and pointers set, and the zero T.
func samples[T any](t *testing.T, name string) (lines []string) {
	var full, hollow, zero T
	fill(reflect.ValueOf(&full).Elem(), "text", true)
	fill(reflect.ValueOf(&hollow).Elem(), "", false)
	for i, value := range []T{full, hollow, zero} {
		data, err := json.Marshal(value)
		must(t, err)
		lines = append(lines, fmt.Sprintf("%s %s %s\n", name, []string{"full", "hollow", "zero"}[i], data))
	}
	return lines
}

// fill gives every list two items, so that 1 is a valid index. With scalars set, each string is its field's name.
func fill(v reflect.Value, name string, scalars bool) {
	address := netip.MustParseAddrPort("192.0.2.1:443")
	for _, whole := range []any{time.Unix(1e9, 0).UTC(), address, address.Addr(), json.RawMessage("1")} {
		if v.Type() == reflect.TypeOf(whole) {
			if scalars {
				v.Set(reflect.ValueOf(whole))
			}
			return
		}
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, field.Name, scalars)
			}
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name, scalars)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), name, scalars)
		fill(v.Index(1), name, scalars)
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, name, scalars)
		fill(value, name, scalars)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case !scalars:
	case kind == reflect.String:
		v.SetString(name)
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestMomentsKeepTheirNumbers(t *testing.T) {
	if got := []Moment{SessionStart, Prompt, BeforeTool, AfterTool}; !slices.Equal(got, []Moment{1, 2, 3, 4}) {
		t.Errorf("the moments are %v", got)
	}
}
