package hub

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/audit"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/seal"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	seathub "github.com/lockstep-fleet/lockstep/internal/seats/hub"
	"github.com/lockstep-fleet/lockstep/worker"
)

// rekeyBatch is how many blobs share a commit. More would keep running hubs waiting.
const rekeyBatch = 32

type Rekeyed struct {
	// Needed has the IDs of the keys that a hub must have from now on.
	Needed     []string     `json:"needed"`
	Encrypted  int          `json:"encrypted"`
	Unreadable []Unreadable `json:"unreadable"`
}

// Unreadable is something with data that only a lost key opens.
type Unreadable struct {
	Tenant string `json:"tenant"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
}

type rekeying struct {
	Rekeyed
	keys seal.Keys
}

// Rekey encrypts all secret data with the first of a hub's keys, while hubs may be using it, so
// that the others are no longer needed. Nor are those in lost, whose data stays as it is.
func Rekey(ctx context.Context, c Config, lost []string) (Rekeyed, error) {
	db, err := store.Open(ctx, c.DB, store.Options{Existing: true})
	if err != nil {
		return Rekeyed{}, err
	}
	defer func() { _ = db.Close() }()
	r := &rekeying{}
	if err := db.Transact(ctx, func(tx *sql.Tx) error { return r.giveUp(ctx, tx, c, db.Shared, lost) }); err != nil {
		return Rekeyed{}, err
	}
	for _, t := range blobTables {
		if err := r.blobs(ctx, db, t); err != nil {
			return Rekeyed{}, fmt.Errorf("table %s: %w; nothing is lost, and it can be run again", t.name, err)
		}
	}
	for _, t := range fieldTables {
		err := t.batches(ctx, db.Read, func(rows []fieldRow) error {
			return db.Transact(ctx, func(tx *sql.Tx) error { return r.fields(ctx, tx, t, rows) })
		})
		if err != nil {
			return Rekeyed{}, fmt.Errorf("table %s: %w; nothing is lost, and it can be run again", t.name, err)
		}
	}
	err = db.Transact(ctx, func(tx *sql.Tx) error { return r.finish(ctx, tx, lost) })
	return r.Rekeyed, err
}

// giveUp checks that each key that is needed is either at hand or lost.
func (r *rekeying) giveUp(ctx context.Context, tx *sql.Tx, c Config, shared bool, lost []string) error {
	needed, err := lockKeyRecord(ctx, tx)
	if err != nil {
		return err
	}
	if r.keys, err = c.keys(shared, false); err != nil {
		return err
	}
	earlier, err := recordedKeys(ctx, tx, keyLost)
	if err != nil {
		return err
	}
	missing := r.keys.Lacks(needed)
	for _, id := range lost {
		if !slices.Contains(missing, id) && !slices.Contains(earlier, id) {
			return fmt.Errorf("key %.20q is not lost: the hub has it, or the database does not need it", id)
		}
	}
	missing = slices.DeleteFunc(missing, func(id string) bool { return slices.Contains(lost, id) })
	if len(missing) > 0 {
		return c.missingKeys(shared, r.keys, missing)
	}
	if err := recordKeys(ctx, tx, keyLost, lost...); err != nil {
		return err
	}
	// Before anything is sealed with it, in case this run is cut short.
	return recordKeys(ctx, tx, keyNeeded, r.keys.Sealing()...)
}

func (r *rekeying) finish(ctx context.Context, tx *sql.Tx, lost []string) (err error) {
	if _, err := lockKeyRecord(ctx, tx); err != nil {
		return err
	}
	if err := recordKeysInUse(ctx, tx); err != nil {
		return err
	}
	if err := recordKeys(ctx, tx, keyNeeded, r.keys.Sealing()...); err != nil {
		return err
	}
	if r.Needed, err = recordedKeys(ctx, tx, keyNeeded); err != nil {
		return err
	}
	slices.SortFunc(r.Unreadable, func(a, b Unreadable) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	r.Unreadable = slices.Compact(r.Unreadable)
	return audit.Add(ctx, tx, audit.Entry{At: time.Now(), Tenant: auth.DefaultTenant, Actor: catalog.HubActor, Action: "hub.rekey",
		Subject: fmt.Sprint(r.Needed), Detail: fmt.Sprintf("%d values encrypted; keys lost: %v", r.Encrypted, lost)})
}

func (r *rekeying) stale(blob []byte) bool {
	id := seal.KeyOf(blob)
	return id != "" && !slices.Contains(r.keys.Sealing(), id)
}

// reseal fails with [seal.ErrKey] for the data of a lost key.
func (r *rekeying) reseal(owner string, blob []byte) ([]byte, error) {
	data, err := r.keys.Unpack(owner, blob)
	if err != nil {
		return nil, err
	}
	r.Encrypted++
	return r.keys.Pack(owner, data, true)
}

func (r *rekeying) unreadable(ctx context.Context, tx *sql.Tx, named, owner string) error {
	if named == "" {
		return nil
	}
	found, err := store.All(ctx, tx, func(rows *sql.Rows, u *Unreadable) error { return rows.Scan(&u.Tenant, &u.Kind, &u.Name) }, named, owner)
	r.Unreadable = append(r.Unreadable, found...)
	return err
}

type blobKey struct {
	owner string
	part  any
}

func (r *rekeying) blobs(ctx context.Context, db *store.DB, t blobTable) error {
	var stale []blobKey
	err := store.Each(ctx, db.Read, func(rows *sql.Rows) error {
		var key blobKey
		var start []byte
		err := rows.Scan(&key.owner, &key.part, &start)
		if r.stale(start) {
			stale = append(stale, key)
		}
		return err
	}, fmt.Sprintf(`SELECT %s, %s, substr(data, 1, $1) FROM %s`, t.owner, t.part, t.name), seal.HeaderSize)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(stale, rekeyBatch) {
		err := db.Transact(ctx, func(tx *sql.Tx) error {
			for _, key := range batch {
				if err := r.blob(ctx, tx, t, key); err != nil {
					return fmt.Errorf("%s, %v: %w", key.owner, key.part, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// blob writes only over what it has read, since a hub may have changed the row meanwhile.
func (r *rekeying) blob(ctx context.Context, tx *sql.Tx, t blobTable, key blobKey) error {
	where := fmt.Sprintf(` WHERE %s = $1 AND %s = $2`, t.owner, t.part)
	var old []byte
	err := tx.QueryRowContext(ctx, `SELECT data FROM `+t.name+where, key.owner, key.part).Scan(&old)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !r.stale(old) {
		return nil
	} else if err != nil {
		return err
	}
	owner := key.owner
	if t.name == organizationTable {
		var o seathub.Organization
		if err := readState(ctx, tx, "organizations", owner, &o); err != nil {
			return err
		}
		owner = o.SecretsOwner()
	}
	blob, err := r.reseal(owner, old)
	if errors.Is(err, seal.ErrKey) {
		return r.lose(ctx, tx, t, key)
	} else if err != nil {
		return err
	}
	return store.Exec(ctx, tx, `UPDATE `+t.name+` SET data = $3`+where+` AND data = $4`, key.owner, key.part, blob, old)
}

// lose drops what a bridge reports again, so that a unit without secrets can still be applied.
// OpenTofu's state stays, unreadable: with none, the next apply would make everything a second time.
func (r *rekeying) lose(ctx context.Context, tx *sql.Tx, t blobTable, key blobKey) error {
	if t.name == queueBlobTable {
		// The next coordinator then stores it again.
		return store.Exec(ctx, tx, `DELETE FROM release_blobs WHERE id = $1`, key.owner)
	} else if t.name != "unit_blobs" || !slices.Contains([]any{catalog.BlobLiveData, catalog.BlobLiveState, catalog.BlobDrift}, key.part) {
		return r.unreadable(ctx, tx, t.named, key.owner)
	}
	var u catalog.Unit
	if err := readState(ctx, tx, "units", key.owner, &u); err != nil {
		return err
	} else if u.Toolchain == worker.ToolchainOpenTofuHCL {
		return r.unreadable(ctx, tx, t.named, key.owner)
	}
	return store.Exec(ctx, tx, `DELETE FROM unit_blobs WHERE unit_id = $1 AND name = $2`, key.owner, key.part)
}

func readState(ctx context.Context, tx *sql.Tx, table, id string, into any) error {
	var state []byte
	if err := tx.QueryRowContext(ctx, `SELECT state FROM `+table+` WHERE id = $1`, id).Scan(&state); err != nil {
		return err
	}
	return json.Unmarshal(state, into)
}

func (r *rekeying) fields(ctx context.Context, tx *sql.Tx, t fieldTable, rows []fieldRow) error {
	for _, row := range rows {
		for _, old := range row.blobs {
			if !r.stale(old) {
				continue
			}
			blob, err := r.reseal(row.id, old)
			if err == nil {
				// Only the blob is replaced, since a hub may have changed the rest meanwhile.
				_, err = tx.ExecContext(ctx, `UPDATE `+t.name+` SET state = replace(state, $1, $2) WHERE id = $3`,
					base64.StdEncoding.EncodeToString(old), base64.StdEncoding.EncodeToString(blob), row.id)
			} else if errors.Is(err, seal.ErrKey) {
				err = r.unreadable(ctx, tx, t.named, row.id)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
