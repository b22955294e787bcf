// Package read takes the inventory of a cluster. It changes nothing there. It may import inventory,
// release, api, kube and the operator's machines.
package read

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/typed"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
)

const defaultRefresh = 15 * time.Second

// Options adjust a reader of releases.
type Options struct {
	// Namespaces are tried by a reader that may list neither the releases of all, nor the namespaces.
	Namespaces []string
	// Refresh is the age at which the health and drift of an unchanged release are read again.
	Refresh time.Duration
	// ForHub keeps each release's detail for [Tracker.Known], and reads only the record
	// and health of a unit's: the hub has the rest, under rights of its own.
	ForHub bool
	// Now is by default the real clock.
	Now func() time.Time
}

// Cluster reads a cluster's releases and machines. It is safe for concurrent use.
type Cluster struct {
	*Tracker
	client ctrl.Client
}

// Connect sends no request.
func Connect(config *rest.Config, o Options) (*Cluster, error) {
	cluster, err := deploy.Connect("", config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c, err := typed.NewClient(config)
	return &Cluster{Track(cluster, o), c}, err
}

// Machines has none in a cluster without the operator's kinds.
func (c *Cluster) Machines(ctx context.Context) (*inventory.Machines, error) {
	return Machines(ctx, c.client, c.options.Now())
}

// Tracker reads a cluster's releases, and remembers them so that the next reading is cheap.
// It is safe for concurrent use. What it returns must not be changed.
type Tracker struct {
	cluster *deploy.Cluster
	options Options

	// turn admits one listing at a time, and guards reach and whole.
	turn  chan struct{}
	reach reach
	whole whole

	mu    sync.Mutex
	known map[deploy.RecordName]entry
}

// Track sends no request.
func Track(cluster *deploy.Cluster, o Options) *Tracker {
	o.Refresh = cmp.Or(o.Refresh, defaultRefresh)
	if o.Now == nil {
		o.Now = time.Now
	}
	return &Tracker{cluster: cluster, options: o, turn: make(chan struct{}, 1), known: map[deploy.RecordName]entry{}}
}
