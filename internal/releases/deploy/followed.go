package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/followed"
	"github.com/lockstep-fleet/lockstep/release"
)

// massRemoval says why the plans need a person's approval, if they remove too much.
func (f *fleet) massRemoval() string {
	var r offline.Removal
	for _, m := range f.members {
		if plan := m.Planned(); plan != nil && !m.outside && m.Record().Installed {
			r.Members, r.Objects, r.Deleted = r.Members+1, r.Objects+m.Record().Objects, r.Deleted+len(plan.Deletes())
		} else if plan == nil && m.remote && !m.outside {
			r.Members++
		} else {
			continue
		}
		if f.uninstalls(m) {
			r.Removed++
		}
	}
	return r.Excess(len(f.Clusters))
}

// Line is the way to a home that is a target.
type Line = followed.Line

// Follower returns the Lease of the stack's follower.
func (d *Deployment) Follower() following.Lease {
	lease, home := following.Lease{Namespace: d.Namespace, Stack: d.Name}, d.Clusters[0]
	if home.IsTarget() {
		lease.Relay = cmp.Or(d.Line, &Line{Queue: home.queue, Target: home.Name, Stack: release.OwnedBy{Namespace: d.Namespace, Release: d.Name}})
	} else {
		lease.Client = home.Client()
	}
	return lease
}

// Ledger returns that of a stack or a fleet as it is stored, and empty if there is none. It asks every cluster; package home asks one.
func (d *Deployment) Ledger(ctx context.Context) (*releases.Ledger, error) {
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if err != nil {
		return nil, err
	} else if f.stack == nil {
		return result.Ledger, nil
	}
	// A home that has just moved has yet to get the history.
	return slices.MaxFunc([]*releases.Ledger{result.Ledger, f.stack.ledger}, (*releases.Ledger).Compare), nil
}

// Renewed returns the deployment for one more call of a process that outlives what it has discovered.
func (d *Deployment) Renewed() *Deployment {
	renewed := *d
	renewed.Clusters = make([]*Cluster, len(d.Clusters))
	for i, c := range d.Clusters {
		renewed.Clusters[i] = c.Renewed()
	}
	return &renewed
}

// Retry asks the stack's follower to try a commit again, and returns that. Given the start of an ID, it is that commit or none.
func (d *Deployment) Retry(ctx context.Context, id string) (release.Commit, error) {
	f, err := d.Follower().Read(ctx)
	if err != nil {
		return release.Commit{}, err
	} else if f == nil {
		return release.Commit{}, fmt.Errorf("stack %s has no follower at its home, %s; apply it instead", d.Name, d.Clusters[0].Name)
	}
	s := f.Retriable()
	switch {
	case s.State == "":
		return s.Commit, fmt.Errorf("there is nothing to retry: commit %s is %s", f.Head.Short(), cmp.Or(f.Of(f.Head.ID).State, "not yet read"))
	case !strings.HasPrefix(s.Commit.ID, id):
		return s.Commit, fmt.Errorf("the commit to retry is %s, not %.64s; read the stack's status again", s.Commit.Short(), id)
	}
	return s.Commit, d.Follower().AskRetry(ctx, s.Commit.ID, d.Options.Actor)
}
