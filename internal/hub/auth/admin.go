package auth

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
)

var errBootstrapped = errors.New("the database has its tokens")

func (s *Service) adminToken(name, value string) Token {
	return Token{ID: newID(), Name: name, Access: Access{Tenant: DefaultTenant, Admin: true}, CreatedBy: "hub", CreatedAt: s.second(), Value: value}
}

// CheckAdminToken refuses a first token that is too short, or unfit for a header.
func CheckAdminToken(given string) error {
	if given != "" && (!printable(given, 8, 1024) || strings.TrimSpace(given) != given) {
		return errors.New("LOCKSTEP_ADMIN_TOKEN must be from 8 to 1024 printable characters, with no space at either end")
	}
	return nil
}

// Bootstrap gives a new database its first admin token. If none is given, it makes
// one and returns it.
func (s *Service) Bootstrap(ctx context.Context, given string) (made string, err error) {
	t := s.adminToken("admin", cmp.Or(given, newValue()))
	err = s.issue(ctx, &t, func(tx *sql.Tx) error { return addTenant(ctx, tx, Tenant{DefaultTenant, t.CreatedAt}, errBootstrapped) })
	switch {
	case err == nil && given == "":
		return t.Value, nil
	case !errors.Is(err, errBootstrapped):
		return "", err
	}
	found, err := readTokens(ctx, s.db.Read, live+` AND hash = $2`, s.now().UnixMilli(), hashOf(given))
	if err == nil && given != "" && len(found) == 0 {
		s.log.Warn("LOCKSTEP_ADMIN_TOKEN is ignored, because the database has its tokens; `lockstep hub admin-token` makes another")
	}
	return "", err
}

// Recover makes another admin token, for someone who has the database.
func (s *Service) Recover(ctx context.Context) (Token, error) {
	t := s.adminToken("admin-"+newID()[:6], newValue())
	err := s.issue(ctx, &t, func(tx *sql.Tx) error { return lockTenant(ctx, tx, DefaultTenant) })
	return t, err
}
