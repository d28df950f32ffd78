package playground

import (
	_ "embed"

	"github.com/pelletier/go-toml/v2"
)

//go:embed stories.toml
var storiesFile []byte

// Story is a few steps that show one thing.
type Story struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	About string `json:"about"`
	Steps []Step `json:"steps" toml:"step"`
}

// Step is a tool call, or if it has no Tool, what the kernel would report of the last one.
type Step struct {
	Session string `json:"session"`
	Says    string `json:"says"`

	Tool   string `json:"tool"`
	Input  string `json:"input"` // a JSON object
	Output string `json:"output"`

	// Each of Programs starts the next. The last Reads a file, and Connects to a host.
	Programs []string `json:"programs"`
	Reads    string   `json:"reads"`
	Connects string   `json:"connects"`
}

type book struct {
	// Files are the project's sources, by name.
	Files   map[string]string
	Stories []Story `toml:"story"`
}

func readBook() (b book, err error) {
	err = toml.Unmarshal(storiesFile, &b)
	return b, err
}

// Stories lists the stories.
func Stories() ([]Story, error) {
	b, err := readBook()
	return b.Stories, err
}
