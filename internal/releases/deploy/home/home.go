// Package home reads a stack's ledger at the home that its file names, at a cost that does not grow with its clusters.
//
// It may import deploy, and what deploy may.
package home

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/followed"
	"github.com/lockstep-fleet/lockstep/release"
)

func stackOf(d *deploy.Deployment) release.OwnedBy {
	return release.OwnedBy{Namespace: d.Namespace, Release: d.Name}
}

// Subject is what the hub calls the stack.
func Subject(d *deploy.Deployment) string { return followed.Subject(stackOf(d)) }

// Ledger has what workers have reported, and is empty if there is none.
func Ledger(ctx context.Context, d *deploy.Deployment) (ledger *releases.Ledger, err error) {
	if line, relayed := d.Follower().Relay.(*deploy.Line); relayed {
		ledger, err = line.Ledger(ctx)
	} else {
		ledger, err = state.NewStackHome(d.Clusters[0].Client(), d.Namespace, d.Name).Load(ctx, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("read the stack's ledger at its home, %s: %w", d.Clusters[0].Name, err)
	}
	dialled := map[string]bool{}
	var queue releases.Queue
	for _, c := range d.Clusters {
		dialled[c.Name], queue = !c.IsTarget(), cmp.Or(queue, c.Queue())
	}
	if queue == nil {
		return ledger, nil
	}
	return followed.Reported(ctx, queue, stackOf(d), ledger, dialled), nil
}

// Watch calls changed whenever the ledger may have, until ctx ends or the home fails.
func Watch(ctx context.Context, d *deploy.Deployment, changed func()) error {
	if line, relayed := d.Follower().Relay.(*deploy.Line); relayed {
		return line.WatchLedger(ctx, changed)
	}
	return state.WatchStack(ctx, d.Clusters[0].Client(), d.Namespace, d.Name, changed)
}
