package config

import (
	"errors"
	"fmt"
	"sort"
	"strconv"
	"strings"

	"vigil/internal/support/lazy"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is the largest configuration file.
const maxSize = 1 << 20

// Mistake is what is wrong with a configuration file, and where.
type Mistake struct {
	File string
	Line int // 0 if no one line is at fault
	Text string
}

func (m *Mistake) Error() string {
	if m.Line == 0 {
		return fmt.Sprintf("%s: %s", m.File, m.Text)
	}
	return fmt.Sprintf("%s, line %d: %s", m.File, m.Line, m.Text)
}

// settings is a kind of configuration file.
type settings interface{ validate() error }

// decode reads a file's content, and checks it.
func decode[T settings](file string, data []byte) (T, error) {
	var none T
	if len(data) > maxSize {
		return none, &Mistake{File: file, Text: fmt.Sprintf("larger than %d MiB", maxSize>>20)}
	}
	text, err := textOf(data)
	if err != nil {
		return none, &Mistake{File: file, Text: err.Error()}
	}
	value, err := check[T](text)
	if err == nil {
		return value, nil
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return none, &Mistake{file, line, fmt.Sprintf("unknown key %q; check its spelling, and the [table] that it stands under", strings.Join(first.Key(), "."))}
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return none, &Mistake{file, line, wordError(syntax)}
	}
	return none, &Mistake{file, lineOf[T](text, err.Error()), err.Error()}
}

func textOf(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, err
}

func check[T settings](text string) (value T, err error) {
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&value); err != nil {
		return value, err
	}
	return value, value.validate()
}

var wrongType = lazy.Regexp(`^cannot decode TOML (.+) into .* of type (\S+)$`)

// wordError words the decoder's error without Go's names.
func wordError(err *toml.DecodeError) string {
	text := strings.TrimPrefix(err.Error(), "toml: ")
	parts := wrongType().FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	want := map[string]string{"[]string": `a list, such as ["a", "b"]`, "string": "text in quotes", "bool": "true or false"}[parts[2]]
	if want == "" {
		return "this key takes no " + parts[1]
	}
	return fmt.Sprintf("this key takes no %s; give it %s", parts[1], want)
}

var quoted = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)

// lineOf finds the line that a table's complaint is about. The entry at fault is
// the first that the file cannot end with and be free of the complaint. Within
// it, the line is the one with the value that the complaint quotes.
func lineOf[T settings](text, complaint string) int {
	lines, starts := strings.SplitAfter(text, "\n"), []int{0}
	for i, line := range lines {
		if lines[i] = strings.TrimLeft(line, " \t"); strings.HasPrefix(lines[i], "[") {
			starts = append(starts, i)
		}
	}
	starts = append(starts, len(lines))
	entry := sort.Search(len(starts)-2, func(i int) bool {
		_, err := check[T](strings.Join(lines[:starts[i+1]], ""))
		return err != nil && err.Error() == complaint
	})
	for _, literal := range quoted().FindAllString(complaint, -1) {
		value, _ := strconv.Unquote(literal)
		for i := starts[entry]; i < starts[entry+1]; i++ {
			if !strings.HasPrefix(lines[i], "#") && (strings.Contains(lines[i], literal) || strings.Contains(lines[i], "'"+value+"'")) {
				return i + 1
			}
		}
	}
	return starts[entry] + 1
}
