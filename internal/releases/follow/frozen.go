package follow

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// frozen has the clusters whose freezes have stopped a commit's plan. To read a freeze is cheap, and unlike a plan is not audited.
type frozen struct {
	commit string
	// revision is the ledger's last at the time. A later one may have left the commit nothing to change there.
	revision int
	clusters map[string]bool
}

func (l *leader) noteFreeze(commit release.Commit, ledger *releases.Ledger, o *deploy.Outcome, err error) {
	failures, _ := errors.AsType[releases.Failures](err)
	if o == nil || !errors.Is(err, releases.ErrFrozen) {
		// Another commit may be refused in between, as a head is before the one that waits.
		if l.frozen.commit == commit.ID {
			l.frozen = frozen{}
		}
		return
	}
	stopped := map[string]bool{}
	for _, f := range failures {
		stopped[f.Cluster] = errors.Is(f.Err, releases.ErrFrozen)
	}
	l.frozen = frozen{commit.ID, ledger.Number(), map[string]bool{}}
	for _, m := range o.Members {
		if stopped[m.Name] {
			l.frozen.clusters[m.Cluster] = true
		}
	}
}

// stillFrozen reports a commit whose plan would end as its last one has.
func (l *leader) stillFrozen(ctx context.Context, commit release.Commit, ledger *releases.Ledger) bool {
	s, f := l.stack.Load(), l.frozen
	return f.commit == commit.ID && f.revision == ledger.Number() && slices.ContainsFunc(s.Clusters, func(c *deploy.Cluster) bool {
		if !f.clusters[c.Name] {
			return false
		}
		// A cluster that does not say is left to the plan.
		ctx, cancel := context.WithTimeout(ctx, max(l.Interval, l.LeaseDuration))
		defer cancel()
		if c.IsTarget() {
			found, _ := (&deploy.Line{Queue: c.Queue(), Target: c.Name, Stack: venueOf(s.Deployment).stack}).Frozen(ctx)
			return found
		}
		found, _ := freeze.Get(ctx, c.Client())
		return found != nil
	})
}
