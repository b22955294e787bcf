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
	resuming  bool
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

	early := slices.IndexFunc(applies, func(stage []PlannedChange) bool { return stage[0].Stage >= c.spec.HookStage })
	if early < 0 {
		early = len(applies)
	}

	journal, err := c.begin(ctx, applier, c.newJournal(applier, slices.Concat(applies[:early], before, applies[early:], after)))
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		func() error { return c.run(forward, applier, PhaseApply, applies[:early]) },
		func() error { return c.hooks(forward, applier, journal, false) },
		func() error { return c.run(forward, applier, PhasePrune, before) },
		func() error { return c.run(forward, applier, PhaseApply, applies[early:]) },
		func() error { return c.verify(forward, applier) },
		func() error { return c.hooks(forward, applier, journal, true) },
		func() error { return c.run(forward, applier, PhasePrune, after) },
		func() error { return context.Cause(forward) },
	} {
		if err := step(); err != nil {
			return c.fail(ctx, applier, journal, err)
		}
	}

	deployed := journal.snapshot()
	deployed.Status, deployed.Deployed, deployed.FinishedAt, deployed.Journal = StatusDeployed, deployed.Revision, c.now(), nil
	deployed.Owns, deployed.Leftovers = c.committed(applier, c.spec.Options.Prune != PruneAfterCommit)
	if err := c.Records.Save(context.WithoutCancel(ctx), deployed); err != nil {
		return c.fail(ctx, applier, journal, fmt.Errorf("commit: %w", err))
	}
	return c.prune(ctx, applier, deployed)
}

// begin saves the revision as pending. Saves are never interrupted, since that
// would leave their outcome open.
func (c *cast) begin(ctx context.Context, applier Applier, entries *Journal) (*openJournal, error) {
	pending := *c.record
	pending.Journal = entries
	if err := c.Records.Save(context.WithoutCancel(ctx), &pending); err != nil {
		return nil, fmt.Errorf("write the journal: %w", err)
	}
	journal := newOpenJournal(c.Records, &pending)
	if durable, ok := applier.(DurableApplier); ok {
		durable.Bind(journal, c.resuming)
	}
	return journal, nil
}

func (c *cast) hooks(ctx context.Context, applier Applier, journal *openJournal, after bool) error {
	return c.runHooks(ctx, applier, journal.snapshot().Hooks, after, func(hooks []Hook) error {
		return journal.saveHooks(context.WithoutCancel(ctx), hooks)
	})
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
	case found && latest.Status == StatusPending && !c.resuming:
		return fmt.Errorf("%w: revision %d needs recovery", ErrUnfinished, latest.Revision)
	case found != (c.previous != nil),
		found && (latest.Revision != c.previous.Revision || latest.Status != c.previous.Status):
		return ErrStale
	}
	c.attempted = map[OwnerRef]bool{}
	if !c.resuming {
		c.record.StartedAt = c.now()
	}
	return context.Cause(ctx)
}

func (c *cast) newJournal(applier Applier, steps [][]PlannedChange) *Journal {
	journal := &Journal{Atomic: c.spec.Atomic, Detach: c.spec.Detach, Prune: c.spec.Options.Prune}
	if c.resuming {
		// The first process's pre-images stand, and any may have been written.
		journal.Entries = slices.Clone(c.record.Journal.Entries)
		for _, entry := range journal.Entries {
			c.attempted[entry.Ref] = true
		}
	}
	durable, _ := applier.(DurableApplier)
	for step, changes := range steps {
		for _, change := range changes {
			if c.attempted[change.Ref] {
				continue
			}
			entry := JournalEntry{Ref: change.Ref, Action: change.Action, Stage: change.Stage, Replace: change.Replace, Step: step}
			if durable != nil {
				entry.PreImage = durable.PreImage(change.Ref)
			}
			journal.Entries = append(journal.Entries, entry)
		}
	}
	return journal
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
