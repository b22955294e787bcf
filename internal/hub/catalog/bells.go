package catalog

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/store"
)

const (
	// channel carries the keys that a transaction has rung, to every hub.
	channel = "lockstep_catalog"
	// keysInNotice keeps a notification under PostgreSQL's 8,000 bytes.
	keysInNotice = 100
)

// bells wake those who wait for a change. One may ring without a change, and all
// do when this hub may have missed another's.
type bells struct {
	mu    sync.Mutex
	byKey map[string]map[chan struct{}]bool
	// origin starts this hub's notices, which it has no need to hear.
	origin string
}

func (b *bells) ringAll() {
	b.mu.Lock()
	keys := slices.Collect(maps.Keys(b.byKey))
	b.mu.Unlock()
	for _, key := range keys {
		b.ring(key)
	}
}

func (b *bells) ring(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bell := range b.byKey[key] {
		select {
		case bell <- struct{}{}:
		default:
		}
	}
}

// Ring wakes, after the commit, those who wait on a key: the ID of a worker, a batch
// of operations or a rollout, or the name of a duty.
func (tx *Tx) Ring(key string) { tx.rung[key] = true }

// Bell returns a channel that gets a value when its key is rung, until stop is called.
func (c *Catalog) Bell(key string) (_ <-chan struct{}, stop func()) {
	b, bell := &c.bells, make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byKey[key] == nil {
		b.byKey[key] = map[chan struct{}]bool{}
	}
	b.byKey[key][bell] = true
	return bell, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.byKey[key], bell)
		if len(b.byKey[key]) == 0 {
			delete(b.byKey, key)
		}
	}
}

// Until calls look at once, whenever key is rung, and at each interval, until it is
// done or fails, or ctx ends.
func (c *Catalog) Until(ctx context.Context, key string, interval time.Duration, look func() (done bool, err error)) error {
	bell, stop := c.Bell(key)
	defer stop()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-bell:
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Catalog) announce(ctx context.Context, tx *sql.Tx, keys map[string]bool) error {
	if !c.DB.Shared || len(keys) == 0 {
		return nil
	}
	var notices []string
	for some := range slices.Chunk(slices.Collect(maps.Keys(keys)), keysInNotice) {
		notices = append(notices, c.bells.origin+strings.Join(some, " "))
	}
	return store.Exec(ctx, tx, `SELECT pg_notify('`+channel+`', notice) FROM unnest($1::text[]) AS notice`, notices)
}

// Listen rings this hub's bells for other hubs' changes, until ctx ends.
func (c *Catalog) Listen(ctx context.Context) {
	c.DB.Listen(ctx, channel, func(notice string) {
		if strings.HasPrefix(notice, c.bells.origin) {
			return
		}
		for key := range strings.FieldsSeq(notice) {
			c.bells.ring(key)
		}
	}, c.bells.ringAll)
}
