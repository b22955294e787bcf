package deploy

import (
	"context"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// The calls here know one cluster at a time, since they are no part of a transaction across several.

// Test runs the chosen test hooks of the revision in place, until one fails.
func (d *Deployment) Test(ctx context.Context, tests Tests) ([]TestResult, error) {
	return onLone(ctx, d, whole.Test, tests, func(rel *kube.Release) ([]TestResult, error) { return rel.Test(ctx, tests.Has, tests.Logs) })
}

// Eject hands a chart's release back to Helm, with its history.
func (d *Deployment) Eject(ctx context.Context) (*Outcome, error) {
	if d.onTarget() {
		return runOnTarget(ctx, d, whole.Eject, d.target("eject"), whole.None{})
	}
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	return d.runDirect(ctx, rel, rel.Eject)
}

// Compare is Drift for any input, recorded or not, and gives whole objects, with their secrets.
func (d *Deployment) Compare(ctx context.Context, in Input) ([]Comparison, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	return rel.Compare(ctx, in)
}

// Get reads a revision of a lone cluster; 0 means the one in place.
func (d *Deployment) Get(ctx context.Context, revision int, showSecrets bool) (*Stored, error) {
	if showSecrets && d.onTarget() {
		return nil, d.errorf("%s is a target, whose secrets never leave its cluster; %s", d.Clusters[0].Name, remedy.DialCluster)
	}
	return onLone(ctx, d, whole.Get, revision, func(rel *kube.Release) (*Stored, error) {
		in, err := rel.Get(ctx, revision)
		if err != nil {
			return nil, err
		}
		return offline.StoredOf(rel.SummaryOf(ctx, revision), in, showSecrets), nil
	})
}

// Participant is for a lone cluster in a rollout whose coordinator is elsewhere.
func (d *Deployment) Participant() member.Participant {
	return member.Participant{Open: d.only, Cluster: d.Clusters[0].Name}
}
