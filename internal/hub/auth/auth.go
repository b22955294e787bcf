// Package auth says who is behind an access token, and keeps the hub's tenants and
// tokens. It may import the store, and the hub's api and audit.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/store"
)

// DefaultTenant is in every database.
const DefaultTenant = "default"

// cacheTime is how long a token that another hub has revoked still works here.
const cacheTime = time.Second

// Service is a hub's [api.Authenticator].
type Service struct {
	db    *store.DB
	known sync.Map
}

type cached struct {
	identity *api.Identity
	until    time.Time
}

// New sends no query.
func New(db *store.DB) *Service { return &Service{db: db} }

func hashOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Bootstrap gives a new database its first admin token. If none is given, it makes
// one and returns it.
func (s *Service) Bootstrap(ctx context.Context, given string) (made string, err error) {
	if given == "" {
		made = "lst_" + rand.Text()
		given = made
	}
	err = s.db.Transact(ctx, func(tx *sql.Tx) error {
		now := time.Now().UnixMilli()
		result, err := tx.ExecContext(ctx, `INSERT INTO tenants (name, created_at) VALUES ('default', $1) ON CONFLICT DO NOTHING`, now)
		if err != nil {
			return err
		} else if added, err := result.RowsAffected(); added == 0 {
			made = ""
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO tokens (id, hash, name, tenant, admin, rights, created_by, created_at, expires_at, revoked_at)
			VALUES ('first', $1, 'admin', 'default', 1, '[]', 'hub', $2, 0, 0)`, hashOf(given), now)
		return err
	})
	return made, err
}

// Authenticate implements [api.Authenticator].
func (s *Service) Authenticate(ctx context.Context, token string) (*api.Identity, error) {
	hash := hashOf(token)
	if found, ok := s.known.Load(hash); ok && time.Now().Before(found.(cached).until) {
		return found.(cached).identity, nil
	}
	identity, until := &api.Identity{}, time.Now().Add(cacheTime)
	var admin int64
	var rights []byte
	err := s.db.Read.QueryRowContext(ctx, `SELECT name, tenant, admin, rights FROM tokens
		WHERE hash = $1 AND revoked_at = 0 AND (expires_at = 0 OR expires_at > $2)`, hash, time.Now().UnixMilli()).Scan(&identity.Name, &identity.Tenant, &admin, &rights)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, api.Errorf(http.StatusUnauthorized, "the access token is unknown, expired or revoked")
	} else if err != nil {
		return nil, err
	}
	identity.Admin = admin != 0
	if err := json.Unmarshal(rights, &identity.Rights); err != nil {
		return nil, err
	}
	s.known.Store(hash, cached{identity, until})
	return identity, nil
}
