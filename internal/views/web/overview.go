package web

import (
	"context"
	"os/user"
	"slices"
	"strconv"

	"vigil/internal/api"
	"vigil/internal/views/backend"
)

type overview struct {
	State api.State `json:"state"`
	// Users are those whose data the viewer may see. The first is the one to show.
	Users []account `json:"users"`
}

type account struct {
	UID  uint32 `json:"uid"`
	Name string `json:"name"`
	Home string `json:"home"`
}

func (s *Server) overview(ctx context.Context, v visit, _ api.None) (o overview, err error) {
	uids := slices.DeleteFunc(backend.OwnedBy(s.daemon.Memory, v.Peer), func(uid uint32) bool { return uid == v.UID })
	// Root seldom runs agents, so comes last, and whoever used sudo comes first.
	uids = append(uids, v.UID)
	if i := slices.Index(uids, v.browser); i > 0 && v.browser != 0 {
		uids[0], uids[i] = uids[i], uids[0]
	}
	for _, uid := range uids {
		a := account{UID: uid, Name: strconv.FormatUint(uint64(uid), 10)}
		if known, err := user.LookupId(a.Name); err == nil {
			a.Name, a.Home = known.Username, known.HomeDir
		}
		o.Users = append(o.Users, a)
	}
	o.State = s.daemon.Status.For(ctx, v.Peer)
	return o, nil
}
