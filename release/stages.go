package release

import (
	"context"
	"errors"
	"fmt"
)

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

func count[T any](groups [][]T) int {
	n := 0
	for _, g := range groups {
		n += len(g)
	}
	return n
}
