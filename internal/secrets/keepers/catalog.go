package keepers

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/lazy"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
)

var (
	//go:embed keepers.toml
	embeddedKeepers string
	//go:embed remotes.toml
	embeddedRemotes string
)

// Tables is the knowledge about programs. docs/keepers.md describes each field.
type Tables struct {
	Tools        []Tool        `toml:"tool"`
	Interpreters []Interpreter `toml:"interpreter"`
	Shells       []string      `toml:"shells"`
	Installs     []string      `toml:"installs"`
	Injects      Keys          `toml:"injects"`
	Weakens      Keys          `toml:"weakens"`
	// Searches maps each variable that lists folders of code to a pattern for those in which loads are followed.
	Searches map[string]string `toml:"searches"`
	Benign   []string          `toml:"benign"`
}

// Tool is one program, or one part of a program. An entry with the name of an
// earlier one adds to it.
type Tool struct {
	Name     string   `toml:"name"`
	Role     string   `toml:"role"` // "keeper" if empty, "compiler", "fetcher" or "runner"
	Like     string   `toml:"like"` // a tool whose configuration this one shares
	Programs []string `toml:"programs"`
	Modules  []string `toml:"modules"`
	Commands []string `toml:"commands"`
	Code     []string `toml:"code"`
	Loads    []string `toml:"loads"`
	// Mains are arguments, of which a run must have one. They tell apart the tools that one program runs.
	Mains Keys `toml:"mains"`
	// Via are scripts that start it, each with the first argument that asks for that.
	Via []string `toml:"via"`
	// Inline is a regular expression for an interpreter's arguments that run its first module. Its first group
	// lists the archives that the module is imported from.
	Inline string `toml:"inline"`

	// These say which of an agent's files are genuine.
	Templates []string          `toml:"templates"`
	Packages  []Package         `toml:"packages"`
	Bundled   []string          `toml:"bundled"`
	Generated map[string]string `toml:"generated"`
	Releases  Releases          `toml:"releases"`

	Keeps     []string `toml:"keeps"`
	HandsOver []string `toml:"hands_over"`
	Uses      Keys     `toml:"uses"`
	Prints    []string `toml:"prints"`
	Harmless  []string `toml:"harmless"`
	Serves    []string `toml:"serves"`
	// SendsNoFiles is set if no argument can make the tool send or show a file.
	SendsNoFiles bool `toml:"sends_no_files"`
	// Sends are regular expressions for a "key=value" whose last group is a file to send.
	Sends []string `toml:"sends"`
	// Packs are the arguments and keys that make it copy a package's files.
	Packs Keys `toml:"packs"`

	Configs      []string          `toml:"configs"`
	Format       toolconfig.Format `toml:"format"`
	Relocates    map[string]string `toml:"relocates"`
	Includes     Keys              `toml:"includes"`
	SettingFlags Keys              `toml:"setting_flags"`
	DirFlags     Keys              `toml:"dir_flags"`
	ShortValues  string            `toml:"short_values"`
	Abbreviates  bool              `toml:"abbreviates"`
	Steers       Keys              `toml:"steers"`
	Injects      Keys              `toml:"injects"`
	Expands      Keys              `toml:"expands"`

	Familiar   []string `toml:"familiar"`
	Registries Keys     `toml:"registries"`
	Replaces   Keys     `toml:"replaces"`
	Default    string   `toml:"default"`
	DefaultIn  []string `toml:"default_in"`
	// Lookups is a regular expression for the paths at the default registry that nobody else can see requested.
	Lookups string `toml:"lookups"`
	// DefaultPath is where the packages are at a registry that is given as a bare host.
	DefaultPath string `toml:"default_path"`
	// FetchedFrom finds the hosts that it downloads itself from, whatever registry is configured, in FetchedFromIn.
	FetchedFrom   string   `toml:"fetched_from"`
	FetchedFromIn []string `toml:"fetched_from_in"`
	Probe         Probe    `toml:"probe"`

	Abilities
}

// Probe says how to ask a registry where its downloads are.
type Probe struct {
	Sample string `toml:"sample"` // a path under the registry that most of them have
	Link   string `toml:"link"`   // a regular expression whose group is a download in the answer
	// Manifest is a file in the working directory whose keys, after Prefix, are packages.
	Manifest string `toml:"manifest"`
	Prefix   string `toml:"prefix"`
	Token    string `toml:"token"` // the key of the registry's bearer token, with {host} in it
}

// Interpreter is a program that runs tools written as scripts.
type Interpreter struct {
	Programs []string `toml:"programs"`
	Options  string   `toml:"options"` // a regular expression for those that load no code
	Injects  Keys     `toml:"injects"`
	Code     []string `toml:"code"`
	Loads    []string `toml:"loads"`
	Bytecode []string `toml:"bytecode"`
}

const (
	roleKeeper   = "keeper"
	roleCompiler = "compiler"
	roleFetcher  = "fetcher"
	roleRunner   = "runner"
)

// Catalog is the knowledge about programs, ready for use. It does no I/O, and is safe for concurrent use. The zero
// Catalog is ready once SetTables has succeeded.
type Catalog struct {
	rules atomic.Pointer[rules]
}

// rules is Tables, merged and checked.
type rules struct {
	Tables
	patterns map[string]*regexp.Regexp
	programs []string
	configs  []config
}

// anchor is the start of a pattern that depends on a run.
var anchor = lazy.Regexp(`^[~^=.]/(\.\./)*`)

type config struct {
	pattern string
	format  toolconfig.Format
}

// SetTables loads the embedded table, extended by extra. After an error the old
// one stays.
func (c *Catalog) SetTables(extra Tables) error {
	r, err := compile(extra)
	if err == nil {
		c.rules.Store(r)
	}
	return err
}

// Validate reports the first mistake in an extension.
func (extra Tables) Validate() error {
	_, err := compile(extra)
	return err
}

func compile(extra Tables) (*rules, error) {
	r := &rules{patterns: map[string]*regexp.Regexp{}}
	if err := toml.NewDecoder(strings.NewReader(embeddedKeepers + embeddedRemotes)).DisallowUnknownFields().Decode(&r.Tables); err != nil {
		return nil, fmt.Errorf("embedded keepers: %w", err)
	}
	r.Interpreters = append(r.Interpreters, extra.Interpreters...)
	r.Shells = append(shell.Shells(), extra.Shells...)
	r.Installs = append(r.Installs, extra.Installs...)
	r.Injects = append(r.Injects, extra.Injects...)
	r.Weakens = append(r.Weakens, extra.Weakens...)
	r.Benign = append(r.Benign, extra.Benign...)
	maps.Copy(r.Searches, extra.Searches)
	for _, tool := range extra.Tools {
		if known := r.tool(tool.Name); known != nil {
			known.extend(tool)
		} else {
			r.Tools = append(r.Tools, tool)
		}
	}
	expressions, globs := slices.Clone(r.Benign), slices.Concat(r.Installs, r.Shells)
	for _, interpreter := range r.Interpreters {
		expressions = append(expressions, interpreter.Options)
		r.programs = append(r.programs, interpreter.Programs...)
		globs = slices.Concat(globs, interpreter.Code, interpreter.Loads, interpreter.Bytecode)
	}
	for i := range r.Tools {
		tool := &r.Tools[i]
		if err := r.complete(tool); err != nil {
			return nil, err
		}
		expressions = append(expressions, tool.Default, tool.Probe.Link, tool.Inline, tool.Releases.Version, tool.FetchedFrom, tool.Lookups)
		expressions = slices.Concat(expressions, tool.Sends, tool.Templates)
		globs = slices.Concat(globs, tool.Keeps, tool.HandsOver, tool.Configs, tool.Code, tool.Loads, tool.DefaultIn, tool.Bundled, tool.FetchedFromIn)
		for _, pkg := range tool.Packages {
			globs = append(append(globs, pkg.Roots...), pkg.Files)
		}
		r.programs = append(r.programs, tool.Programs...)
		for _, file := range tool.Configs {
			c := config{anchor().ReplaceAllString(file, ""), tool.formatOf(file)}
			if !slices.Contains(r.configs, c) {
				r.configs = append(r.configs, c)
			}
		}
	}
	if err := CheckGlobs(slices.Concat(globs, r.programs)); err != nil {
		return nil, err
	}
	for _, expression := range expressions {
		compiled, err := regexp.Compile(expression)
		if err != nil {
			return nil, fmt.Errorf("%q is no regular expression: %w", expression, err)
		}
		r.patterns[expression] = compiled
	}
	return r, nil
}

// CheckGlobs reports the first of the path patterns that is malformed.
func CheckGlobs(patterns []string) error {
	for _, pattern := range patterns {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%q is no path pattern", pattern)
		}
	}
	return nil
}

func (r *rules) complete(tool *Tool) error {
	if tool.Like != "" {
		model := r.tool(tool.Like)
		if model == nil {
			return fmt.Errorf("there is no tool %q for %s to be like", tool.Like, tool.Name)
		}
		tool.share(*model)
	}
	if tool.Role == "" {
		tool.Role = roleKeeper
	}
	switch {
	case tool.Name == "":
		return fmt.Errorf("the tool with the programs %q has no name", tool.Programs)
	case len(tool.Programs)+len(tool.Modules) == 0:
		return fmt.Errorf("the tool %q lists no programs", tool.Name)
	case !slices.Contains([]string{roleKeeper, roleCompiler, roleFetcher, roleRunner}, tool.Role):
		return fmt.Errorf("the role %q is not keeper, compiler, fetcher or runner", tool.Role)
	case !slices.Contains([]toolconfig.Format{"", toolconfig.Lines, toolconfig.SSH, toolconfig.TOML, toolconfig.YAML, toolconfig.XML, toolconfig.Script}, tool.Format):
		return fmt.Errorf("the format %q is not lines, ssh, toml, yaml, xml or script", tool.Format)
	}
	for _, host := range tool.Familiar {
		if hostOf(host) != strings.ToLower(host) {
			return fmt.Errorf("%q is no host name: give it without a scheme, a port or a wildcard", host)
		}
	}
	return nil
}

func (r *rules) tool(name string) *Tool {
	if i := slices.IndexFunc(r.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &r.Tools[i]
	}
	return nil
}

// share adds how another tool is configured, but not what that one is or keeps.
func (t *Tool) share(o Tool) {
	t.Configs = slices.Concat(t.Configs, o.Configs)
	t.Includes = slices.Concat(t.Includes, o.Includes)
	t.SettingFlags = slices.Concat(t.SettingFlags, o.SettingFlags)
	t.DirFlags = slices.Concat(t.DirFlags, o.DirFlags)
	t.Steers = slices.Concat(t.Steers, o.Steers)
	t.Injects = slices.Concat(t.Injects, o.Injects)
	t.Expands = slices.Concat(t.Expands, o.Expands)
	t.Familiar = slices.Concat(t.Familiar, o.Familiar)
	t.Registries = slices.Concat(t.Registries, o.Registries)
	t.Replaces = slices.Concat(t.Replaces, o.Replaces)
	t.add(o.Abilities)
	t.Format = cmp.Or(t.Format, o.Format)
	t.Probe = cmp.Or(t.Probe, o.Probe)
	t.Releases = cmp.Or(t.Releases, o.Releases)
	t.FetchedFrom = cmp.Or(t.FetchedFrom, o.FetchedFrom)
	t.FetchedFromIn = slices.Concat(t.FetchedFromIn, o.FetchedFromIn)
	t.ShortValues += o.ShortValues
	t.Abbreviates = t.Abbreviates || o.Abbreviates
	if t.Relocates == nil {
		t.Relocates = map[string]string{}
	}
	maps.Copy(t.Relocates, o.Relocates)
}

func (t *Tool) extend(o Tool) {
	t.share(o)
	t.Programs = append(t.Programs, o.Programs...)
	t.Modules = append(t.Modules, o.Modules...)
	t.Commands = append(t.Commands, o.Commands...)
	t.Code = append(t.Code, o.Code...)
	t.Loads = append(t.Loads, o.Loads...)
	t.DefaultIn = append(t.DefaultIn, o.DefaultIn...)
	t.Mains = append(t.Mains, o.Mains...)
	t.Via = append(t.Via, o.Via...)
	t.Packages = append(t.Packages, o.Packages...)
	t.Bundled = append(t.Bundled, o.Bundled...)
	t.Sends = append(t.Sends, o.Sends...)
	t.Packs = append(t.Packs, o.Packs...)
	t.Templates = append(t.Templates, o.Templates...)
	t.Inline, t.DefaultPath, t.Lookups = cmp.Or(o.Inline, t.Inline), cmp.Or(o.DefaultPath, t.DefaultPath), cmp.Or(o.Lookups, t.Lookups)
	if t.Generated == nil {
		t.Generated = map[string]string{}
	}
	maps.Copy(t.Generated, o.Generated)
	t.Keeps = append(t.Keeps, o.Keeps...)
	t.HandsOver = append(t.HandsOver, o.HandsOver...)
	t.Uses = append(t.Uses, o.Uses...)
	t.Prints = append(t.Prints, o.Prints...)
	t.Harmless = append(t.Harmless, o.Harmless...)
	t.Serves = append(t.Serves, o.Serves...)
	t.SendsNoFiles = t.SendsNoFiles || o.SendsNoFiles
	t.Role, t.Like, t.Default = cmp.Or(o.Role, t.Role), cmp.Or(o.Like, t.Like), cmp.Or(o.Default, t.Default)
}

// family is the name under which a tool's parts go together.
func (t *Tool) family() string { return cmp.Or(t.Like, t.Name) }

func (t *Tool) formatOf(file string) toolconfig.Format {
	switch path.Ext(file) {
	case ".toml":
		return toolconfig.TOML
	case ".json", ".yaml", ".yml", ".corepack":
		return toolconfig.YAML
	case ".xml":
		return toolconfig.XML
	case ".gradle", ".kts":
		return toolconfig.Script
	}
	return cmp.Or(t.Format, toolconfig.Lines)
}

// Programs returns the path patterns of all programs that the table trusts.
func (c *Catalog) Programs() []string { return c.rules.Load().programs }

// Interpreters returns the name patterns of the programs that run tools written as scripts.
func (c *Catalog) Interpreters() (patterns []string) {
	for _, interpreter := range c.rules.Load().Interpreters {
		patterns = append(patterns, interpreter.Programs...)
	}
	return patterns
}

// Configs returns the path patterns of all their configuration files.
func (c *Catalog) Configs() (patterns []string) {
	for _, file := range c.rules.Load().configs {
		patterns = append(patterns, file.pattern)
	}
	return patterns
}

// FormatOf returns the format of a configuration file, or "" for any other file.
func (c *Catalog) FormatOf(file string) toolconfig.Format {
	for _, config := range c.rules.Load().configs {
		if userfs.Matches([]string{config.pattern}, file) {
			return config.format
		}
	}
	return ""
}
