package follow

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// requestTimeout allows for the largest webhook, and drainTimeout for one that is being read at exit.
	requestTimeout = 30 * time.Second
	drainTimeout   = 2 * time.Second
	maxHeaderBytes = 64 << 10
)

// serve answers on an address, if one is given, until stop is called.
func (s *server) serve(flag, address string, handler http.Handler) (stop func(), _ error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	log := s.options.Log
	web := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: requestTimeout / 3, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: 4 * requestTimeout,
	}
	go func() { _ = web.Serve(listener) }()
	log.Info("listening", "address", listener.Addr().String(), "for", flag)
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		_ = web.Shutdown(ctx)
		_ = web.Close()
	}, nil
}

// addProbes tells why a replica is not ready only to the log, as anyone may ask.
func (s *server) addProbes() {
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	var logged atomic.Value
	s.mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		err := s.follower.Ready(r.Context())
		if err == nil {
			_, _ = io.WriteString(w, "ok\n")
			return
		}
		if logged.Swap(err.Error()) != err.Error() {
			s.options.Log.Info("not ready", "cause", err)
		}
		http.Error(w, "not ready; the log says why", http.StatusServiceUnavailable)
	})
}
