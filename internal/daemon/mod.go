package daemon

import (
	"vigil/internal/api"
	"vigil/internal/clients/mod"
)

// modPart serves the link to Claude Code's mod.
func (d *daemon) modPart() part {
	d.hooks.StandIns().SetMods(d.mods.Has)
	door := &mod.Door{Presence: &d.mods, Correlator: d.guard, Kernel: d.sensor}
	return part{routes: []api.Route{api.ModRoute(door.Admit)}, warnings: door.Warnings}
}
