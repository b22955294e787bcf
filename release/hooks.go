package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Hook is a step that runs beside the writes of a change, such as a schema
// migration. No revert undoes what it has done.
type Hook struct {
	Ref OwnerRef `json:"ref"`
	// Event is for the applier and for messages, such as "pre-upgrade".
	Event string `json:"event,omitempty"`
	// After runs the hook once the resources are verified, or in an uninstall
	// once they are gone. Otherwise it runs before they are written.
	After bool `json:"after,omitempty"`
	// Irreversible makes any failure after the hook's start leave the change in
	// place, as the old resources may no longer work.
	Irreversible bool      `json:"irreversible,omitempty"`
	State        HookState `json:"state,omitempty"`
}

// HookState is how far a hook has come. The zero value is not started.
type HookState string

// The states that a hook passes through.
const (
	HookStarted  HookState = "started"
	HookFinished HookState = "finished"
)

// HookRunner is an [Applier] that can run hooks.
type HookRunner interface {
	// RunHook returns once the hook has succeeded or failed. It calls begin, which
	// journals the start, before the hook can have any effect. A hook in state
	// [HookStarted] was begun by a process that died: it is awaited, not run again.
	RunHook(ctx context.Context, hook Hook, begin func() error) error
	// EndHooks tidies up after a series of hooks. failed is nil if all succeeded.
	EndHooks(ctx context.Context, succeeded []Hook, failed *Hook) error
}

// Resumable reports a pending revision that should be finished, with
// [Engine.PrepareResume], sooner than be reverted: one of its hooks has started,
// and trying the change afresh would run that hook twice.
func (r *Release) Resumable() bool {
	return r.Status == StatusPending && r.Cause == "" && slices.ContainsFunc(r.Hooks, func(h Hook) bool { return h.State != "" })
}

// pastReturn returns an irreversible hook that has started, if there is one.
func (r *Release) pastReturn() (Hook, bool) {
	i := slices.IndexFunc(r.Hooks, func(h Hook) bool { return h.Irreversible && h.State != "" })
	if i < 0 {
		return Hook{}, false
	}
	return r.Hooks[i], true
}

// runHooks runs, one at a time, the hooks of one side that have not finished.
// save makes a change of their states durable.
func (e *Engine) runHooks(ctx context.Context, applier Applier, hooks []Hook, after bool, save func([]Hook) error) error {
	if !slices.ContainsFunc(hooks, func(h Hook) bool { return h.After == after }) {
		return nil
	}
	runner, ok := applier.(HookRunner)
	if !ok {
		return errors.New("the change has hooks, and its applier is no HookRunner")
	}
	var succeeded []Hook
	for i, hook := range hooks {
		if hook.After != after {
			continue
		}
		reach := func(state HookState) error {
			hooks = slices.Clone(hooks)
			hooks[i].State = state
			return save(hooks)
		}
		if hook.State != HookFinished {
			e.observe(Event{Phase: PhaseHook, Total: 1})
			err := context.Cause(ctx)
			if err == nil {
				err = runner.RunHook(ctx, hook, func() error { return reach(HookStarted) })
			}
			if err != nil {
				tidy, cancel := e.finishing(ctx)
				defer cancel()
				return join([]error{fmt.Errorf("%s hook %s: %w", hook.Event, hook.Ref, err), runner.EndHooks(tidy, succeeded, &hook)})
			}
			if err := reach(HookFinished); err != nil {
				return err
			}
			e.observe(Event{Phase: PhaseHook, Ref: hook.Ref})
		}
		succeeded = append(succeeded, hook)
	}
	return runner.EndHooks(ctx, succeeded, nil)
}
