package hub

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

const (
	// groupBytes and groupPosts bound a transaction, since on SQLite a lease's renewal waits for it.
	groupBytes   = 8 << 20
	groupPosts   = 256
	writeTimeout = 30 * time.Second
	// maxConnections is for a session.
	maxConnections = 2 * maxTargets
)

var (
	framesTable = &catalog.Table{Name: "release_frames",
		Columns: []string{"mailbox", "position", "tenant", "conn", "kind", "size", "data"}}
	connectionsTable = &catalog.Table{Name: "release_connections", Columns: []string{"id", "tenant", "session", "worker"}}
	batchesTable     = &catalog.Table{Name: "release_mailboxes", Key: 1, Columns: []string{"id", "tenant", "batch"}}
)

// writer commits together all the batches of a tenant that have come in during the last commit.
type writer struct {
	mu      sync.Mutex
	waiting []*post
	running bool

	// unread is at least what this hub knows to wait in the tenant's mailboxes. It was last counted at counted.
	unread  int64
	counted time.Time
}

func (s *Service) submit(p *post) {
	found, _ := s.writers.LoadOrStore(p.caller.Tenant, &writer{})
	w := found.(*writer)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, p)
	if !w.running {
		w.running = true
		go s.write(p.caller.Tenant, w)
	}
}

func (w *writer) next() []*post {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := 0
	for size := 0; count < min(len(w.waiting), groupPosts) && size < groupBytes; count++ {
		size += w.waiting[count].size
	}
	posts := w.waiting[:count:count]
	w.waiting, w.running = append([]*post(nil), w.waiting[count:]...), count > 0
	return posts
}

func (s *Service) write(tenant string, w *writer) {
	for posts := w.next(); len(posts) > 0; posts = w.next() {
		err := s.update(context.Background(), tenant, func(tx *catalog.Tx) error {
			g := &group{delivery: delivery{service: s, tx: tx}, writer: w, batches: map[string]int64{}, conns: map[string]*connection{}}
			return g.commit(posts)
		})
		for _, p := range posts {
			if err == nil && p.refused {
				p.done <- p.refusal
			} else {
				p.done <- err
			}
		}
	}
}

// connection joins two mailboxes.
type connection struct {
	session, worker string
	closed          bool
}

// group is one transaction of a writer.
type group struct {
	delivery
	writer *writer
	// batches has the last number of each sender that is still there.
	batches map[string]int64
	conns   map[string]*connection
	closed  []string
}

func (g *group) commit(posts []*post) error {
	if err := g.load(posts); err != nil {
		return err
	}
	var fresh []*post
	for _, p := range posts {
		last, there := g.batches[p.mailbox]
		p.refused = !there
		if there && p.number > last {
			g.batches[p.mailbox], fresh = p.number, append(fresh, p)
		}
	}
	// First, so that SQLite writes the pages that this frees only once.
	if err := g.acknowledge(fresh); err != nil {
		return err
	}
	if err := g.count(); err != nil {
		return err
	}
	for _, p := range fresh {
		if err := g.forward(p); err != nil {
			return err
		}
	}
	for _, p := range fresh {
		g.tx.Put(batchesTable, p.mailbox, g.tx.Tenant, p.number)
	}
	if err := execIn(g.tx, `DELETE FROM release_connections WHERE tenant = $1 AND id IN`, g.closed, g.tx.Tenant); err != nil {
		return err
	}
	return g.flush()
}

// present is the condition for a mailbox m of a session, or of a tenure that has not ended.
// With EXISTS, PostgreSQL may read all workers to answer for a few.
const present = `(m.worker_id = '' OR m.token = coalesce((SELECT token FROM workers w WHERE w.id = m.worker_id AND w.online = 1), 0))`

func (g *group) load(posts []*post) error {
	var mailboxes, conns []string
	for _, p := range posts {
		mailboxes = append(mailboxes, p.mailbox)
		for _, m := range p.messages {
			conns = append(conns, m.Conn)
		}
	}
	err := eachIn(&g.tx.Reader, func(rows *sql.Rows) error {
		var id string
		var batch int64
		err := rows.Scan(&id, &batch)
		g.batches[id] = batch
		return err
	}, `SELECT id, batch FROM release_mailboxes m WHERE `+present+` AND id IN`, mailboxes)
	if err != nil {
		return err
	}
	return eachIn(&g.tx.Reader, func(rows *sql.Rows) error {
		var id string
		var c connection
		err := rows.Scan(&id, &c.session, &c.worker)
		g.conns[id] = &c
		return err
	}, `SELECT id, session, worker FROM release_connections WHERE tenant = $1 AND id IN`, conns, g.tx.Tenant)
}

func (g *group) acknowledge(posts []*post) error {
	return padded(posts, func(some []*post) error {
		var terms []string
		var args []any
		for _, p := range some {
			args = append(args, p.mailbox, p.received)
			terms = append(terms, fmt.Sprintf("mailbox = $%d AND position <= $%d", len(args)-1, len(args)))
		}
		return g.tx.Exec([]string{`DELETE FROM release_frames WHERE ` + strings.Join(terms, " OR ")}, args...)
	})
}

// count asks the database only now and then, or near the limit.
func (g *group) count() (err error) {
	w := g.writer
	if time.Since(w.counted) < time.Second && w.unread+groupBytes+queue.MaxBatch < g.service.options.MaxBytes {
		return nil
	}
	w.counted = time.Now()
	w.unread, err = number(&g.tx.Reader, `SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM release_frames WHERE tenant = $1`, g.tx.Tenant)
	return err
}

// forward drops what is for a connection that has ended, or is not the sender's.
func (g *group) forward(p *post) error {
	if err := g.open(p); err != nil {
		return err
	}
	for _, m := range p.messages {
		c := g.conns[m.Conn]
		if c == nil || c.closed || m.Kind == queue.Open || p.mailbox != c.session && p.mailbox != c.worker {
			continue
		}
		to := c.worker
		if p.fromWorker {
			to = c.session
		}
		if limit := g.service.options.MaxBytes; m.Kind != queue.Close && g.writer.unread+int64(len(m.Data)) > limit {
			reason := fmt.Sprintf("the hub's queue is full: up to %d MiB of tenant %s's messages may wait in it", limit>>20, g.tx.Tenant)
			g.close(to, m.Conn, reason)
			g.close(p.mailbox, m.Conn, reason)
			m.Kind = queue.Close
		} else {
			g.writer.unread += int64(len(m.Data))
			g.add(to, m)
		}
		if m.Kind == queue.Close {
			c.closed, g.closed = true, append(g.closed, m.Conn)
		}
	}
	return nil
}

// open makes a batch's connections, each to the present tenure of its target's worker.
func (g *group) open(p *post) error {
	if len(p.dialings) == 0 {
		return nil
	}
	granted, err := loadSession(&g.tx.Reader, p.mailbox)
	if err != nil {
		return err
	}
	var names []string
	for _, d := range p.dialings {
		if granted.has(d.Target) {
			names = append(names, d.Target)
		}
	}
	targets, err := granted.reach(&g.tx.Reader, p.caller, names)
	if err != nil {
		return err
	}
	count, err := number(&g.tx.Reader, `SELECT count(*) FROM release_connections WHERE session = $1`, p.mailbox)
	if err != nil {
		return err
	}
	for _, m := range p.messages {
		d := p.dialings[m.Conn]
		switch t := targets[d.Target]; {
		case m.Kind != queue.Open || g.conns[m.Conn] != nil:
		case t == nil:
			g.close(p.mailbox, m.Conn, fmt.Sprintf("target %.253q is not among those that the operation began with", d.Target))
		case count >= maxConnections:
			g.close(p.mailbox, m.Conn, fmt.Sprintf("an operation may have %d connections at once", maxConnections))
		case t.Check(d.Target, d.Protocol) != nil:
			g.close(p.mailbox, m.Conn, t.Check(d.Target, d.Protocol).Error())
		default:
			count++
			c := &connection{session: p.mailbox, worker: workerMailbox(g.tx.Tenant, t.worker.Name, t.worker.Token)}
			g.conns[m.Conn] = c
			g.tx.Put(mailboxesTable, c.worker, g.tx.Tenant, t.worker.ID, t.worker.Token)
			g.tx.Put(connectionsTable, m.Conn, g.tx.Tenant, c.session, c.worker)
			opening := queue.Opening{Intent: granted.Intent, Caller: callerOf(p.caller)}
			opening.Intent.Targets, opening.Caller.MayApprove = []string{d.Target}, p.caller.Can(api.ReleaseApprove, d.Target)
			g.say(c.worker, queue.Open, m.Conn, catalog.Encode(opening))
		}
	}
	return nil
}
