package backend

import (
	"context"
	"log/slog"

	"vigil/internal/api"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
)

// Secrets lists what is protected, and lets a person release a derived file or adopt what an agent wrote.
type Secrets struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	Gate   Gate
	Log    *slog.Logger
}

// Routes returns the routes that it serves.
func (s *Secrets) Routes() []api.Route {
	return []api.Route{
		api.Secrets.Route(api.Anyone, s.List),
		api.Forget.Route(api.Person, s.forget),
		api.Review.Route(api.Person, s.review),
		api.Adopt.Route(api.Person, s.adopt),
	}
}

// List returns the sources and derived files of each user whom the peer may see.
func (s *Secrets) List(_ context.Context, peer api.Peer, _ api.None) (all []api.Protected, _ error) {
	for _, uid := range OwnedBy(s.Store, peer) {
		if listing := s.Ledger.List(uid); len(listing.Sources)+len(listing.Derived) > 0 {
			all = append(all, api.Protected{
				UID:     uid,
				Sources: api.ConvertAll(listing.Sources, func(s ledger.ListedSource) api.Source { return api.Source(s) }),
				Derived: api.ConvertAll(listing.Derived, func(f ledger.DerivedFile) api.DerivedFile { return api.DerivedFile(f) }),
			})
		}
	}
	return all, nil
}

func (s *Secrets) forget(ctx context.Context, peer api.Peer, path string) (api.None, error) {
	defer s.Gate.Reconsider()
	return api.None{}, s.Ledger.Forget(ctx, peer.UID, path)
}

func (s *Secrets) review(ctx context.Context, peer api.Peer, path string) (api.Adoption, error) {
	adoption, err := s.Ledger.Review(ctx, peer.UID, path)
	return wireAdoption(adoption), err
}

func (s *Secrets) adopt(ctx context.Context, peer api.Peer, request api.Adopting) (api.Adoption, error) {
	defer s.Gate.Reconsider()
	adoption, err := s.Ledger.Adopt(ctx, peer.UID, request.Path, request.Version)
	if err == nil {
		s.Log.Info("adopted", "path", adoption.Path, "by", peer.UID)
	}
	return wireAdoption(adoption), err
}

func wireAdoption(a ledger.Adoption) api.Adoption {
	files := api.ConvertAll(a.Files, func(f ledger.AdoptedFile) api.AdoptedFile {
		secrets := api.ConvertAll(f.Secrets, func(s ledger.AdoptedSecret) api.AdoptedSecret { return api.AdoptedSecret(s) })
		return api.AdoptedFile{Path: f.Path, Hosts: f.Hosts, Secrets: secrets, Settings: f.Settings}
	})
	return api.Adoption{Path: a.Path, Files: files, Code: a.Code, CodeCount: a.CodeCount, Derived: a.Derived, Version: a.Version}
}
