package graph

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	falkordb "github.com/FalkorDB/falkordb-go/v2"
)

// This file carries Go values into Cypher parameters and back. The client
// library's own encoder alters some text and escapes no keys, so it only
// decodes here. Keys come from struct fields, never from input.
//
// A struct is a map keyed by its field names, with a lower-case start. Embedded
// fields and those tagged `graph:"inline"` are spread into it. A property cannot
// hold a map, so under `graph:"tuples"` each struct is a list of its fields in
// order. Outside a list, an empty string and a zero struct are null. Times are microseconds.

// Every byte survives a string literal but NUL, which travels behind \x01.
var (
	quoter   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\x00", "\x010", "\x01", "\x011")
	unquoter = strings.NewReplacer("\x010", "\x00", "\x011", "\x01")
)

// withParams prefixes a query with the fields of the struct params.
func withParams(query string, params any) string {
	if params == nil {
		return query
	}
	var out strings.Builder
	out.WriteString("CYPHER ")
	eachField(reflect.ValueOf(params), func(name string, v reflect.Value, tuples bool) {
		out.WriteString(name + "=")
		encode(&out, v, tuples)
		out.WriteByte(' ')
	})
	out.WriteString(query)
	return out.String()
}

func eachField(v reflect.Value, visit func(name string, v reflect.Value, tuples bool)) {
	for _, p := range propertiesOf(v.Type()) {
		visit(p.name, v.FieldByIndex(p.index), p.tuples)
	}
}

// property is a struct's field as the graph has it.
type property struct {
	name   string
	index  []int
	tuples bool
}

// knownProperties holds the result of propertiesOf for each type.
var knownProperties sync.Map

func propertiesOf(t reflect.Type) (all []property) {
	if known, ok := knownProperties.Load(t); ok {
		return known.([]property)
	}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Tag.Get("graph") == "-":
		case f.Anonymous || f.Tag.Get("graph") == "inline":
			for _, inner := range propertiesOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				all = append(all, inner)
			}
		default:
			all = append(all, property{propertyName(f.Name), f.Index, f.Tag.Get("graph") == "tuples"})
		}
	}
	knownProperties.Store(t, all)
	return all
}

// propertyName lowers the leading capitals: ToolUseID is toolUseID, and PID is pid.
func propertyName(field string) string {
	n := strings.IndexFunc(field, unicode.IsLower)
	if n < 0 {
		n = len(field)
	}
	return strings.ToLower(field[:n]) + field[n:]
}

func encode(out *strings.Builder, v reflect.Value, tuples bool) {
	switch v.Kind() {
	case reflect.Interface:
		encode(out, v.Elem(), tuples)
	case reflect.String:
		encodeText(out, v.String(), tuples)
	case reflect.Bool:
		out.WriteString(strconv.FormatBool(v.Bool()))
	case reflect.Slice:
		out.WriteByte('[')
		for i := range v.Len() {
			if i > 0 {
				out.WriteByte(',')
			}
			encode(out, v.Index(i), tuples || v.Index(i).Kind() == reflect.String)
		}
		out.WriteByte(']')
	case reflect.Struct:
		encodeStruct(out, v, tuples)
	case reflect.Map: // of properties, by names that a query gave
		var pairs []string
		for name, value := range v.Seq2() {
			var text strings.Builder
			encode(&text, value, true)
			pairs = append(pairs, name.String()+":"+text.String())
		}
		out.WriteString("{" + strings.Join(pairs, ",") + "}")
	default:
		out.WriteString(strconv.FormatInt(v.Convert(reflect.TypeFor[int64]()).Int(), 10))
	}
}

// encodeText keeps an empty string inside a list, since a stored list cannot hold null.
func encodeText(out *strings.Builder, text string, inList bool) {
	if text == "" && !inList {
		out.WriteString("null")
		return
	}
	out.WriteByte('"')
	out.WriteString(quoter.Replace(text))
	out.WriteByte('"')
}

func encodeStruct(out *strings.Builder, v reflect.Value, tuples bool) {
	if v.IsZero() && !tuples {
		out.WriteString("null")
		return
	}
	switch x := v.Interface().(type) {
	case time.Time:
		out.WriteString(strconv.FormatInt(x.UnixMicro(), 10))
		return
	case interface {
		encoding.TextMarshaler
		fmt.Stringer
	}:
		encodeText(out, x.String(), tuples)
		return
	}
	before, end := byte('{'), byte('}')
	if tuples {
		before, end = '[', ']'
	}
	eachField(v, func(name string, field reflect.Value, tagged bool) {
		out.WriteByte(before)
		before = ','
		if !tuples {
			out.WriteString(name + ":")
		}
		isEmptyStruct := field.Kind() == reflect.Struct && field.IsZero()
		encode(out, field, tuples || tagged && !isEmptyStruct)
	})
	out.WriteByte(end)
}

// decodeRows turns a reply into one T per row, taking each field from the
// column of its name. Queries return scalars, lists and maps only: nodes would
// go through the library's schema cache, which races.
func decodeRows[T any](reply any) ([]T, error) {
	result, err := falkordb.QueryResultNew(nil, reply)
	if err != nil {
		return nil, err
	}
	var rows []T
	for result.Next() {
		record := result.Record()
		columns := make(map[string]any, len(record.Keys()))
		for i, name := range record.Keys() {
			columns[name] = record.Values()[i]
		}
		var row T
		if err := decode(reflect.ValueOf(&row).Elem(), columns); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func decode(to reflect.Value, from any) error {
	if to.Kind() == reflect.Interface && from != nil { // it takes the type that the graph has
		value := reflect.New(reflect.TypeOf(from)).Elem()
		err := decode(value, from)
		to.Set(value)
		return err
	}
	switch x := from.(type) {
	case nil:
		return nil
	case string:
		if text, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
			return text.UnmarshalText([]byte(x))
		}
		if to.Kind() == reflect.String {
			if strings.Contains(x, "\x01") { // the replacer would copy any text
				x = unquoter.Replace(x)
			}
			to.SetString(x)
			return nil
		}
	case int64:
		if to.Type() == reflect.TypeFor[time.Time]() {
			to.Set(reflect.ValueOf(time.UnixMicro(x)))
			return nil
		}
		if to.CanInt() || to.CanUint() {
			to.Set(reflect.ValueOf(x).Convert(to.Type()))
			return nil
		}
	case bool:
		if to.Kind() == reflect.Bool {
			to.SetBool(x)
			return nil
		}
	case []any:
		if to.Kind() == reflect.Slice {
			return decodeList(to, x)
		}
		if to.Kind() == reflect.Struct {
			return decodeStruct(to, func(string) (item any) {
				if len(x) > 0 {
					item, x = x[0], x[1:]
				}
				return item
			})
		}
	case map[string]any:
		if to.Kind() == reflect.Struct {
			return decodeStruct(to, func(name string) any { return x[name] })
		}
	}
	return fmt.Errorf("the graph holds a %T where a %s belongs", from, to.Type())
}

func decodeList(to reflect.Value, items []any) error {
	to.Grow(len(items))
	to.SetLen(len(items))
	for i, item := range items {
		if err := decode(to.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func decodeStruct(to reflect.Value, take func(name string) any) (err error) {
	eachField(to, func(name string, field reflect.Value, _ bool) {
		if e := decode(field, take(name)); e != nil && err == nil {
			err = fmt.Errorf("%s: %w", name, e)
		}
	})
	return err
}
