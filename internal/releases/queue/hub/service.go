// Package hub keeps the queue between coordinators of releases and workers, and reads nothing that it carries. It may import
// releases, queue, worker for its types, and the hub's api, catalog and store.
//
// All of its state is in the database, so any hub serves any request. A tenant's transactions run one at a time, so positions
// in a mailbox are committed in order, and a reader that goes on from the last one misses nothing.
package hub

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
)

// Options have defaults for zero.
type Options struct {
	// SessionTTL is how long a session lasts unheard.
	SessionTTL time.Duration
	// MaxSessions is for a tenant. So is MaxBytes, which holds for its frames, and again for its blobs and orders.
	MaxSessions int
	MaxBytes    int64
}

// Service is safe for concurrent use.
type Service struct {
	catalog *catalog.Catalog
	options Options
	log     *slog.Logger
	// writers has a *writer for each tenant.
	writers sync.Map
	// uploads bounds the memory that blobs take on their way in.
	uploads chan struct{}
}

// New reads nothing.
func New(c *catalog.Catalog, o Options, log *slog.Logger) *Service {
	o.SessionTTL, o.MaxSessions, o.MaxBytes = cmp.Or(o.SessionTTL, 10*time.Second), cmp.Or(o.MaxSessions, 1000), cmp.Or(o.MaxBytes, 1<<30)
	return &Service{catalog: c, options: o, log: log, uploads: make(chan struct{}, 4)}
}

// Routes adds the coordinators' routes and the workers'.
func (s *Service) Routes(a *api.API) {
	const session, tenure = "/releases/sessions/{id}", "/workers/{name}/releases"
	r, large := catalog.Routes{API: a, Tag: "releases"}, catalog.Routes{API: a, Tag: "releases", Large: true}
	catalog.Route(r, "list-release-targets", "GET /releases/targets", "List the targets that the caller has a right for releases on",
		s.listTargets)
	catalog.Route(r, "list-release-orders", "GET /releases/orders", "List the orders that are pending, held or failed", s.listOrders)

	catalog.Route(large, "begin-session", "POST /releases/sessions", "Begin an operation on some targets", s.begin)
	catalog.Route(r, "renew-session", "POST "+session+"/renew", "Keep a session", s.renew)
	catalog.Route(r, "end-session", "DELETE "+session, "End a session and its connections", s.end)
	catalog.Route(r, "get-session-target", "GET "+session+"/target", "Say how a session's target stands", s.standing)
	catalog.Route(large, "post-session-frames", "POST "+session+"/frames", "Send workers a binary batch of messages", s.postAsSession)
	api.Route(a, r.Operation("stream-session-frames", "GET "+session+"/frames", "Stream a session's binary messages"), s.streamToSession)
	catalog.Route(r, "need-blobs", "POST "+session+"/needs", "Keep blobs for a session, and list those that the hub lacks", s.need)
	catalog.Route(large, "store-blobs", "POST "+session+"/blobs", "Store a binary batch of blobs", s.storeBlobs)
	catalog.Route(large, "place-orders", "POST "+session+"/orders", "Hold orders for a change, or tell them", s.place)
	catalog.Route(large, "resolve-orders", "POST "+session+"/resolve", "End a change's hold", s.resolve)
	catalog.Route(large, "keep-orders", "POST "+session+"/keep", "Keep the orders of a saved plan", s.keepOrders)
	catalog.Route(large, "read-kept-orders", "POST "+session+"/kept", "Read orders that were kept, or have fallen due", s.keptOrders)

	catalog.Route(large, "post-worker-frames", "POST "+tenure+"/frames", "Send sessions a binary batch of messages", s.postAsWorker)
	api.Route(a, r.Operation("stream-worker-frames", "GET "+tenure+"/frames", "Stream a worker's binary messages"), s.streamToWorker)
	api.Route(a, r.Operation("fetch-blob", "GET "+tenure+"/blob", "Fetch a blob of a worker's connection or order"), s.fetchBlob)
	catalog.Route(r, "claim-orders", "POST "+tenure+"/claim", "Get a target's next orders for a subject", s.claim)
	catalog.Route(large, "finish-orders", "POST "+tenure+"/outcome", "End orders, with their report", s.finish)
}

// key names a mailbox or a bell. It is short, since many share one of PostgreSQL's notifications.
func key(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:16])
}

// keysAtOnce is a power of four.
const keysAtOnce = 64

// padded calls do with a few keys at a time, repeated up to one of a few counts, so that few statements need preparing.
func padded[T any](keys []T, do func([]T) error) error {
	for some := range slices.Chunk(keys, keysAtOnce) {
		count := 1
		for count < len(some) {
			count *= 4
		}
		if err := do(append(slices.Clip(some), slices.Repeat(some[:1], count-len(some))...)); err != nil {
			return err
		}
	}
	return nil
}

// in completes a statement that ends in IN, and has some arguments already.
func in(statement string, keys []string, args []any) (string, []any) {
	places := make([]string, len(keys))
	for i, key := range keys {
		args = append(slices.Clip(args), key)
		places[i] = fmt.Sprint("$", len(args))
	}
	return statement + " (" + strings.Join(places, ", ") + ")", args
}

func distinct(keys []string) []string { return slices.Compact(slices.Sorted(slices.Values(keys))) }

// eachIn runs a query that ends in IN.
func eachIn(r *catalog.Reader, scan func(*sql.Rows) error, query string, keys []string, args ...any) error {
	return padded(distinct(keys), func(some []string) error {
		query, args := in(query, some, args)
		return r.Each(scan, query, args...)
	})
}

// execIn runs a statement that ends in IN.
func execIn(tx *catalog.Tx, statement string, keys []string, args ...any) error {
	return padded(keys, func(some []string) error {
		statement, args := in(statement, some, args)
		return tx.Exec([]string{statement}, args...)
	})
}

func number(r *catalog.Reader, query string, args ...any) (n int64, err error) {
	err = r.Each(func(rows *sql.Rows) error { return rows.Scan(&n) }, query, args...)
	return n, err
}

// none is an empty answer.
type none = struct{}
