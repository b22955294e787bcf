package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/lease"
)

// Defaults of a [Connector].
const (
	DefaultTTL         = 15 * time.Second
	DefaultConcurrency = 32
)

const (
	maxPause = 10 * time.Second
	// askTimeout bounds a request, beside the time that a large body needs.
	askTimeout = 30 * time.Second
)

// Connector joins bridges and functions to a hub. It only dials out. Of several with
// one name, one holds the worker's lease and the others stand by. Its fields must not
// change once it runs.
type Connector struct {
	Name string
	// Hub's token needs the right worker.connect for Name, and decides the tenant.
	Hub     lease.Config
	Bridges []BridgeWorker
	// Functions is optional.
	Functions FunctionWorker
	// TTL is that of the lease, in whole seconds, and so how long operations wait
	// after the worker's death. Renewals are its heartbeats.
	TTL time.Duration
	// Concurrency is how many operations it takes at once, beside those that are [ActionResult.Idle].
	Concurrency int
	Log         *slog.Logger
	// ServeReleases is how Lockstep's own worker takes releases on its Kubernetes targets, with ReleaseProtocol, which is
	// from 1. It is called once in each tenure, unless the hub is too old, and must return when ctx ends.
	ServeReleases   func(ctx context.Context, fencingToken int32)
	ReleaseProtocol int
}

// link is what all the tenures of one Run share.
type link struct {
	*Connector
	hub     *hubclient.Client
	log     *slog.Logger
	info    WorkerInfo
	bridges map[bridgeKey]BridgeWorker
	id      string
}

type bridgeKey struct {
	provider  ProviderType
	toolchain ToolchainType
}

// Run works until ctx ends, and then returns nil once the operations under way have
// stopped; the hub delivers those again. It outlasts any outage, and returns an error
// only if it is set up wrongly or the hub refuses it.
func (c *Connector) Run(ctx context.Context) error {
	l := &link{Connector: c, log: cmp.Or(c.Log, slog.Default()), bridges: map[bridgeKey]BridgeWorker{}}
	var err error
	if l.hub, err = hubclient.New(c.Hub.Hubs, c.Hub.Token, c.Hub.HTTP); err != nil {
		return err
	} else if err := l.gather(); err != nil {
		return err
	}
	leases, err := lease.NewClient(c.Hub)
	for pause := (hubclient.Backoff{Max: maxPause}); err == nil; pause.Wait(ctx, nil) {
		began := time.Now()
		err = l.serve(ctx, leases)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // It was told to stop.
		} else if !hubclient.Refused(err) || errors.Is(err, errSuperseded) {
			l.log.Warn("the worker has lost its lease, and will take it again", "cause", err)
			err = nil
			if time.Since(began) > maxPause {
				pause.Reset()
			}
		}
	}
	return err
}

func (l *link) gather() error {
	for _, bridge := range l.Bridges {
		for _, kind := range bridge.Info(InfoOptions{WorkerSlug: l.Name}).SupportedConfigTypes {
			key := bridgeKey{kind.ProviderType, kind.ToolchainType}
			if l.bridges[key] != nil {
				return fmt.Errorf("two bridges are for provider %s and toolchain %s", key.provider, key.toolchain)
			}
			l.bridges[key] = bridge
			l.info.BridgeWorkerInfo.SupportedConfigTypes = append(l.info.BridgeWorkerInfo.SupportedConfigTypes, kind)
		}
	}
	if l.ServeReleases != nil && l.ReleaseProtocol < 1 {
		return errors.New("a worker that serves releases needs their protocol")
	}
	if l.Functions != nil {
		l.info.FunctionWorkerInfo = l.Functions.Info()
	}
	return (&lease.Keeper{TTL: cmp.Or(l.TTL, DefaultTTL)}).Validate()
}

// serve is one tenure.
func (l *link) serve(ctx context.Context, leases *lease.Client) error {
	var registered hubclient.Registration
	if err := l.ask(ctx, "/register", struct{}{}, &registered, 0); err != nil {
		return err
	}
	host, _ := os.Hostname()
	said := ""
	keeper := &lease.Keeper{Client: leases, Namespace: registered.LeaseNamespace, Name: registered.LeaseName,
		Holder: fmt.Sprint(host, "-", os.Getpid()), TTL: cmp.Or(l.TTL, DefaultTTL), Waiting: func(grant lease.Grant, err error) {
			if why := cmp.Or(grant.Reason, fmt.Sprint(err)); why != said {
				said = why
				l.log.Info("waiting for the worker's lease", "because", why)
			}
		}}
	tenure, err := keeper.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = tenure.Release(ctx)
	}()
	l.id = registered.ID
	s := &session{link: l, tenure: tenure, holder: keeper.Holder, running: map[uuid.UUID]context.CancelCauseFunc{}}
	return s.run(ctx)
}

// ask repeats a request until the hub answers or ctx ends.
func (l *link) ask(ctx context.Context, path string, in, out any, size int) error {
	policy := hubclient.Retry{Timeout: askTimeout + time.Duration(size>>18)*time.Second, MaxPause: maxPause,
		Waiting: func(err error) { l.log.Warn("the hub does not answer; trying again", "error", err) }}
	return policy.Do(ctx, func(ctx context.Context) error { return l.hub.Do(ctx, http.MethodPost, l.path(path), in, out) })
}

func (l *link) path(rest string) string { return "/v1alpha1/workers/" + url.PathEscape(l.Name) + rest }
