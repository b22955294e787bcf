package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/release"
)

// massRemoval says why the plans need a person's approval, if they remove over half of the stack's releases or objects.
// A single object is let go, or a small stack could never lose one.
func (f *fleet) massRemoval() string {
	var members, removed, objects, deleted int
	for _, m := range f.members {
		if plan := m.Planned(); plan != nil && !m.outside && m.Record().Installed {
			members, objects, deleted = members+1, objects+m.Record().Objects, deleted+len(plan.Deletes())
			if plan.Uninstalls() {
				removed++
			}
		}
	}
	if 2*removed > members {
		return fmt.Sprintf("it would uninstall %d of the stack's %d members", removed, members)
	} else if 2*deleted > objects && deleted > len(f.Clusters) {
		return fmt.Sprintf("it would delete %d of the stack's %d objects", deleted, objects)
	}
	return ""
}

// Follower returns the Lease of the stack's follower.
func (d *Deployment) Follower() following.Lease {
	return following.Lease{Client: d.Clusters[0].Client(), Namespace: d.Namespace, Stack: d.Name}
}

// Ledger returns that of a stack or a fleet as it is stored, and empty if there is none.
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

// WatchLedger calls changed whenever a stack's ledger may have, until ctx ends or the home fails.
func (d *Deployment) WatchLedger(ctx context.Context, changed func()) error {
	return state.WatchStack(ctx, d.Clusters[0].Client(), d.Namespace, d.Name, changed)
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
