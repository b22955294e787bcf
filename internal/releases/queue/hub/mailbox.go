package hub

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// positionSetting, with a tenant's name, has the last position in any of its mailboxes.
const positionSetting = store.Transient + "queue."

// delivery gathers a transaction's messages.
type delivery struct {
	service *Service
	tx      *catalog.Tx
	letters []letter
}

type letter struct {
	mailbox string
	queue.Message
}

// add takes a message that is sealed.
func (d *delivery) add(mailbox string, m queue.Message) {
	d.letters = append(d.letters, letter{mailbox, m})
}

// say adds the hub's own words, which hold no secret, and must get through without a key.
func (d *delivery) say(mailbox string, kind queue.Kind, conn, text string) {
	data, _ := d.service.catalog.Pack(conn, []byte(text), false)
	d.add(mailbox, queue.Message{Kind: kind, Conn: conn, Data: data})
}

func (d *delivery) close(mailbox, conn, reason string) { d.say(mailbox, queue.Close, conn, reason) }

// flush lets positions keep up with the clock, so that none is used again after a failover or a restore.
func (d *delivery) flush() error {
	if len(d.letters) == 0 {
		return nil
	}
	last, err := number(&d.tx.Reader, `INSERT INTO settings (name, value) VALUES ($1, CAST(CAST($2 AS BIGINT) + $3 AS TEXT))
		ON CONFLICT (name) DO UPDATE SET value = CASE WHEN CAST(settings.value AS BIGINT) < $2 THEN excluded.value
		ELSE CAST(CAST(settings.value AS BIGINT) + $3 AS TEXT) END RETURNING CAST(value AS BIGINT)`,
		positionSetting+d.tx.Tenant, time.Now().UnixMicro(), int64(len(d.letters)))
	for i, l := range d.letters {
		d.tx.Put(framesTable, l.mailbox, last-int64(len(d.letters)-1-i), d.tx.Tenant, l.Conn, int64(l.Kind), len(l.Data), l.Data)
		d.tx.Ring(l.mailbox)
	}
	return err
}

// endMailbox tells the other side of each connection. own and other are the columns that name the two sides.
func (s *Service) endMailbox(tx *catalog.Tx, mailbox, own, other, reason string) error {
	d := &delivery{service: s, tx: tx}
	err := tx.Each(func(rows *sql.Rows) error {
		var conn, to string
		err := rows.Scan(&conn, &to)
		d.close(to, conn, reason)
		return err
	}, `SELECT id, `+other+` FROM release_connections WHERE `+own+` = $1`, mailbox)
	if err != nil {
		return err
	}
	if err := d.flush(); err != nil {
		return err
	}
	return tx.Exec([]string{`DELETE FROM release_connections WHERE ` + own + ` = $1`, `DELETE FROM release_frames WHERE mailbox = $1`,
		`DELETE FROM release_mailboxes WHERE id = $1`}, mailbox)
}

func (s *Service) endSession(tx *catalog.Tx, mailbox, reason string) error {
	if err := s.endMailbox(tx, mailbox, "session", "worker", reason); err != nil {
		return err
	}
	if err := tx.Exec([]string{`DELETE FROM release_sessions WHERE id = $1`}, mailbox); err != nil {
		return err
	}
	return releaseBlobs(tx, []string{mailbox})
}

// Reaper returns the duty that ends the sessions that have gone silent, and the connections of tenures that have ended.
// It goes by how long it has itself seen no renewal, so the hubs' clocks need not agree, and a new hub first waits a TTL.
func (s *Service) Reaper() func(context.Context) error {
	r := &reaper{service: s}
	return r.reap
}

type reaper struct {
	service *Service
	// seen has the sessions as of looked.
	seen   map[string]sighting
	looked time.Time
}

type sighting struct {
	beats int64
	since time.Time
}

type mailboxRow struct {
	id, tenant, workerID string
	beats                int64
}

// maxGap is the longest time between two looks in which the hub and its database are taken to have been there.
const maxGap = 4 * time.Second

func (r *reaper) reap(ctx context.Context) error {
	s := r.service
	rows, err := store.All(ctx, s.catalog.DB.Read, func(rows *sql.Rows, m *mailboxRow) error {
		return rows.Scan(&m.id, &m.tenant, &m.workerID, &m.beats)
	}, `SELECT id, tenant, worker_id, beats FROM release_mailboxes m WHERE worker_id = '' OR NOT `+present)
	now, before := time.Now(), r.seen
	if err != nil || now.Sub(r.looked) > maxGap {
		before = nil
	}
	r.seen, r.looked = map[string]sighting{}, now
	if err != nil {
		return err
	}
	over := map[string][]mailboxRow{}
	for _, m := range rows {
		last, known := before[m.id]
		if !known || last.beats != m.beats {
			last = sighting{m.beats, now}
		}
		r.seen[m.id] = last
		if m.workerID != "" || now.Sub(last.since) >= s.options.SessionTTL {
			over[m.tenant] = append(over[m.tenant], m)
		}
	}
	for tenant, mailboxes := range over {
		for some := range slices.Chunk(mailboxes, keysAtOnce) {
			if err := s.update(ctx, tenant, func(tx *catalog.Tx) error { return s.reapSome(tx, some) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) reapSome(tx *catalog.Tx, mailboxes []mailboxRow) error {
	for _, m := range mailboxes {
		// A renewal may have come since, or the same tenure been announced again.
		names, err := catalog.Column[string](&tx.Reader, `SELECT coalesce((SELECT name FROM workers WHERE id = m.worker_id), '')
			FROM release_mailboxes m WHERE id = $1 AND (worker_id = '' AND beats = $2 OR NOT `+present+`)`, m.id, m.beats)
		switch {
		case err != nil || len(names) == 0:
		case m.workerID == "":
			err = s.endSession(tx, m.id, "the hub no longer hears from the coordinator")
		default:
			err = s.endMailbox(tx, m.id, "worker", "session", fmt.Sprintf("worker %s has stopped, or has lost the hub", names[0]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
