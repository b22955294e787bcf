// Package catalog stores a hub's spaces, units, workers, targets and operations, for
// the packages that serve them. It may import worker for its types, the store, and
// the hub's api, audit, auth and seal, and what all of Lockstep shares.
//
// A tenant's transactions run one at a time, on all hubs together. So what a
// transaction has read stays true until it commits, and no rule needs a lock of
// its own. Slow work, such as parsing, is done before, and checked again inside.
package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/seal"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
)

// maxWriters leaves PostgreSQL connections for leases and tokens.
const maxWriters = 4

// HubActor is who acts when the hub does so by itself.
const HubActor = "hub"

// Catalog is safe for concurrent use.
type Catalog struct {
	DB   *store.DB
	Keys seal.Keys
	Now  func() time.Time
	// ID identifies the database, and so all of its hubs.
	ID string
	// Audience must be set before any request is served.
	Audience Audience

	bells   bells
	turns   sync.Map
	writers chan struct{}
	// draining ends when requests that wait must.
	draining context.Context
	drain    func()
}

// Open gives the database an ID, if it has none.
func Open(ctx context.Context, db *store.DB, keys seal.Keys, now func() time.Time) (*Catalog, error) {
	c := &Catalog{DB: db, Keys: keys, Now: now, writers: make(chan struct{}, maxWriters)}
	c.bells.byKey, c.bells.origin = map[string]map[chan struct{}]bool{}, uuid.NewString()+" "
	c.draining, c.drain = context.WithCancel(context.Background())
	var err error
	c.ID, err = c.Settle(ctx, "hub.id", uuid.NewString())
	return c, err
}

// Settle gives a setting a value unless it has one, and returns what it then has.
func (c *Catalog) Settle(ctx context.Context, name, proposed string) (value string, _ error) {
	err := c.DB.Write.QueryRowContext(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value`, name, proposed).Scan(&value)
	return value, err
}

// Drain ends the streams and waits, so that the hub can shut down.
func (c *Catalog) Drain() { c.drain() }

// Draining is closed by Drain.
func (c *Catalog) Draining() <-chan struct{} { return c.draining.Done() }

// Stopping reports whether Drain has been called.
func (c *Catalog) Stopping() bool { return c.draining.Err() != nil }

// TenantID is what workers know as an organization's.
func TenantID(tenant string) uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("lockstep:tenant:"+tenant))
}

// View reads a tenant's rows. Each read sees all that was committed before it.
func (c *Catalog) View(ctx context.Context, tenant string) *Reader {
	return &Reader{Tenant: tenant, ctx: ctx, keys: c.Keys, q: c.DB.Read}
}

// Update commits what do has written, unless it fails. A do that reads through
// anything but its Tx could deadlock.
func (c *Catalog) Update(ctx context.Context, tenant string, do func(*Tx) error) error {
	// Waiting here, and not in the database, keeps no connection busy.
	turn, _ := c.turns.LoadOrStore(tenant, make(chan struct{}, 1))
	for _, gate := range []chan struct{}{turn.(chan struct{}), c.writers} {
		select {
		case gate <- struct{}{}:
			defer func() { <-gate }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	tx := &Tx{Reader: Reader{Tenant: tenant, ctx: ctx, keys: c.Keys}, rung: map[string]bool{}, audience: &c.Audience}
	var committing bool
	err := c.DB.Transact(ctx, func(raw *sql.Tx) error {
		if c.DB.Shared {
			if _, err := raw.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, c.ID+tenant); err != nil {
				return err
			}
		}
		now := c.Now()
		tx.q, tx.flush, tx.Now, tx.began = raw, tx.write, now.UTC().Truncate(time.Millisecond), now.UnixNano()
		if err := checkTerm(ctx, raw); err != nil {
			return err
		} else if err := do(tx); err != nil {
			return err
		} else if err := tx.write(); err != nil {
			return err
		}
		committing = true
		return c.announce(ctx, raw, tx.rung)
	})
	// After a failure too, since a commit whose answer was lost may have been made.
	if committing {
		for key := range tx.rung {
			c.bells.ring(key)
		}
	}
	return err
}

// Conflict refuses a request that does not suit the present state.
func Conflict(format string, args ...any) error {
	return api.Errorf(http.StatusConflict, format, args...)
}

// NotFound refuses a request for something that the tenant does not have.
func NotFound(format string, args ...any) error {
	return api.Errorf(http.StatusNotFound, format, args...)
}

// Refusal reports an error that another try would only repeat.
func Refusal(err error) bool {
	_, refused := errors.AsType[*api.Error](err)
	return refused
}

// keyed shows the caller an error that is about the hub's keys.
func keyed(data []byte, err error) ([]byte, error) {
	if errors.Is(err, seal.ErrKey) {
		err = keyRefusal("%v", err)
	}
	return data, err
}

func keyRefusal(format string, args ...any) error {
	return fmt.Errorf("%w%.0w", api.Errorf(http.StatusPreconditionFailed, format, args...), seal.ErrKey)
}

// unreadable names the unit in an error that is about the hub's keys.
func unreadable(u *Unit, err error) error {
	if !errors.Is(err, seal.ErrKey) {
		return err
	}
	return keyRefusal("%s cannot be read: %v. If that key is lost, run `lockstep unit delete %[1]s --orphan`", u.Path(), err)
}

// Pack is [seal.Keys.Pack], with errors that are fit to show.
func (c *Catalog) Pack(owner string, data []byte, secret bool) ([]byte, error) {
	return keyed(c.Keys.Pack(owner, data, secret))
}

// Unpack undoes [Catalog.Pack].
func (r *Reader) Unpack(owner string, blob []byte) ([]byte, error) {
	return keyed(r.keys.Unpack(owner, blob))
}

// Seal moves a text into a blob, unless it is empty or the hub has no key.
func (r *Reader) Seal(owner string, text *string, blob *[]byte) {
	if *text == "" {
		return
	}
	if sealed, err := r.keys.Pack(owner, []byte(*text), true); err == nil {
		*text, *blob = "", sealed
	}
}
