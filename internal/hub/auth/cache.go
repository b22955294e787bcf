package auth

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
)

const (
	maxCached    = 20_000
	maxStrangers = 256
)

// stamp is a moment just before something was read from the database.
type stamp struct {
	at    time.Time
	epoch int64
}

func (s *Service) stamp() stamp { return stamp{s.now(), s.epoch.Load()} }

// covers reports whether what was read then still answers a request.
func (then stamp) covers(request stamp) bool {
	return then.epoch >= request.epoch && request.at.Sub(then.at) < cacheTime
}

// entry is a token that has worked. The zero entry covers no request.
type entry struct {
	stamp
	identity *api.Identity
}

// cache holds no refusals, so that unknown tokens cannot push good ones out.
type cache struct {
	mu     sync.RWMutex
	byHash map[string]entry
}

func (c *cache) get(hash string) (entry, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, ok := c.byHash[hash]
	return found, ok
}

func (c *cache) put(hash string, e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHash == nil {
		c.byHash = map[string]entry{}
	}
	if _, ok := c.byHash[hash]; !ok && len(c.byHash) >= maxCached {
		delete(c.byHash, c.idlest())
	}
	c.byHash[hash] = e
}

// idlest looks at only a few entries, which a map yields from a random place.
func (c *cache) idlest() (hash string) {
	left := 16
	for other, e := range c.byHash {
		if hash == "" || e.at.Before(c.byHash[hash].at) {
			hash = other
		}
		if left--; left == 0 {
			break
		}
	}
	return hash
}

func (c *cache) remove(hash string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byHash, hash)
}

// share does work once for all who ask at the same time. It outlives the request
// that began it, since others may be waiting.
func share[T any](ctx context.Context, flights *singleflight.Group, key string, do func(context.Context) (T, error)) (none T, _ error) {
	select {
	case result := <-flights.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
		defer cancel()
		return do(ctx)
	}):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// lane limits how many queries run at once, and how many wait.
type lane struct {
	running chan struct{}
	room    atomic.Int64
}

func newLane(width int, room int64) *lane {
	l := &lane{running: make(chan struct{}, width)}
	l.room.Store(room)
	return l
}

func (l *lane) enter(ctx context.Context) (leave func(), _ error) {
	defer l.room.Add(1)
	if l.room.Add(-1) >= 0 {
		select {
		case l.running <- struct{}{}:
			return func() { <-l.running }, nil
		case <-ctx.Done():
		}
	}
	return nil, api.Errorf(http.StatusTooManyRequests, "the hub has too many access tokens to look up; try again in a second")
}
