// Package hub is the server that clusters and people share. It opens the database, authenticates,
// and mounts each job's part. It never talks to a cluster.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/audit"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/clusters"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/hub/tenants"
	"github.com/lockstep-fleet/lockstep/internal/hub/webhooks"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
	machinehub "github.com/lockstep-fleet/lockstep/internal/machines/hub"
	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	queuehub "github.com/lockstep-fleet/lockstep/internal/releases/queue/hub"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	seathub "github.com/lockstep-fleet/lockstep/internal/seats/hub"
	"github.com/lockstep-fleet/lockstep/internal/seats/hub/tools"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/follow"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workers"
)

const (
	// DefaultListen is on loopback, where no certificate is needed.
	DefaultListen = "127.0.0.1:8470"
	// stopTimeout is how long requests under way may take to finish.
	stopTimeout = 10 * time.Second
)

type Config struct {
	Listen string
	// DB is a file's path, or a postgres:// URL.
	DB string
	// AdminToken becomes the first token of a new database.
	AdminToken string
	// Key or KeyFile holds the keys for secret data.
	Key, KeyFile string
	Version      string
	Log          *slog.Logger
	Leases       leasehub.Options
	Queue        queuehub.Options
	// TLSCert and TLSKey are PEM files. Without them, only InsecureHTTP allows an
	// address that is not loopback.
	TLSCert, TLSKey string
	InsecureHTTP    bool
	// AuditKeep is how long audit entries are kept. Zero means the default.
	AuditKeep time.Duration
	// DrainDelay is how long Stop goes on serving after /readyz has begun to fail.
	DrainDelay time.Duration
	// Console, if set, makes the handler of / and of all under /console/.
	Console func(Backend) http.Handler
	// Forges, if set, reaches the repositories where seats open pull requests.
	Forges pullrequest.Connect
	// Now is the catalog's clock, by default the real one. Leases have their own.
	Now func() time.Time
}

// Hub is a running server.
type Hub struct {
	// URL is where it listens.
	URL string
	// FirstToken is set if this start has made the first admin token.
	FirstToken string

	db         *store.DB
	server     *http.Server
	leases     *leasehub.Service
	leader     *leader
	stop       context.CancelFunc
	running    sync.WaitGroup
	failed     chan error
	ready      readiness
	drainDelay time.Duration
}

// Start returns once the hub answers. ctx bounds only the start.
func Start(ctx context.Context, c Config) (_ *Hub, err error) {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	if err := auth.CheckAdminToken(c.AdminToken); err != nil {
		return nil, err
	}
	listener, secure, err := listen(c)
	if err != nil {
		return nil, err
	}
	h := &Hub{URL: "http://" + listener.Addr().String(), failed: make(chan error, 1), drainDelay: c.DrainDelay}
	if h.db, err = store.Open(ctx, c.DB, store.Options{}); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	handler, err := h.routes(ctx, c)
	if err != nil {
		return nil, errors.Join(err, listener.Close(), h.db.Close())
	}
	h.server = &http.Server{Handler: handler, TLSConfig: secure, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 32 << 10, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug)}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	h.stop = stop
	h.running.Go(func() { h.leases.Run(life) })
	h.running.Go(func() { h.leader.run(life) })
	h.running.Go(func() { h.leader.Listen(life) })
	h.running.Go(func() { audit.Prune(life, h.db, cmp.Or(c.AuditKeep, audit.DefaultKeep), c.Log) })
	if secure == nil {
		h.running.Go(func() { h.failed <- h.server.Serve(listener) })
	} else {
		h.URL = "https://" + listener.Addr().String()
		h.running.Go(func() { h.failed <- h.server.ServeTLS(listener, "", "") })
	}
	return h, nil
}

func (h *Hub) routes(ctx context.Context, c Config) (_ http.Handler, err error) {
	keys, err := c.openKeys(ctx, h.db)
	if err != nil {
		return nil, err
	}
	identities, err := auth.Open(ctx, h.db, c.Log, time.Now)
	if err != nil {
		return nil, fmt.Errorf("read the tokens: %w", err)
	}
	registry := prometheus.NewRegistry()
	c.Leases.Log, c.Leases.Metrics = c.Log, registry
	if h.leases, err = leasehub.Open(ctx, h.db, c.Leases); err != nil {
		return nil, fmt.Errorf("read the leases: %w", err)
	}
	stored, err := catalog.Open(ctx, h.db, keys, c.Now)
	if err != nil {
		return nil, fmt.Errorf("read the units: %w", err)
	}
	if h.FirstToken, err = identities.Bootstrap(ctx, c.AdminToken); err != nil {
		return nil, fmt.Errorf("prepare the tokens: %w", err)
	}
	mux := http.NewServeMux()
	seatService := seathub.New(stored, h.leases, identities)
	routes := api.New(mux, cmp.Or(c.Version, "unknown"), seatService, c.Log, measure(registry))
	h.leases.Reserve(seathub.LeaseNamespace, seathub.MayHold)
	h.leases.Reserve(workers.LeaseNamespace, workers.MayHold)
	h.leases.Routes(routes)
	unitService := units.New(stored)
	if err := unitService.Migrate(ctx); err != nil {
		return nil, fmt.Errorf("seal the units' secrets: %w", err)
	}
	if err := tools.Migrate(ctx, stored); err != nil {
		return nil, fmt.Errorf("seal the seats' memory: %w", err)
	}
	if err := seatService.Migrate(ctx); err != nil {
		return nil, fmt.Errorf("seal the seats' messages: %w", err)
	}
	seatService.Plugin = tools.New(seatService, unitService, clusters.Reports{Catalog: stored}, c.Forges)
	rolloutService := &rollouts.Service{Service: unitService, Coordinate: coordinate}
	h.leader = &leader{Catalog: stored, leases: h.leases, workers: workers.New(unitService, h.leases), rollouts: rolloutService,
		follow: &follow.Service{Service: rolloutService}, webhooks: &webhooks.Service{Catalog: stored}, seats: seatService,
		queue: queuehub.New(stored, c.Queue, c.Log), log: c.Log}
	for _, job := range []interface{ Routes(*api.API) }{unitService, h.leader.workers, rolloutService, h.leader.follow, h.leader.webhooks,
		seatService, identities, h.leader.queue} {
		job.Routes(routes)
	}
	budgetService := &machinehub.Service{Catalog: stored, Floor: h.leases.Floor(), Embargo: h.leases.Embargo}
	budgetService.Routes(routes)
	budgetService.FleetLock(mux, routes)
	clusters.Routes(routes, stored)
	audit.Routes(routes, h.db)
	(&tenants.Service{Catalog: stored, Leases: h.leases, Identities: identities}).Routes(routes)
	h.ready.db, h.ready.keys, h.ready.log = h.db, keys, c.Log
	mux.HandleFunc("GET /healthz", healthy)
	mux.Handle("GET /readyz", &h.ready)
	mux.Handle("GET /metrics", routes.Guard(api.MetricsRead, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))
	return mux, serveConsole(ctx, mux, stored, c.Console)
}

func coordinate(f rollouts.Fleet) releases.Coordinator {
	return &rollout.Coordinator{Members: f.Members, ClusterOf: f.ClusterOf, Checks: f.Checks, ID: uuid.NewString(), Actor: f.Actor}
}

// Failed delivers an error if the hub can no longer accept connections.
func (h *Hub) Failed() <-chan error { return h.failed }

// Stop ends watches and waits, lets other requests finish, and closes the database.
func (h *Hub) Stop() error {
	h.ready.draining.Store(true)
	time.Sleep(h.drainDelay)
	h.leases.Drain()
	h.leader.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close()
	}
	h.stop()
	h.running.Wait()
	return h.db.Close()
}

// AdminToken makes another admin token in a database, which hubs may be using.
func AdminToken(ctx context.Context, location string) (auth.Token, error) {
	db, err := store.Open(ctx, location, store.Options{Existing: true})
	if err != nil {
		return auth.Token{}, err
	}
	defer func() { _ = db.Close() }()
	return auth.New(db, slog.New(slog.DiscardHandler), time.Now).Recover(ctx)
}
