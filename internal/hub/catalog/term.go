package catalog

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/store"
)

const settingTerm = "catalog.term"

// BellLead is rung when the leading hub has new work.
const BellLead = "lead"

// ErrDeposed refuses a write of a hub that no longer leads.
var ErrDeposed = errors.New("another hub has taken the lead")

type termKey struct{}

// BeginTerm makes this hub the one that acts unasked, as on rollouts. Once another
// term has begun, an Update under the returned context fails with [ErrDeposed].
func (c *Catalog) BeginTerm(ctx context.Context) (context.Context, error) {
	var term int64
	err := c.DB.Write.QueryRowContext(ctx, `INSERT INTO settings (name, value) VALUES ($1, '1') ON CONFLICT (name)
		DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT) RETURNING CAST(value AS BIGINT)`, settingTerm).Scan(&term)
	return context.WithValue(ctx, termKey{}, term), err
}

// CheckTerm says whether the term that ctx belongs to has ended.
func (c *Catalog) CheckTerm(ctx context.Context) error { return checkTerm(ctx, c.DB.Read) }

func checkTerm(ctx context.Context, q store.Querier) error {
	term, leading := ctx.Value(termKey{}).(int64)
	if !leading {
		return nil
	}
	current, err := store.Number(ctx, q, settingTerm)
	if err == nil && current != term {
		err = ErrDeposed
	}
	return err
}
