package correlate

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"vigil/internal/agents"
	"vigil/internal/ledger"
	"vigil/sensor"
)

//go:embed programs.toml
var programsTOML []byte

// programs is the table in programs.toml.
type programs struct {
	Shells, Printers, Interpreters, Bridges []string
	NameServices                            []string `toml:"name_services"`
	Deputies                                []deputy `toml:"deputy"`
	Code                                    struct {
		Suffixes, Folders []string
		ModuleFiles       []string `toml:"module_files"`
		ModuleFolders     []string `toml:"module_folders"`
	}
}

type deputy struct {
	Name                       string
	Sockets, Programs, Errands []string
	Follow                     bool
}

func loadPrograms() (table programs, err error) {
	if err := toml.Unmarshal(programsTOML, &table); err != nil {
		return table, fmt.Errorf("the table of programs: %w", err)
	}
	return table, nil
}

// among reports whether a program is one of those named, whatever version follows its name.
func among(names []string, program string) bool {
	return slices.Contains(names, strings.TrimRight(path.Base(program), "0123456789."))
}

// names lists everything that the kernel should recognise.
func (t *programs) names(files []ledger.Name, interpreters []string) []sensor.Name {
	var all []sensor.Name
	add := func(match sensor.Match, role sensor.Role, texts ...string) {
		for _, text := range texts {
			all = append(all, sensor.Name{Match: match, Text: path.Base(text), Role: role})
		}
	}
	add(sensor.MatchFile, sensor.RoleProc, "environ", "mem")
	// A client's program has its name, or lies in a folder of that name, as "claude/versions/2.1" does.
	for _, match := range []sensor.Match{sensor.MatchProgram, sensor.MatchFile, sensor.MatchDir} {
		add(match, sensor.RoleClient, agents.ClientNames()...)
	}
	add(sensor.MatchProgram, sensor.RoleEnviron, slices.Concat(t.Shells, t.Printers)...)
	for _, pattern := range interpreters {
		start, _, prefix := strings.Cut(path.Base(pattern), "*")
		all = append(all, sensor.Name{Match: sensor.MatchFile, Text: start, Prefix: prefix, Role: sensor.RoleInterpreter})
	}
	add(sensor.MatchSuffix, sensor.RoleCode, t.Code.Suffixes...)
	add(sensor.MatchDir, sensor.RoleCode, t.Code.Folders...)
	add(sensor.MatchFile, sensor.RoleModule, t.Code.ModuleFiles...)
	add(sensor.MatchDir, sensor.RoleModule, t.Code.ModuleFolders...)
	add(sensor.MatchSocket, sensor.RoleResolver, t.NameServices...)
	for _, socket := range t.NameServices {
		add(sensor.MatchDir, sensor.RoleResolver, path.Dir(socket))
	}
	for _, d := range t.Deputies {
		add(sensor.MatchSocket, sensor.RoleDeputy, d.Sockets...)
		add(sensor.MatchProgram, sensor.RoleDeputy, d.Programs...)
		add(sensor.MatchProgram, sensor.RoleErrand, d.Errands...)
		add(sensor.MatchFile, sensor.RoleErrand, d.Errands...)
		if d.Follow {
			add(sensor.MatchProgram, sensor.RoleFollow, d.Programs...)
		}
	}

	matches := map[ledger.Match]sensor.Match{
		ledger.Exact: sensor.MatchFile, ledger.Prefix: sensor.MatchFile, ledger.Suffix: sensor.MatchSuffix, ledger.InDir: sensor.MatchDir,
	}
	roles := map[ledger.Role]sensor.Role{
		ledger.RoleSource: sensor.RoleSource, ledger.RoleConfig: sensor.RoleConfig, ledger.RoleStartup: sensor.RoleStartup,
	}
	for _, file := range files {
		name := sensor.Name{Match: matches[file.Match], Text: file.Text, Prefix: file.Match == ledger.Prefix}
		for from, to := range roles {
			if file.Role&from != 0 {
				name.Role |= to
			}
		}
		all = append(all, name)
	}
	return all
}
