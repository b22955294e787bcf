package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/home"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

// targets is what a leader knows of those of its stack. A plan reaches every worker and is audited, so the leader first asks
// the hub whether one could achieve anything.
type targets struct {
	// orders are by target. They are nil if the hub has not answered.
	orders map[string][]queue.ListedOrder
	// holds paces the recoveries that resolve the hub's holds, and mends the applies for those in mending.
	holds, mends pace
	mending      []string
	// level has those that a plan has found to agree with the revision levelAt, though that does not list them.
	level   map[string]bool
	levelAt string
	absent  absence
	// departed has those that have been reported so.
	departed map[string]bool
}

// A pace spaces the tries of something that may not help. It is at rest while due is zero.
type pace struct {
	tries int
	due   time.Time
}

func (p *pace) isDue(now time.Time) bool { return !p.due.IsZero() && !now.Before(p.due) }

// postpone does nothing at rest.
func (p *pace) postpone(interval time.Duration) {
	if !p.due.IsZero() {
		p.tries++
		p.due = time.Now().Add(retry.Backoff{First: interval, Max: max(interval, maxPause)}.Pause(p.tries))
	}
}

// An absence is that of more workers than a commit can do without.
type absence struct {
	commit  string
	targets []string
	until   time.Time
}

// askHub reads the stack's orders, and reports the targets that have departed.
func (l *leader) askHub(ctx context.Context, ledger *releases.Ledger) {
	s, t := l.stack.Load(), &l.targets
	listed, departed := setOf(namesOf(s.Deployment)), map[string]bool{}
	for i, current := 0, ledger.Current(); s.File.Discovers && current != nil && i < len(current.Parts); i++ {
		if name := current.Parts[i].ClusterName(); !listed[name] && !departed[name] {
			departed[name] = true
			if !t.departed[name] {
				l.Log.Warn("departed", "cluster", name, "cause", "It is no longer among the stack's clusters, and is left as it is.")
			}
		}
	}
	t.departed, t.orders = departed, nil
	if !slices.ContainsFunc(s.Clusters, (*deploy.Cluster).IsTarget) {
		t.holds = pace{}
		return
	}
	var orders []queue.ListedOrder
	hub, err := l.Hub()
	if err == nil {
		orders, err = hub.Orders(ctx, home.Subject(s.Deployment))
	}
	if err != nil {
		l.Log.Warn("cannot read the targets' orders", "error", l.cause(err))
		t.holds = pace{}
		return
	}
	t.orders = map[string][]queue.ListedOrder{}
	held := false
	for _, o := range orders {
		t.orders[o.Target], held = append(t.orders[o.Target], o), held || o.Status == queue.Held && listed[o.Target]
	}
	if !held || ledger.Pending() != nil {
		t.holds = pace{}
	} else if t.holds.due.IsZero() {
		// Whoever has just decided the change is about to say so.
		t.holds.due = time.Now().Add(l.Interval)
	}
}

// has reports a target with an order of a kind that is yet to run, or may be.
func (t *targets) has(target string, kind queue.OrderKind) bool {
	waits := func(o queue.ListedOrder) bool { return o.Kind == kind && o.Status != queue.Failed }
	return t.orders == nil || slices.ContainsFunc(t.orders[target], waits)
}

// awaited has the targets whose verdicts wait at the hub, and those that a recovery would not reach, as they have departed.
func (l *leader) awaited(ledger *releases.Ledger) map[string]bool {
	awaited, isTarget, listed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range l.stack.Load().Clusters {
		isTarget[c.Name], listed[c.Name] = c.IsTarget(), true
	}
	for _, d := range ledger.Debts() {
		told := l.targets.has(d.Cluster, queue.KindTold)
		awaited[d.Cluster] = isTarget[d.Cluster] && told || !listed[d.Cluster] && told && l.targets.orders != nil
	}
	return awaited
}

// online returns those of some targets whose workers are, or none if the hub does not say.
func (l *leader) online(ctx context.Context, names []string) (online []string) {
	hub, err := l.Hub()
	if err != nil || len(names) == 0 {
		return nil
	}
	all, _ := hub.Targets(ctx)
	asked := setOf(names)
	for _, t := range all {
		if t.Online && asked[t.Name] {
			online = append(online, t.Name)
		}
	}
	return online
}

// needMending reports whether it is time to apply the last commit again, for one of some targets that lack it.
func (l *leader) needMending(ctx context.Context, current *releases.Revision, lacking []string) bool {
	t := &l.targets
	if t.levelAt != current.ID {
		t.level, t.levelAt, t.mending, t.mends = map[string]bool{}, current.ID, nil, pace{}
	}
	mending := l.online(ctx, slices.DeleteFunc(lacking, func(name string) bool { return t.level[name] || t.has(name, queue.KindCatchUp) }))
	if !slices.Equal(mending, t.mending) {
		t.mends = pace{}
		for _, name := range mending {
			for _, o := range t.orders[name] {
				if o.Kind == queue.KindCatchUp {
					l.Log.Warn("a catch-up has failed", "cluster", name, "error", o.Error)
				}
			}
		}
	}
	t.mending = mending
	if len(mending) > 0 && t.mends.due.IsZero() {
		t.mends.due = time.Now()
	}
	return t.mends.isDue(time.Now())
}

// noteOutcome remembers what makes it useless to apply a commit again soon.
func (l *leader) noteOutcome(commit release.Commit, o *deploy.Outcome, err error) {
	t := &l.targets
	t.absent = absence{}
	if commit.ID == l.record.Level {
		t.mends.postpone(l.Interval)
	}
	if o == nil {
		return
	}
	lost, reached := map[string]bool{}, map[string]bool{}
	for _, m := range o.Members {
		if errors.Is(m.Err, releases.ErrUnavailable) {
			lost[m.Cluster] = true
		} else {
			reached[m.Cluster] = true
		}
	}
	if err == nil && o.Quiet && commit.ID == l.record.Level {
		for _, name := range t.mending {
			t.level[name] = reached[name] && !lost[name]
		}
	} else if errors.Is(err, releases.ErrUnavailable) && o.Revision == nil && len(lost) > 0 {
		t.absent = absence{commit.ID, slices.Collect(maps.Keys(lost)), time.Now().Add(maxPause)}
	}
}

// stillAbsent reports a commit whose last plan lacked only targets, which are all still the stack's, and offline.
func (l *leader) stillAbsent(ctx context.Context, commit release.Commit) bool {
	a, isTarget := l.targets.absent, map[string]bool{}
	if a.commit != commit.ID || time.Now().After(a.until) {
		return false
	}
	for _, c := range l.stack.Load().Clusters {
		isTarget[c.Name] = c.IsTarget()
	}
	return !slices.ContainsFunc(a.targets, func(name string) bool { return !isTarget[name] }) && len(l.online(ctx, a.targets)) == 0
}
