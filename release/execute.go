package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// cast is one revision on its way from plan to commit.
type cast struct {
	*Engine
	spec      ReleaseSpec
	previous  *Release
	record    *Release
	plan      *Plan
	held      holdings
	inherited holdings
	started   atomic.Bool

	mu        sync.Mutex
	attempted map[OwnerRef]bool
	kept      []Leftover
}

func (c *cast) execute(ctx context.Context, applier Applier) (*Release, error) {
	forward, cancel := c.bounded(ctx)
	defer cancel()
	if err := c.start(forward); err != nil {
		return nil, err
	}

	prunes := c.plan.With(ActionPrune)
	applies := stagesOf(c.plan.Changes[:len(c.plan.Changes)-len(prunes)])
	var before, after [][]PlannedChange
	switch c.spec.Options.Prune {
	case PruneFirst:
		before = stagesOf(prunes)
	case PruneBeforeCommit:
		after = stagesOf(prunes)
	case PruneAfterCommit:
	}

	pending := *c.record
	pending.StartedAt = c.now()
	pending.Journal = c.newJournal(applier, slices.Concat(before, applies, after))
	// Saves are not interrupted, since that would leave their outcome open.
	if err := c.Records.Save(context.WithoutCancel(ctx), &pending); err != nil {
		return nil, fmt.Errorf("write the journal: %w", err)
	}
	journal := newOpenJournal(c.Records, &pending)
	if durable, ok := applier.(DurableApplier); ok {
		durable.Bind(journal, false)
	}

	err := c.run(forward, applier, PhasePrune, before)
	if err == nil {
		err = c.run(forward, applier, PhaseApply, applies)
	}
	if err == nil {
		err = c.verify(forward, applier)
	}
	if err == nil {
		err = c.run(forward, applier, PhasePrune, after)
	}
	if err == nil {
		err = context.Cause(forward)
	}
	if err != nil {
		return c.fail(ctx, applier, journal, err)
	}

	deployed := pending
	deployed.Status, deployed.Deployed, deployed.FinishedAt, deployed.Journal = StatusDeployed, pending.Revision, c.now(), nil
	deployed.Owns, deployed.Leftovers = c.committed(applier, c.spec.Options.Prune != PruneAfterCommit)
	if err := c.Records.Save(context.WithoutCancel(ctx), &deployed); err != nil {
		return c.fail(ctx, applier, journal, fmt.Errorf("commit: %w", err))
	}
	return c.prune(ctx, applier, &deployed)
}

func (c *cast) uninstall(ctx context.Context, applier Applier) (*Release, error) {
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	record := *c.record
	record.StartedAt = c.now()
	record.Owns, record.Leftovers = c.committed(applier, false)
	if err := c.Records.Save(context.WithoutCancel(ctx), &record); err != nil {
		return nil, fmt.Errorf("record the uninstall: %w", err)
	}
	return c.prune(ctx, applier, &record)
}

// start checks that the plan still describes the next revision.
func (c *cast) start(ctx context.Context) error {
	if c.started.Swap(true) {
		return fmt.Errorf("%w: it was executed already", ErrStale)
	}
	latest, found, err := c.Records.Get(ctx, c.spec.Namespace, c.spec.Name)
	switch {
	case err != nil:
		return err
	case found && latest.Status == StatusPending:
		return fmt.Errorf("%w: revision %d needs recovery", ErrUnfinished, latest.Revision)
	case found != (c.previous != nil),
		found && (latest.Revision != c.previous.Revision || latest.Status != c.previous.Status):
		return ErrStale
	}
	c.attempted = map[OwnerRef]bool{}
	return context.Cause(ctx)
}

func (c *cast) newJournal(applier Applier, steps [][]PlannedChange) *Journal {
	journal := &Journal{Atomic: c.spec.Atomic}
	durable, _ := applier.(DurableApplier)
	for step, changes := range steps {
		for _, change := range changes {
			entry := JournalEntry{Ref: change.Ref, Action: change.Action, Stage: change.Stage, Step: step}
			if durable != nil {
				entry.PreImage = durable.PreImage(change.Ref)
			}
			journal.Entries = append(journal.Entries, entry)
		}
	}
	return journal
}

// run makes the journaled writes of one phase, a stage at a time.
func (c *cast) run(ctx context.Context, applier Applier, phase Phase, stages [][]PlannedChange) error {
	if len(stages) == 0 {
		return nil
	}
	c.observe(Event{Phase: phase, Total: count(stages)})
	needs := map[OwnerRef][]OwnerRef{}
	for _, r := range c.spec.Resources {
		if len(r.DependsOn) > 0 {
			needs[r.Ref] = r.DependsOn
		}
	}
	healthy := map[OwnerRef]bool{}
	for _, stage := range stages {
		var deps []OwnerRef
		for _, change := range stage {
			for _, dep := range needs[change.Ref] {
				if !healthy[dep] {
					deps, healthy[dep] = append(deps, dep), true
				}
			}
		}
		if len(deps) > 0 {
			if err := applier.Verify(ctx, deps); err != nil {
				return err
			}
		}
		if err := c.runStage(ctx, applier, phase, stage); err != nil {
			return err
		}
	}
	return nil
}

func (c *cast) runStage(ctx context.Context, applier Applier, phase Phase, stage []PlannedChange) error {
	var errs []error
	c.each(len(stage), func(i int) bool {
		if ctx.Err() != nil {
			return false
		}
		change := stage[i]
		var err error
		if change.Action == ActionPrune {
			err = applier.Prune(ctx, change.Ref)
		} else {
			err = applier.Apply(ctx, change)
		}
		if err == nil {
			c.observe(Event{Phase: phase, Ref: change.Ref, Action: change.Action})
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if leftover, ok := errors.AsType[*Leftover](err); ok && change.Action == ActionPrune {
			c.kept = append(c.kept, *leftover)
			return true
		}
		c.attempted[change.Ref] = true
		if err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
			errs = append(errs, fmt.Errorf("%s %s: %w", phase, change.Ref, err))
		}
		return err == nil
	})
	if len(errs) == 0 {
		return context.Cause(ctx)
	}
	return join(errs)
}

func (c *cast) verify(ctx context.Context, applier Applier) error {
	if c.spec.Detach {
		return nil
	}
	refs := make([]OwnerRef, len(c.spec.Resources))
	for i, r := range c.spec.Resources {
		refs[i] = r.Ref
	}
	c.observe(Event{Phase: PhaseVerify, Total: len(refs)})
	return applier.Verify(ctx, refs)
}

func (c *cast) fail(ctx context.Context, applier Applier, journal *openJournal, cause error) (*Release, error) {
	if errors.Is(cause, ErrFenced) {
		return journal.snapshot(), cause
	}
	record, err := c.abort(ctx, applier, journal, cause.Error(), func(ref OwnerRef) bool { return c.attempted[ref] })
	return record, errors.Join(cause, err)
}

func count[T any](groups [][]T) int {
	n := 0
	for _, g := range groups {
		n += len(g)
	}
	return n
}
