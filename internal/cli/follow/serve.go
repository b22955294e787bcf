package follow

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
)

const (
	// requestTimeout allows for the largest webhook, and drainTimeout for one that is being read at exit.
	requestTimeout = 30 * time.Second
	drainTimeout   = 2 * time.Second
	maxHeaderBytes = 64 << 10
	maxScrapes     = 8
)

type listenFlags struct {
	address, metricsAddress string
	metricsToken            secretFlag
}

func (f *listenFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "listen", "", "address to serve /healthz, /readyz, /metrics and webhooks on, such as :8471")
	flags.StringVar(&f.metricsAddress, "metrics-listen", "", "address to serve only /metrics on, where it needs no token unless one is given")
	f.metricsToken.add(flags, "metrics-token-file", "LOCKSTEP_METRICS_TOKEN", "the bearer token that /metrics asks for")
}

// startServing starts all that tells others of the follower.
func (s *server) startServing() (stop func(), err error) {
	if token := &s.listen.metricsToken; token.given() {
		if _, err := token.read(); err != nil {
			return nil, err
		}
	}
	m, metricsOnly := s.startCounting(), http.NewServeMux()
	handler := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
	s.addProbes()
	// A forge must reach this address, and so may anyone.
	s.mux.Handle("GET /metrics", s.guardMetrics(handler, isLoopback(s.listen.address)))
	metricsOnly.Handle("GET /metrics", s.guardMetrics(handler, true))
	var stops []func()
	stop = func() {
		for _, stop := range slices.Backward(stops) {
			stop()
		}
	}
	for _, start := range []func() (func(), error){
		func() (func(), error) { return s.startNotifying(m) },
		func() (func(), error) { return s.serve("--metrics-listen", s.listen.metricsAddress, metricsOnly) },
		func() (func(), error) { return s.serve("--listen", s.listen.address, s.mux) },
	} {
		started, err := start()
		if err != nil {
			stop()
			return nil, err
		}
		stops = append(stops, started)
	}
	return stop, nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// guardMetrics asks for the token. If there is none, it serves only an address that is private.
func (s *server) guardMetrics(next http.Handler, private bool) http.Handler {
	token := &s.listen.metricsToken
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		allowed := private
		if token.given() {
			want, err := token.read()
			allowed = err == nil && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+want)) == 1
		}
		if !allowed {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "show the token of --metrics-token-file, or scrape the address of --metrics-listen", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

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
