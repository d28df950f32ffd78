package exports

import (
	"context"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// Forecast is what the calls of an agent would get, if a shell started one.
type Forecast struct {
	// Fates are by the variables' names.
	Fates map[string]Fate
	// Copied are the files for which they get a copy with stand-ins.
	Copied []string
}

// Foresee learns nothing of the shell's secrets, since an agent may ask. found are those in its environment.
func (pl *Planner) Foresee(ctx context.Context, uid uint32, project policy.Project, folder string, env []string, found []detect.Found) Forecast {
	p := pl.newPlan(ctx, Agent{UID: uid, Files: userfs.New(uid), Cwd: folder, Env: env}, project)
	for _, secret := range found {
		v := ledger.Variable{Name: secret.Name, SourceID: policy.SourceVariable.ID(secret.Name)}
		if p.agent.Exported = append(p.agent.Exported, v); secret.Value != procs.Getenv(env, v.Name) {
			secret.Homes = nil
		}
		p.addVariable(v, secret.Value, secret.Homes)
	}
	forecast := Forecast{Fates: p.fates()}
	for _, c := range p.makeCopies() {
		forecast.Copied = append(forecast.Copied, c.original)
	}
	return forecast
}
