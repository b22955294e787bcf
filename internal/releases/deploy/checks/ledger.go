package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
)

// worker is a member whose worker runs a check, or with dryRun only says whether it would.
type worker interface {
	Probe(ctx context.Context, check probe.WaveCheck, vars probe.Vars, dryRun bool) error
}

// Obstacle is why a check cannot run from a ledger.
type Obstacle struct {
	Wave, Check, Why string
	// Clusters is empty if it can run in none. Lacks is set if their workers only have to allow that entry.
	Clusters []string
	Lacks    string
}

func (o Obstacle) String() string {
	if len(o.Clusters) == 0 {
		return fmt.Sprintf("check %s of wave %s needs the file: %s", o.Check, o.Wave, o.Why)
	}
	return fmt.Sprintf("check %s of wave %s cannot run on %s: %s", o.Check, o.Wave, prose.Names(o.Clusters, few), o.Why)
}

// Obstacles is an error that has them all, and says the first.
type Obstacles []Obstacle

const few = 5

func (all Obstacles) Error() string {
	lines := make([]string, len(all))
	for i, o := range all {
		lines[i] = o.String()
	}
	return strings.Join(prose.Abridged(lines, few), "\n")
}

// FromLedger gives the checks that a revision, which may be nil, has yet to pass, or else the [Obstacles]. The members must have looked.
func (f Fleet) FromLedger(ctx context.Context, pending *releases.Revision) (map[string][]releases.Check, error) {
	if pending == nil {
		return nil, nil
	}
	r := recalled{f, pending.ByID()}
	checks := map[string][]releases.Check{}
	var obstacles Obstacles
	for _, c := range toCome(pending.Rollout) {
		if c.why != "" {
			obstacles = append(obstacles, Obstacle{Wave: c.wave, Check: c.name, Why: c.why.String()})
			continue
		}
		obstacles = append(obstacles, r.admit(ctx, c)...)
		checks[c.wave] = append(checks[c.wave], releases.Check{
			Name: c.name, Interval: intervalOf(c.definition), FailureLimit: c.definition.FailureLimit,
			// One address may be another server for each worker.
			Key: func(cluster string) string { return cluster },
			Run: func(ctx context.Context, cluster string) error { return r.run(ctx, c, cluster, false) },
		})
	}
	if len(obstacles) > 0 {
		return nil, obstacles
	}
	return checks, context.Cause(ctx)
}

// recalled is a fleet with the parts of its revision, whose author may have had other names for the clusters.
type recalled struct {
	Fleet
	parts map[string]*releases.Part
}

// partIn is nil for a cluster that has none, or has not said who it is.
func (r recalled) partIn(cluster string) *releases.Part {
	for _, m := range r.Members[cluster] {
		if p := r.parts[m.State().ID]; p != nil {
			return p
		}
	}
	return nil
}

// admit asks each cluster of the check's wave. One that is away is for the rollout to do without, or to wait for.
func (r recalled) admit(ctx context.Context, c ledgerCheck) (obstacles []Obstacle) {
	clusters := slices.Sorted(maps.Keys(r.Members))
	refusals := make([]error, len(clusters))
	var asks errgroup.Group
	asks.SetLimit(rollout.DefaultParallel)
	for i, cluster := range clusters {
		if p := r.partIn(cluster); p != nil && p.Wave == c.wave && p.LeftOut == "" {
			asks.Go(func() error {
				refusals[i] = r.run(ctx, c, cluster, true)
				return nil
			})
		}
	}
	_ = asks.Wait()
	byCause := map[string]int{}
	for i, err := range refusals {
		if err == nil || errors.Is(err, releases.ErrUnavailable) {
			continue
		}
		at, seen := byCause[err.Error()]
		if !seen {
			o := Obstacle{Wave: c.wave, Check: c.name, Why: err.Error()}
			if lacking, ok := errors.AsType[*probe.NotAllowedError](err); ok {
				o.Lacks = lacking.Entry
			}
			at, byCause[o.Why], obstacles = len(obstacles), len(obstacles), append(obstacles, o)
		}
		obstacles[at].Clusters = append(obstacles[at].Clusters, clusters[i])
	}
	return obstacles
}

var errNoWorker = errors.New("it sends a request, and only a worker does that for a check that comes from a ledger")

func (r recalled) run(ctx context.Context, c ledgerCheck, cluster string, dryRun bool) error {
	p := r.partIn(cluster)
	if p == nil {
		return errors.New("the revision has no part in this cluster")
	}
	vars, m := r.vars(c.wave, p.ClusterName(), c.vars[p.ClusterName()]), r.Members[cluster][0]
	if c.lacksVariable(vars) {
		return errors.New(unreadable.String())
	}
	if w, ok := m.(worker); ok && c.definition.CEL == nil {
		return w.Probe(ctx, c.definition, vars, dryRun)
	}
	// This process lets a ledger use nothing of its machine.
	run, err := probe.Allowed{}.Bind(c.definition, vars, func(ctx context.Context, e probe.CEL, timeout time.Duration) error {
		e.Namespace = cmp.Or(e.Namespace, r.Namespace)
		return m.Expect(ctx, health.Expectation(e), timeout)
	})
	if errors.As(err, new(*probe.NotAllowedError)) {
		return errNoWorker
	} else if err != nil || dryRun {
		return err
	}
	return run(ctx)
}
