package release

import (
	"context"
	"fmt"
	"slices"
)

// PrepareUninstall plans the removal of a release. Of the spec it uses the names,
// the actor, the hooks and the attachments. Once the hooks before it have run, an
// uninstall only rolls forward: it is committed before anything is deleted.
func (e *Engine) PrepareUninstall(ctx context.Context, spec ReleaseSpec) (*PreparedCast, error) {
	c, err := e.newCast(ctx, ReleaseSpec{Name: spec.Name, Namespace: spec.Namespace, Actor: spec.Actor,
		Hooks: spec.Hooks, Attachments: spec.Attachments, Description: "uninstall", Atomic: true}, false)
	if err != nil {
		return nil, err
	}
	if c.previous == nil || c.previous.Status == StatusUninstalled {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, c.spec.owner())
	}
	c.record.Source, c.record.Manifest = c.previous.Source, c.previous.Manifest
	return &PreparedCast{Release: c.record, Plan: c.plan, Execute: c.uninstall}, nil
}

func (c *cast) uninstall(ctx context.Context, applier Applier) (*Release, error) {
	forward, cancel := c.bounded(ctx)
	defer cancel()
	if err := c.start(forward); err != nil {
		return nil, err
	}
	record := c.record
	if slices.ContainsFunc(record.Hooks, func(h Hook) bool { return !h.After }) {
		journal, err := c.begin(ctx, applier, &Journal{Atomic: true, Uninstall: true})
		if err != nil {
			return nil, err
		}
		if err := c.hooks(forward, applier, journal, false); err != nil {
			return c.fail(ctx, applier, journal, err)
		}
		record = journal.snapshot()
	}
	committed := *record
	committed.Status, committed.Deployed, committed.Journal = StatusUninstalling, 0, nil
	committed.Owns, committed.Leftovers = c.committed(applier, false)
	if err := c.Records.Save(context.WithoutCancel(ctx), &committed); err != nil {
		return nil, fmt.Errorf("record the uninstall: %w", err)
	}
	return c.prune(ctx, applier, &committed)
}

// endUninstall runs the last hooks of a release whose resources are gone, and
// marks the record, which the caller saves. Their failure cannot stop it.
func (e *Engine) endUninstall(ctx context.Context, applier Applier, record *Release) error {
	err := e.runHooks(ctx, applier, record.Hooks, true, func(hooks []Hook) error {
		record.Hooks = hooks
		saved := *record
		return e.Records.Save(context.WithoutCancel(ctx), &saved)
	})
	if err != nil {
		record.Cause = err.Error()
	}
	record.Status, record.FinishedAt = StatusUninstalled, e.now()
	return err
}
