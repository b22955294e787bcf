package follow

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
)

func namesOf(d *deploy.Deployment) (names []string) {
	for _, c := range d.Clusters {
		names = append(names, c.Name)
	}
	return names
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// discover finds the stack's clusters again, once an interval, if they can change while its file does not.
func (l *leader) discover(ctx context.Context) {
	s := l.stack.Load()
	if !s.File.Discovers || time.Now().Before(l.discoverDue) {
		return
	}
	l.discoverDue = time.Now().Add(l.Interval)
	if d, err := l.open(ctx, s.commit.ID, false); err == nil && s.sharesLease(d) {
		l.stack.Store(&stack{d, s.commit})
	} else if err != nil && ctx.Err() == nil {
		l.Log.Warn("cannot discover the stack's clusters", "error", l.cause(err))
	}
}

// lags reports a cluster that the last commit has left out, or that has been discovered since, and needs that applied again.
func (l *leader) lags(ctx context.Context, ledger *releases.Ledger) bool {
	s, current := l.stack.Load(), ledger.Current()
	d, behind := s.Deployment, setOf(deploy.Behind(current))
	if time.Now().Before(l.due[l.record.Level]) || len(behind) == 0 && !s.File.Discovers {
		return false
	} else if s.commit.ID != l.record.Level {
		var err error
		if d, err = l.open(ctx, l.record.Level, false); err != nil {
			return false
		}
	}
	has, wanted := map[string]bool{}, map[string]bool{}
	for _, p := range current.Parts {
		has[p.Cluster] = true
	}
	for _, r := range d.File.Stack.Releases {
		for cluster := range r.On {
			wanted[cluster] = true
		}
	}
	dialled, targets := false, []string(nil)
	for _, c := range d.Clusters {
		switch {
		case !behind[c.Name] && (has[c.Name] || !wanted[c.Name]):
		case c.IsTarget():
			targets = append(targets, c.Name)
		default:
			dialled = true
		}
	}
	if !dialled && !l.needMending(ctx, current, targets) {
		return false
	}
	l.forgive(d, ledger)
	return true
}

// forgive takes back the revert of a commit that was only being extended, once the clusters in which that failed have departed.
func (l *leader) forgive(d *deploy.Deployment, ledger *releases.Ledger) {
	standing := l.record.Of(l.record.Level)
	failed := ledger.Numbered(standing.Revision)
	if standing.State != following.Reverted || failed == nil || failed.AbortedBy != "" {
		return
	}
	listed := setOf(namesOf(d))
	if slices.ContainsFunc(failed.Parts, func(p releases.Part) bool { return p.Failed }) &&
		!slices.ContainsFunc(failed.Parts, func(p releases.Part) bool { return p.Failed && listed[p.ClusterName()] }) {
		l.tell(following.Standing{Commit: standing.Commit, State: following.Waiting, Cause: "The clusters in which it failed have departed."})
	}
}
