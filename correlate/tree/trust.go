package tree

import (
	"slices"

	"vigil/internal/secrets/keepers"
	"vigil/policy"
)

// Trust is what one run of a program is trusted with.
type Trust struct {
	// Familiar holds the hosts that its role has been asked about, with the answers.
	Familiar map[string]bool
	// Revoked is set once it has loaded an agent's code, or code that went unseen.
	Revoked bool
	// Resumed is set if it started under an earlier daemon, which knew what it kept.
	Resumed bool

	role       *keepers.Role
	code       *keepers.Code
	recognised bool // code has been looked for
	kept       []policy.Path
}

// RoleOf says whether a program is a keeper, a compiler or a plain fetcher.
func (k *Call) RoleOf(img *Image) keepers.Role {
	if img.Trust.role == nil {
		var role keepers.Role
		if !img.Cut {
			k.FileWork(func() { role = k.tree.Tools.Identify(k.tree.Life, &img.Process) })
		}
		img.Trust.role = &role
	}
	return *img.Trust.role
}

// CodeOf returns the follower of what a program loads, or nil if it claims to be no tool.
func (k *Call) CodeOf(img *Image) *keepers.Code {
	if !img.Trust.recognised {
		var code *keepers.Code
		k.Queue.Unlocked(func() { code = k.tree.Tools.Code(&img.Process) })
		img.Trust.code, img.Trust.recognised = code, true
	}
	return img.Trust.code
}

// Keep remembers the secrets that a keeper has been let read, in case it loses its role.
func (t *Trust) Keep(paths []policy.Path) {
	for _, path := range paths {
		if !slices.ContainsFunc(t.kept, func(old policy.Path) bool { return old.Source.ID == path.Source.ID }) {
			t.kept = append(t.kept, path)
		}
	}
}

// Revoke puts a refusal in place of the role, and returns what was kept under it.
func (t *Trust) Revoke(refusal keepers.Role) (kept []policy.Path) {
	kept = t.kept
	t.Revoked, t.role, t.kept, t.Familiar = true, &refusal, nil, nil
	return kept
}

// NoteFamiliar keeps the role's answer about a host.
func (t *Trust) NoteFamiliar(host string, familiar bool) {
	const most = 4096
	if t.Familiar == nil || len(t.Familiar) >= most {
		t.Familiar = map[string]bool{}
	}
	t.Familiar[host] = familiar && !t.Revoked
}

func (t *Trust) ended() Trust {
	rest := Trust{Familiar: t.Familiar, recognised: true}
	if t.role != nil {
		rest.role = new(t.role.Ended())
	}
	return rest
}
