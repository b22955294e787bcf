// Package hub is the server that clusters and people share. It joins a database,
// authentication and a sub-package per job. Of the rest of Lockstep it may import
// only the store and lease.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/leases"
	"github.com/lockstep-fleet/lockstep/internal/store"
)

const (
	// DefaultListen is on loopback, where no certificate is needed.
	DefaultListen = "127.0.0.1:8470"
	// stopTimeout is how long requests under way may take to finish.
	stopTimeout = 10 * time.Second
)

// Config says how a hub runs.
type Config struct {
	Listen string
	// DB is a file's path, or a postgres:// URL.
	DB string
	// AdminToken becomes the first token of a new database.
	AdminToken string
	Version    string
	Log        *slog.Logger
	Leases     leases.Options
}

// Hub is a running server.
type Hub struct {
	// URL is where it listens.
	URL string
	// FirstToken is set if this start has made the first admin token.
	FirstToken string

	db      *store.DB
	server  *http.Server
	leases  *leases.Service
	stop    context.CancelFunc
	running sync.WaitGroup
	failed  chan error
}

// Start returns once the hub answers. ctx bounds only the start.
func Start(ctx context.Context, c Config) (_ *Hub, err error) {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	listener, err := net.Listen("tcp", cmp.Or(c.Listen, DefaultListen))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	h := &Hub{URL: "http://" + listener.Addr().String(), failed: make(chan error, 1)}
	if h.db, err = store.Open(ctx, c.DB, store.Options{}); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	handler, err := h.routes(ctx, c)
	if err != nil {
		return nil, errors.Join(err, listener.Close(), h.db.Close())
	}
	h.server = &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug)}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	h.stop = stop
	h.running.Go(func() { h.leases.Run(life) })
	h.running.Go(func() { h.failed <- h.server.Serve(listener) })
	return h, nil
}

func (h *Hub) routes(ctx context.Context, c Config) (_ http.Handler, err error) {
	registry, identities := prometheus.NewRegistry(), auth.New(h.db)
	c.Leases.Log, c.Leases.Metrics = c.Log, registry
	if h.leases, err = leases.Open(ctx, h.db, c.Leases); err != nil {
		return nil, fmt.Errorf("read the leases: %w", err)
	}
	if h.FirstToken, err = identities.Bootstrap(ctx, c.AdminToken); err != nil {
		return nil, fmt.Errorf("make the first token: %w", err)
	}
	mux := http.NewServeMux()
	routes := api.New(mux, cmp.Or(c.Version, "unknown"), identities, c.Log, func(string, int, time.Duration) {})
	h.leases.Routes(routes)
	return mux, nil
}

// Failed delivers an error if the hub can no longer accept connections.
func (h *Hub) Failed() <-chan error { return h.failed }

// Stop ends watches and waits, lets other requests finish, and closes the database.
func (h *Hub) Stop() error {
	h.leases.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close()
	}
	h.stop()
	h.running.Wait()
	return h.db.Close()
}
