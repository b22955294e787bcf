package store

import (
	"compress/gzip"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"
)

// backupVersion is that of the layout: gzip around lines of JSON. The first is a
// [Backup], and each other is a record.
const backupVersion = 1

type Backup struct {
	Version int `json:"lockstepBackup"`
	// Format is that of the database.
	Format  int64     `json:"format"`
	TakenAt time.Time `json:"takenAt"`
	Rows    int64     `json:"rows,omitempty"`
}

// record starts a table, is one of its rows, or ends the backup with their count.
type record struct {
	Table   string   `json:"table,omitempty"`
	Columns []string `json:"columns,omitempty"`
	Row     []any    `json:"row,omitempty"`
	End     *int64   `json:"end,omitempty"`
}

// blob tells bytes from text.
type blob struct {
	Base64 []byte `json:"base64"`
}

// transientTables have what is on its way between coordinators and workers, of which nothing may arrive after a restore.
var transientTables = []string{"release_mailboxes", "release_sessions", "release_connections", "release_frames", "release_blobs",
	"release_needs", "release_order_data"}

var createTable = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)

// tables lists those of a format, oldest first. The catalogue is not asked, since
// a PostgreSQL schema may hold other programs' tables too.
func tables(format int64) (names []string) {
	for version := int64(1); version <= format; version++ {
		for _, match := range createTable.FindAllStringSubmatch(migration(version), -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// Dump writes the database as it was at one moment. It holds up no writer.
func (db *DB) Dump(ctx context.Context, w io.Writer, now time.Time) (b Backup, err error) {
	b = Backup{Version: backupVersion, TakenAt: now.UTC().Truncate(time.Second)}
	options := &sql.TxOptions{ReadOnly: true}
	if db.Shared {
		options.Isolation = sql.LevelRepeatableRead
	}
	tx, err := db.Read.BeginTx(ctx, options)
	if err != nil {
		return b, err
	}
	defer func() { _ = tx.Rollback() }()
	if b.Format, err = db.format(ctx, tx); err != nil {
		return b, err
	}
	packed := gzip.NewWriter(w)
	out := json.NewEncoder(packed)
	if err := out.Encode(b); err != nil {
		return b, err
	}
	for _, table := range tables(b.Format) {
		if slices.Contains(transientTables, table) {
			continue
		}
		count, err := dumpTable(ctx, tx, out, table)
		if err != nil {
			return b, fmt.Errorf("table %s: %w", table, err)
		}
		b.Rows += count
	}
	if err := out.Encode(record{End: &b.Rows}); err != nil {
		return b, err
	}
	return b, packed.Close()
}

func dumpTable(ctx context.Context, tx *sql.Tx, out *json.Encoder, table string) (count int64, err error) {
	var row, places []any
	query := `SELECT * FROM ` + table
	if table == "settings" {
		query += ` WHERE name NOT LIKE '` + Transient + `%'`
	}
	err = Each(ctx, tx, func(rows *sql.Rows) error {
		if count++; count == 1 {
			columns, err := rows.Columns()
			if err != nil {
				return err
			}
			row = make([]any, len(columns))
			for i := range row {
				places = append(places, &row[i])
			}
			if err := out.Encode(record{Table: table, Columns: columns}); err != nil {
				return err
			}
		}
		if err := rows.Scan(places...); err != nil {
			return err
		}
		for i, value := range row {
			if data, ok := value.([]byte); ok {
				row[i] = blob{data}
			}
		}
		return out.Encode(record{Row: row})
	}, query)
	return count, err
}
