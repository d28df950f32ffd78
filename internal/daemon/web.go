package daemon

import (
	"vigil/internal/api"
	"vigil/internal/views/web"
)

// webPart serves the page of `vigil ui`. It opens no port until someone asks.
func (d *daemon) webPart() part {
	page := web.New(web.Daemon{
		Memory: d.memory, Graph: d.graph, Finder: d.finder, Log: d.Log,
		Status: d.status, Why: d.why, Secrets: d.secrets, Approve: d.approve, Revoke: d.revoke,
		Agents: func(pid, socket int) bool { return d.guard.UnderAgent(pid) || d.sensor.Tagged(socket) },
	})
	return part{routes: []api.Route{api.OpenPage.Route(api.Person, page.Open), api.ClosePage.Route(api.Person, page.Close)}, run: page.Run}
}
