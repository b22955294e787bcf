package hub

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/store"
)

const (
	// readyFor is how long a check stands. Anyone may ask, without a token.
	readyFor     = time.Second
	readyTimeout = 2 * time.Second
)

func healthy(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// readiness says whether requests should be sent to this hub.
type readiness struct {
	db       *store.DB
	draining atomic.Bool

	mu      sync.Mutex
	checked time.Time
	err     error
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if r.draining.Load() {
		api.Errorf(http.StatusServiceUnavailable, "the hub is shutting down").Write(w)
	} else if r.check() != nil {
		api.Errorf(http.StatusServiceUnavailable, "the hub cannot read its database").Write(w)
	} else {
		healthy(w, request)
	}
}

func (r *readiness) check() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) >= readyFor {
		ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
		defer cancel()
		_, r.err = store.Number(ctx, r.db.Read, "")
		r.checked = time.Now()
	}
	return r.err
}

// measure returns what counts each request.
func measure(registry *prometheus.Registry) func(operation string, status int, took time.Duration) {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	counts := metrics.NewCounterVec(prometheus.CounterOpts{Name: "lockstep_hub_requests_total", Help: "Requests that were answered."}, []string{"operation", "status"})
	times := metrics.NewHistogramVec(prometheus.HistogramOpts{Name: "lockstep_hub_request_seconds", Help: "Time to answer, with any wait that was asked for."}, []string{"operation"})
	return func(operation string, status int, took time.Duration) {
		counts.WithLabelValues(operation, strconv.Itoa(status)).Inc()
		times.WithLabelValues(operation).Observe(took.Seconds())
	}
}
