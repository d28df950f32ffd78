package daemon

import (
	"vigil/internal/api"
	"vigil/internal/clients/mod/door"
)

// modPart serves the link to Claude Code's mod.
func (d *daemon) modPart() part {
	d.hooks.StandIns().SetMods(d.mods.Has)
	entrance := &door.Door{Presence: &d.mods, Correlator: d.guard, Kernel: d.sensor}
	return part{routes: []api.Route{api.ModRoute(entrance.Admit)}, warnings: entrance.Warnings}
}
