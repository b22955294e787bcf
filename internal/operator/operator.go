// Package operator runs Lockstep's controllers and webhooks in one cluster, each from
// a sub-package. It may import api, lease and controller-runtime.
package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/lockstep-fleet/lockstep/internal/operator/admit"
	"github.com/lockstep-fleet/lockstep/internal/operator/certs"
	"github.com/lockstep-fleet/lockstep/internal/operator/leases"
	"github.com/lockstep-fleet/lockstep/internal/operator/target"
)

const (
	// upkeepInterval spaces the checks of the certificates and the configurations.
	upkeepInterval = time.Minute
	requestTimeout = 30 * time.Second
	// complaintInterval spaces the reports that the webhooks do not answer yet.
	complaintInterval = 10 * time.Second
)

// Run runs an operator until ctx ends, or it loses the lead. It stops no workload
// then, and releases none of the hub's leases: the next leader carries them on.
func Run(ctx context.Context, o Options) error {
	host, address, err := o.complete()
	if err != nil {
		return err
	}
	quiet()
	config := rest.CopyConfig(o.Config)
	// Pods must be deleted by a deadline, so only the API server may slow that.
	config.QPS, config.RateLimiter = -1, nil
	cluster, err := target.NewClient(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("listen for the webhooks: %w", err)
	}
	defer func() { _ = listener.Close() }()
	prepare := installed
	if o.Install {
		prepare = install
	}
	if err := prepare(ctx, cluster, o.Namespace); err != nil {
		return err
	}
	store := &certs.Store{Client: cluster, Secret: client.ObjectKey{Namespace: o.Namespace, Name: admit.Name}, Host: host}
	if err := store.Refresh(ctx, time.Now()); err != nil {
		return err
	}
	mgr, err := newManager(ctx, config, cluster, o)
	if err != nil {
		return err
	}
	controller := &leases.Controller{Client: cluster, Hub: o.Hub, Cluster: o.Cluster, Namespace: o.Namespace, Log: o.Log}
	webhooks := &admit.Webhooks{Client: cluster, Hub: o.Hub, Namespace: o.Namespace, URL: o.WebhookURL, GuardImage: o.GuardImage, Authority: store.Authority}
	if err := errors.Join(controller.Add(mgr), mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return lead(ctx, webhooks, o) }))); err != nil {
		return err
	}
	defer controller.Close()

	mux := http.NewServeMux()
	webhooks.Route(mux)
	mux.HandleFunc("POST /guard/{namespace}/{name}", controller.ServeGuard)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{
		Handler: mux, ReadTimeout: requestTimeout, ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
		// Without HTTP/2, a guard's next connection can reach another replica.
		Protocols: new(http.Protocols), TLSConfig: &tls.Config{GetCertificate: store.Certificate, MinVersion: tls.VersionTLS12},
	}
	server.Protocols.SetHTTP1(true)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer func() { _ = server.Close() }()
	failed := make(chan error, 1)
	tasks.Go(func() {
		failed <- fmt.Errorf("serve the webhooks: %w", server.ServeTLS(listener, "", ""))
		stop()
	})
	tasks.Go(func() { upkeep(ctx, o.Log, func() error { return store.Refresh(ctx, time.Now()) }) })
	if err = mgr.Start(ctx); len(failed) > 0 {
		return <-failed
	}
	return err
}

func newManager(ctx context.Context, config *rest.Config, cluster client.Client, o Options) (manager.Manager, error) {
	return manager.New(config, manager.Options{
		Scheme: cluster.Scheme(), Metrics: metrics.Options{BindAddress: "0"},
		Logger: logr.FromSlogHandler(errorsOnly{o.Log.Handler(), ctx}),
		Cache:  cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Transform: leases.TrimPod}}},

		LeaderElection: true, LeaderElectionNamespace: o.Namespace, LeaderElectionID: admit.Name, LeaderElectionReleaseOnCancel: true,
		LeaseDuration: &o.LeaderTTL, RenewDeadline: new(o.LeaderTTL * 2 / 3), RetryPeriod: new(min(o.LeaderTTL/8, time.Second/2)),
	})
}

// lead publishes the webhooks, says when they answer, and keeps them published.
func lead(ctx context.Context, webhooks *admit.Webhooks, o Options) error {
	for complained := time.Now(); ; {
		err := webhooks.Publish(ctx, o.Install)
		if errors.Is(err, admit.ErrNotInstalled) {
			return err
		} else if err == nil {
			err = webhooks.Probe(ctx)
		}
		if err == nil {
			break
		} else if time.Since(complained) > complaintInterval {
			complained = time.Now()
			o.Log.Warn("the API server does not reach the webhooks", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * pollInterval):
		}
	}
	if o.Ready != nil {
		o.Ready()
	}
	upkeep(ctx, o.Log, func() error { return webhooks.Publish(ctx, o.Install) })
	return nil
}

func upkeep(ctx context.Context, log *slog.Logger, do func() error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(upkeepInterval):
		}
		if err := do(); err != nil && ctx.Err() == nil {
			log.Error("upkeep failed, and will be tried again", "error", err)
		}
	}
}
