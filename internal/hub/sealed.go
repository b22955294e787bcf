package hub

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep-fleet/lockstep/internal/hub/seal"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
)

// blobTable has a column data that may be sealed. owner and part identify a row.
type blobTable struct {
	name, owner, part string
	// named gives the tenant, the kind and the name of what the owner $1 is. It is empty for what is not worth naming.
	named string
}

const (
	namedUnit         = `SELECT tenant, 'unit', path FROM units WHERE id = $1`
	organizationTable = "organization_secrets"
	queueBlobTable    = "release_blobs"
)

// fieldTable has rows with an id, whose state has sealed fields.
type fieldTable struct {
	name   string
	fields []string
	named  string
}

// These are all the places of sealed data.
var (
	blobTables = []blobTable{
		{"revisions", "unit_id", "number", namedUnit},
		{"unit_blobs", "unit_id", "name", namedUnit},
		{"operation_blobs", "id", "name", ""},
		{"release_frames", "conn", "position", ""},
		{"release_order_data", "id", "id", ""},
		{queueBlobTable, "id", "part", ""},
		{organizationTable, "org_id", "org_id", `SELECT tenant, 'organization', name FROM organizations WHERE id = $1`},
		{"memory_entries", "org_id", "(owner || '/' || name)", `SELECT tenant, 'memory', name FROM organizations WHERE id = $1`},
	}
	fieldTables = []fieldTable{
		{"webhooks", []string{"sealed", "key"}, `SELECT tenant, 'webhook', name FROM webhooks WHERE id = $1`},
		{"follows", []string{"password"}, `SELECT tenant, 'git-password', name FROM spaces WHERE id = $1`},
		{"seat_messages", []string{"sealedText", "sealedReply"},
			`SELECT tenant, 'messages', name FROM organizations WHERE id = (SELECT org_id FROM seat_messages WHERE id = $1)`},
	}
)

type fieldRow struct {
	id    string
	blobs [][]byte
}

// batches calls do with a few rows at a time, since a table may not fit in memory.
func (t fieldTable) batches(ctx context.Context, q store.Querier, do func([]fieldRow) error) error {
	for after := ""; ; {
		rows, err := t.read(ctx, q, after)
		if err != nil || len(rows) == 0 {
			return err
		}
		if err := do(rows); err != nil {
			return err
		}
		after = rows[len(rows)-1].id
	}
}

func (t fieldTable) read(ctx context.Context, q store.Querier, after string) ([]fieldRow, error) {
	return store.All(ctx, q, func(rows *sql.Rows, row *fieldRow) error {
		var state sql.RawBytes
		var all map[string]jsontext.Value
		if err := rows.Scan(&row.id, &state); err != nil {
			return err
		}
		if err := json.Unmarshal(state, &all); err != nil {
			return err
		}
		for _, field := range t.fields {
			var blob []byte
			if all[field] == nil {
				continue
			} else if err := json.Unmarshal(all[field], &blob); err != nil {
				return err
			}
			row.blobs = append(row.blobs, blob)
		}
		return nil
	}, `SELECT id, state FROM `+t.name+` WHERE id > $1 ORDER BY id LIMIT $2`, after, rekeyBatch)
}

// keysInUse reads the start of every blob.
func keysInUse(ctx context.Context, q store.Querier) ([]string, error) {
	ids := map[string]bool{}
	for _, t := range blobTables {
		starts, err := store.Column[[]byte](ctx, q, `SELECT DISTINCT substr(data, 1, $1) FROM `+t.name, seal.HeaderSize)
		if err != nil {
			return nil, err
		}
		for _, start := range starts {
			ids[seal.KeyOf(start)] = true
		}
	}
	for _, t := range fieldTables {
		err := t.batches(ctx, q, func(rows []fieldRow) error {
			for _, row := range rows {
				for _, blob := range row.blobs {
					ids[seal.KeyOf(blob)] = true
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	delete(ids, "")
	return slices.Sorted(maps.Keys(ids)), nil
}
