package deploy

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/checks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/release"
)

// Apply makes the change everywhere or nowhere. Once it has begun, an outcome comes with an error too.
func (d *Deployment) Apply(ctx context.Context, c Change) (*Outcome, error) {
	if d.Direct() && d.onTarget() {
		t, change, err := d.send(ctx, c)
		if err != nil {
			return nil, err
		}
		return runOnTarget(ctx, d, whole.Apply, t, change)
	} else if d.Direct() {
		rel, change, err := d.prepareDirect(ctx, c)
		if err != nil {
			return nil, err
		}
		return d.runDirect(ctx, rel, change.apply)
	}
	return afresh(func() (*Outcome, error) { return d.applyOnFleet(ctx, c) })
}

// afresh repeats an operation on a stack whose members have changed since it chose them.
func afresh(operation func() (*Outcome, error)) (*Outcome, error) {
	for attempt := 1; ; attempt++ {
		o, err := operation()
		if !errors.Is(err, releases.ErrOutdated) || attempt == maxAttempts {
			return o, err
		}
	}
}

// maxAttempts bounds the fresh starts of a change to a stack that other changes keep coming before.
const maxAttempts = 5

func (d *Deployment) applyOnFleet(ctx context.Context, c Change) (*Outcome, error) {
	verb := releases.VerbApply
	switch c.(type) {
	case Rollback:
		verb = releases.VerbRollback
	case Uninstall:
		verb = releases.VerbUninstall
	}
	f, change, err := d.prepare(ctx, c, verb)
	defer f.close()
	if err != nil {
		return nil, err
	}
	if err := checks.CanRun(f.file, change.Waves); err != nil {
		return nil, err
	}
	change.Checks = checks.Keep(f.file, change.Waves)
	if change.Confirm == nil {
		change.Confirm = f.confirmer(ctx)
	}
	return f.run(ctx, func(ctx context.Context) (*releases.Result, error) { return f.coordinator.Apply(ctx, change) })
}

func (d *Deployment) prepareDirect(ctx context.Context, c Change) (*kube.Release, directChange, error) {
	rel, err := d.only()
	if err != nil {
		return nil, directChange{}, err
	}
	change, err := c.direct(ctx, d, rel)
	return rel, change, err
}

// prepare may return a fleet with an error. The caller closes it.
func (d *Deployment) prepare(ctx context.Context, c Change, verb releases.Verb) (*fleet, releases.Change, error) {
	f, err := d.fleet(ctx, verb, "")
	if err != nil {
		return nil, releases.Change{}, err
	}
	change, err := c.onFleet(ctx, f)
	if err == nil {
		err = f.send(ctx, &change)
		f.admitDepartures(ctx, &change)
	}
	if err != nil {
		return f, change, err
	}
	redact := member.Memoized(f.redact)
	for i, m := range f.members {
		if f.stack != nil && f.stack.places[i].wanted != nil {
			m.pace = m.pace.Over(f.stack.places[i].wanted.Settings)
		}
		change.Keep(m.Name(), m.pace)
		m.task.Preview, m.task.Redact = verb == releases.VerbPlan, redact
		m.Assign(m.task)
	}
	return f, change, nil
}

// confirmer asks once about each release that a stack would uninstall, and each object that any member would delete.
func (f *fleet) confirmer(ctx context.Context) func() error {
	agreed, removed := map[release.OwnerRef]bool{}, map[Member]bool{}
	return func() error {
		if removals := f.removals(removed); len(removals) > 0 && f.Stack.ConfirmRemoval != nil {
			if err := f.Stack.ConfirmRemoval(ctx, removals); err != nil {
				return err
			}
			for _, m := range removals {
				removed[m] = true
			}
		}
		if f.Confirm == nil {
			return nil
		}
		deletes, clusters := f.deletes(agreed, removed)
		if len(deletes) == 0 {
			return nil
		}
		for _, ref := range deletes {
			agreed[ref] = true
		}
		return f.Confirm(ctx, deletes, clusters)
	}
}

// deletes lists what the members' plans delete beyond what is agreed, and counts their clusters.
func (f *fleet) deletes(agreed map[release.OwnerRef]bool, removed map[Member]bool) ([]release.OwnerRef, int) {
	deletes, clusters := map[release.OwnerRef]bool{}, map[string]bool{}
	for i, m := range f.members {
		if m.Planned() == nil || removed[f.places[i]] {
			continue
		}
		for _, ref := range m.Planned().Deletes() {
			if !agreed[ref] {
				deletes[ref], clusters[f.places[i].Cluster] = true, true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(deletes), release.OwnerRef.Compare), len(clusters)
}
