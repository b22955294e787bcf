package hub

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/audit"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
	machinehub "github.com/lockstep-fleet/lockstep/internal/machines/hub"
	queuehub "github.com/lockstep-fleet/lockstep/internal/releases/queue/hub"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

// Backup writes a database, which hubs may be using, to a file that only its owner
// can read. The file appears whole or not at all.
func Backup(ctx context.Context, location, path string) (store.Backup, error) {
	db, err := store.Open(ctx, location, store.Options{Existing: true})
	if err != nil {
		return store.Backup{}, err
	}
	defer func() { _ = db.Close() }()
	var backup store.Backup
	if err = replaceable(path); err == nil {
		err = wholefile.Write(path, func(file *os.File) (err error) {
			backup, err = db.Dump(ctx, file, time.Now())
			return err
		})
	}
	if err != nil {
		return backup, fmt.Errorf("back up to %s: %w", path, err)
	}
	return backup, nil
}

// replaceable keeps a slip of the arguments from costing the database itself.
func replaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return errors.New("it is not a plain file; choose another name")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := store.Verify(io.LimitReader(file, 4<<10)); info.Size() > 0 && errors.Is(err, store.ErrNoBackup) {
		return errors.New("it exists, and is not a backup; choose another name")
	}
	return nil
}

// RestoreOptions say what a backup cannot know.
type RestoreOptions struct {
	// TokenFloor is above every fencing token so far. Zero takes it from the clock.
	TokenFloor int64
	// MaxTTL matters if a hub has allowed a longer TTL since the backup.
	MaxTTL time.Duration
	// KeepAccess says that no token or trust rule has been withdrawn since the backup.
	KeepAccess bool
}

type Restored struct {
	store.Backup
	TokenFloor int64 `json:"tokenFloor"`
	// EmbargoSeconds is how long a hub grants nothing after it starts.
	EmbargoSeconds float64 `json:"embargoSeconds"`
	// Permits counts those of budgets, which are held as they were at the backup.
	Permits int `json:"permits,omitempty"`
	// AdminToken is the only access token that works, unless access was kept.
	AdminToken string `json:"adminToken,omitempty"`
}

// Restore fills a database that no hub has used, in one transaction.
func Restore(ctx context.Context, location, path string, o RestoreOptions) (r Restored, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("restore %s: %w", path, err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return r, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	// First, so that a bad file leaves no empty database for a hub to start on.
	if _, err := store.Verify(file); err != nil {
		return r, err
	} else if _, err := file.Seek(0, io.SeekStart); err != nil {
		return r, err
	}
	db, err := store.Open(ctx, location, store.Options{})
	if err != nil {
		return r, err
	}
	r.Backup, err = db.Load(ctx, file, func(tx *sql.Tx, b store.Backup) (err error) {
		now := time.Now()
		r.TokenFloor = cmp.Or(o.TokenFloor, leasehub.ClockFloor(now))
		if r.Permits, err = machinehub.Restored(ctx, tx, r.TokenFloor); err != nil {
			return err
		}
		if err := queuehub.Restored(ctx, tx, now); err != nil {
			return err
		}
		embargo, err := leasehub.Restored(ctx, tx, r.TokenFloor, o.MaxTTL)
		if err != nil {
			return err
		}
		r.EmbargoSeconds = embargo.Seconds()
		// The first hub then asks for the keys that the data has, and for no other. An older
		// backup also holds the key of cookies that are still in browsers.
		if _, err := tx.ExecContext(ctx, `DELETE FROM settings WHERE name IN ($1, 'console.secret')`, keysRecorded); err != nil {
			return err
		}
		if !o.KeepAccess {
			admin, err := auth.New(db, slog.New(slog.DiscardHandler), time.Now).Suspend(ctx, tx)
			if err != nil {
				return fmt.Errorf("suspend the tokens and trust rules: %w", err)
			}
			r.AdminToken = admin.Value
		}
		return audit.Add(ctx, tx, audit.Entry{At: now, Tenant: auth.DefaultTenant, Actor: "hub", Action: "hub.restore",
			Subject: b.TakenAt.Format(time.RFC3339), Detail: fmt.Sprintf("fencing tokens above %d, after %s", r.TokenFloor, embargo)})
	})
	if err == nil {
		err = stillSeats(ctx, db)
	}
	if err == nil {
		err = stillUnits(ctx, db)
	}
	return r, errors.Join(err, db.Close())
}
