package follow

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/home"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxPause bounds the wait before a commit is planned again that was refused, or whose rollout was cut short.
const maxPause = 10 * time.Minute

// A leader is a follower during one term. Only its loop uses it.
type leader struct {
	*Follower
	at *stack
	// term ends with the lead, and from then on the record is another's.
	term context.Context

	record, saved following.Record
	loaded        bool
	retry         atomic.Pointer[following.Retry]

	due       map[string]time.Time
	failures  map[string]int
	settleDue time.Time
	promotion promotion
	keeper    keeper
	targets   targets
	frozen    frozen
	// atHome is set while the latest ledger is known to be at the file's home. discoverDue is when its clusters are found again.
	atHome      bool
	discoverDue time.Time
}

func newLeader(f *Follower, at *stack, term context.Context) *leader {
	return &leader{Follower: f, at: at, term: term, due: map[string]time.Time{}, failures: map[string]int{}}
}

// run starts no more work once ctx has ended.
func (l *leader) run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop()
	defer l.keeper.stop()
	tasks.Go(func() { l.watch(ctx, l.watchLease) })
	tasks.Go(func() {
		l.watch(ctx, func(ctx context.Context) error { return home.Watch(ctx, l.at.Deployment, l.news.send) })
	})
	if l.Lead != nil {
		tasks.Go(func() { l.Lead(ctx) })
	}
	// What the last leader has heard of may be news to this one.
	l.polls.send()
	for failures := 0; ctx.Err() == nil; {
		l.findStack(ctx)
		if !l.at.sharesLease(l.stack.Load().Deployment) {
			l.leave(ctx)
			return
		}
		pause, err := l.step(ctx)
		err = errors.Join(err, l.save())
		if err != nil && ctx.Err() == nil {
			failures++
			pause = l.backoff().Pause(failures)
			l.Log.Warn("cannot follow for now", "error", l.cause(err))
		} else {
			failures = 0
		}
		if pause > 0 {
			l.await(ctx, pause)
		}
	}
}

// leave reports the end of the last rollout, which no leader of another Lease would.
func (l *leader) leave(ctx context.Context) {
	if ledger, err := home.Ledger(ctx, l.at.Deployment); err == nil && l.loaded {
		l.absorb(ledger)
		_ = l.save()
	}
}

func (l *leader) watch(ctx context.Context, watch func(context.Context) error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		start := time.Now()
		if err := watch(ctx); ctx.Err() == nil {
			l.Log.Debug("a watch has failed", "error", err)
		}
		if time.Since(start) > time.Minute {
			failures = 1
		}
		_ = l.backoff().Wait(ctx, failures)
	}
}

func (l *leader) watchLease(ctx context.Context) error {
	woken := ""
	return l.at.Follower().Watch(ctx, func(f *following.Follower) {
		if before := l.retry.Swap(&f.Retry); before == nil || *before != f.Retry {
			l.news.send()
		}
		if f.Woken != woken {
			woken = f.Woken
			l.polls.send()
			if l.Woken != nil {
				l.Woken()
			}
		}
	})
}

func (l *leader) save() error {
	l.states.Store(&[2]following.State{l.record.Of(l.record.Head.ID).State, l.record.Of(l.record.Target.ID).State})
	leads := l.term.Err() == nil
	if !l.loaded || !leads || reflect.DeepEqual(l.record, l.saved) {
		return nil
	}
	if err := l.at.Follower().Save(l.term, l.record); err != nil {
		return fmt.Errorf("write the follower's Lease: %w", err)
	}
	l.saved = l.record
	l.saved.Standings = slices.Clone(l.record.Standings)
	return nil
}

// step looks, and does one thing. It returns how long there is nothing more to do.
func (l *leader) step(ctx context.Context) (time.Duration, error) {
	l.discover(ctx)
	ledger, err := l.readLedger(ctx)
	if err == nil && !l.loaded {
		err = l.load(ctx, ledger)
	}
	if err != nil {
		if h := l.seen; l.loaded && h.ID != l.record.Head.ID {
			l.tell(following.Standing{Commit: h.Commit, State: following.Waiting, Cause: l.cause(err)})
		}
		return 0, err
	}
	l.absorb(ledger)
	l.askHub(ctx, ledger)
	commits, err := l.choose(ctx, ledger)
	if err == nil {
		err = l.save()
	}
	if err != nil {
		return 0, err
	}
	now := time.Now()
	next, commit := situation{&l.record, ledger, commits, l.due, l.settleDue, now, l.awaited(ledger), l.targets.holds.isDue(now)}.next()
	if next == apply && (l.stillAbsent(ctx, commit) || l.stillFrozen(ctx, commit, ledger)) {
		l.due[commit.ID] = now.Add(l.Interval)
		return 0, nil
	}
	if next == rest {
		l.keep(ctx, ledger)
		return l.pause(ledger, now), nil
	}
	l.keeper.stop()
	if next == apply {
		l.apply(ctx, commit, ledger)
		return 0, nil
	}
	l.settleDue = time.Time{}
	l.targets.holds.postpone(l.Interval)
	if err := l.settle(context.WithoutCancel(ctx), next, ledger); err != nil {
		l.atHome = l.atHome && !overtaken(err)
		l.failures[""]++
		l.settleDue = time.Now().Add(l.backoff().Pause(l.failures[""]))
		l.Log.Warn("the stack has not settled", "error", l.cause(err))
	} else {
		delete(l.failures, "")
	}
	return 0, nil
}

// readLedger asks every cluster at the start of a term, and after a sign that someone has moved the home. Else it asks the home.
func (l *leader) readLedger(ctx context.Context) (*releases.Ledger, error) {
	s := l.stack.Load()
	if l.atHome {
		return home.Ledger(ctx, s.Deployment)
	}
	found, err := s.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	own, err := home.Ledger(ctx, s.Deployment)
	l.atHome = err == nil && own.Compare(found) >= 0
	if l.atHome {
		return own, nil
	}
	return found, nil
}

// overtaken reports a change that has met a later ledger than the leader's.
func overtaken(err error) bool {
	return errors.Is(err, releases.ErrMovedOn) || errors.Is(err, releases.ErrOutdated)
}

// pause is the time until something falls due.
func (l *leader) pause(ledger *releases.Ledger, now time.Time) time.Duration {
	times := []time.Time{l.settleDue, l.promotion.due, l.discoverDue}
	for _, due := range l.due {
		times = append(times, due)
	}
	if pending := ledger.Pending(); pending != nil && pending.Rollout.Next(now).Kind == releases.StepWindow {
		times = append(times, pending.Rollout.Waves[pending.Rollout.Passed].Window.Next(now))
	}
	pause := l.Interval
	for _, due := range times {
		if due.After(now) {
			pause = min(pause, due.Sub(now))
		}
	}
	return pause
}

// openFor reads the file that a revision was made from, or else the latest.
func (l *leader) openFor(ctx context.Context, r *releases.Revision) *deploy.Deployment {
	if r != nil && r.Commit.ID != "" {
		if d, err := l.open(ctx, r.Commit.ID, false); err == nil && l.at.sharesLease(d) {
			return d
		}
	}
	return l.stack.Load().Renewed()
}

// settle finishes what the ledger has left open. A failure that ends the rollout is in the ledger, and is no error here.
func (l *leader) settle(ctx context.Context, next action, ledger *releases.Ledger) error {
	last := ledger.Last()
	d := l.openFor(ctx, last)
	if next == carryOn {
		d.Rollout.Shown = last.ID
		d.Observe = l.observer()
		o, err := d.Continue(ctx)
		if err == nil || o != nil && o.Fleet.Pending == nil && len(o.Fleet.Owed) == 0 {
			return nil
		} else if o == nil || o.Fleet.Pending == nil || o.Fleet.Pending.Rollout.Parked {
			return err
		}
		// It must not stay half applied until a cluster is back.
		l.Log.Warn("cannot carry the rollout on", "error", l.cause(err))
		d.Rollout.Shown, d.Observe = "", nil
	}
	_, err := d.Recover(ctx)
	return err
}

// observer reports a rollout as it starts. The loop waits meanwhile, so the record has one user at a time.
func (l *leader) observer() func(deploy.Event) {
	return func(e deploy.Event) {
		if e.Kind == rollout.EventRunning && e.Revision.Followed {
			l.tell(standingOf(e.Revision, time.Now()))
			// The next step tries again.
			_ = l.save()
		}
	}
}

// apply leaves it to the next look at the ledger to say what came of a revision.
func (l *leader) apply(ctx context.Context, commit release.Commit, ledger *releases.Ledger) {
	o, err := l.deploy(ctx, commit, ledger)
	if o == nil && ctx.Err() != nil {
		return
	}
	l.noteOutcome(commit, o, err)
	l.noteFreeze(commit, ledger, o, err)
	l.failures[commit.ID]++
	pause := retry.Backoff{First: l.backoff().First, Max: maxPause}.Pause(l.failures[commit.ID])
	switch {
	case overtaken(err):
		pause, l.atHome = min(pause, l.Interval), false
	case err == nil && o.Quiet:
		pause = l.Interval
		// One that is committed has been planned again for a cluster that is behind.
		l.level(commit, o.Fleet.Committed)
		if l.record.Of(commit.ID).State != following.Committed {
			l.tell(following.Standing{Commit: commit, State: following.Unchanged})
		}
	case err == nil, o != nil && o.Revision != nil && o.Revision.Number > ledger.Number():
	case unreachable(err):
		pause = min(pause, l.Interval)
		l.tell(following.Standing{Commit: commit, State: following.Waiting, Cause: l.cause(err)})
	default:
		l.tell(following.Standing{Commit: commit, State: following.Refused, Cause: l.cause(err)})
	}
	l.due[commit.ID] = time.Now().Add(pause)
}

func (l *leader) deploy(ctx context.Context, commit release.Commit, ledger *releases.Ledger) (*deploy.Outcome, error) {
	d, err := l.open(ctx, commit.ID, true)
	promoted := commit.ID == l.record.Target.ID && l.stack.Load().File.Stack.After != nil
	switch {
	case err != nil:
		return nil, err
	case renames(l.at.Deployment, d):
		return nil, errRenamed(l.at.Deployment, d)
	case !l.at.sharesLease(d):
		return nil, fmt.Errorf("its file has the stack's home at %s, and the follower's Lease is at %s; "+
			"after a force-push, the follower moves with the next commit", d.Clusters[0].Name, l.at.Clusters[0].Name)
	case d.File.Stack.After != nil && commit.ID != l.record.Level && !promoted:
		return nil, fmt.Errorf("it has not been promoted from %s", d.File.Stack.After.Stack)
	}
	if last := ledger.Last(); last != nil {
		d.Rollout.Shown, d.Rollout.Supersede = last.ID, ledger.Pending() != nil
	}
	d.Observe = l.observer()
	ctx, judge := outage.Watch(sops.Renew(context.WithoutCancel(ctx)))
	current := ledger.Current()
	again := commit.ID == l.record.Level && current != nil && current.ID == l.record.LevelAt
	o, err := d.Apply(ctx, deploy.Source{Loader: l.Loader(), Followed: &deploy.Followed{Commit: commit, Dir: l.tree(), Again: again}})
	return o, judge(err)
}

// unreachable reports a failure that says nothing of a commit.
func unreachable(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, releases.ErrUnavailable) || errors.Is(err, releases.ErrLocked) || errors.Is(err, releases.ErrFrozen)
}

// A keeper runs [Options.Keep] for one revision.
type keeper struct {
	// of names the revision and the commit, and end returns once the run has.
	of  string
	end func()
	// clusters and behind are as of the last stack that the run was given, at first or through later.
	clusters, behind []string
	later            chan drift.Stack
}

func (k *keeper) stop() {
	if k.end != nil {
		k.end()
	}
	*k = keeper{}
}

func (l *leader) keep(ctx context.Context, ledger *releases.Ledger) {
	current := ledger.Current()
	if l.Keep == nil || current == nil || ledger.Pending() != nil {
		l.keeper.stop()
		return
	}
	// A commit that changes no member may still change how drift is treated.
	committed := *current
	if l.record.LevelAt == current.ID {
		committed.Commit.ID = l.record.Level
	}
	k, of := &l.keeper, current.ID+committed.Commit.ID
	clusters, behind := namesOf(l.stack.Load().Deployment), deploy.Behind(current)
	switch {
	case k.of != of:
		k.stop()
		first, later := drift.Stack{Deployment: l.openFor(ctx, &committed), Ledger: ledger}, make(chan drift.Stack, 1)
		ctx, cancel := context.WithCancel(ctx)
		var run sync.WaitGroup
		run.Go(func() { l.Keep(ctx, first, later) })
		*k = keeper{of: of, later: later, end: func() {
			cancel()
			run.Wait()
		}}
	case !slices.Equal(k.clusters, clusters) || !slices.Equal(k.behind, behind):
		select {
		case <-k.later:
		default:
		}
		k.later <- drift.Stack{Deployment: l.openFor(ctx, &committed), Ledger: ledger}
	}
	k.clusters, k.behind = clusters, behind
}
