package planner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// HooksFor returns the hooks of an event in the order in which they run: by
// weight and name, as in Helm, and then what is needed before what needs it.
func (p *Planner) HooksFor(event string) []release.Hook {
	if p.NoHooks {
		return nil
	}
	items := slices.Clone(p.Hooks)
	slices.SortStableFunc(items, func(a, b *managed.Item) int {
		return cmp.Or(cmp.Compare(marks.WeightOf(a.Source), marks.WeightOf(b.Source)), cmp.Compare(a.Rank(), b.Rank()),
			cmp.Compare(a.Source.Name, b.Source.Name), cmp.Compare(kinds.StageOf(a.Ref), kinds.StageOf(b.Ref)))
	})
	names := []string{"pre-" + event, event, "post-" + event}
	if event == marks.EventInstall || event == marks.EventUpgrade || event == marks.EventRollback {
		names = []string{"pre-" + event, manifest.EventSync, "post-" + event, manifest.EventSyncFail}
	}
	var hooks []release.Hook
	for _, name := range names {
		for _, it := range items {
			if slices.Contains(it.Source.HookEvents(), name) {
				hooks = append(hooks, it.HookAt(name))
			}
		}
	}
	return hooks
}

func (p *Planner) HookItem(hook release.Hook) *managed.Item {
	for _, it := range p.Hooks {
		if it.Ref == hook.Ref && slices.Contains(it.Source.HookEvents(), hook.Event) {
			return it
		}
	}
	return nil
}

// validateHooks finds the faults of the hooks that will run. Those of other
// events may use kinds that the cluster lacks.
func (p *Planner) validateHooks(ctx context.Context, hooks []release.Hook) error {
	var items []*managed.Item
	for _, hook := range hooks {
		if it := p.HookItem(hook); !slices.Contains(items, it) {
			items = append(items, it)
		}
	}
	return client.ForEach(ctx, p.Concurrency, items, func(ctx context.Context, it *managed.Item) error {
		if it.Problem != "" {
			p.fault(it.Fault(it.Problem))
			return nil
		}
		if p.Input.Blind != nil {
			// One that does not run is tried under its own name, and so against what is there.
			if _, untried := p.Input.Blind(*it.Source); untried || !it.Runs() {
				return nil
			}
		}
		if it.Served == nil {
			it.Unvalidated = "its CRD arrives with it"
			return nil
		}
		// The last run's object may still be there, and would be merged with.
		trial := &managed.Item{Ref: it.Ref, Source: it.Source, Resource: it.Resource, Placeholders: it.Placeholders}
		if it.Runs() {
			trial.Ref.Name = standInName(it.Ref.Name)
		}
		err := p.dryRunCreate(ctx, p.Client, trial, client.Write{Manager: marks.FieldManager, DryRun: true, MetadataOnly: true})
		if client.IsClusterWide(ctx, err) {
			return err
		} else if err != nil {
			p.judge(it, it.Scrub(err))
		}
		return nil
	})
}

// standInName is a free name of the same length, and so just as valid.
func standInName(name string) string {
	const suffix = 6
	return fmt.Sprintf("%sx%s", name[:max(len(name)-suffix-1, 0)], marks.ShortHash([]byte(name), suffix/2))
}

// hookMayMakeWay reports whether to leave a refused update to the hooks that run before
// the writes: charts use one to delete an object whose immutable field changes. That
// cannot be told from a hook's manifest, so only an irreversible one must name the object.
func (p *Planner) hookMayMakeWay(it *managed.Item, refusal error) bool {
	if it.Live.Load() == nil || !managed.ChangesImmutable(refusal) {
		return false
	}
	if it.SyncWave*release.SyncWaveStages+p.stage(it) < p.hookStage() {
		return false
	}
	hooks := p.HooksFor(p.Input.Event())
	if latest := p.Record.Latest(); latest != nil && latest.Revision == p.revision && latest.Status == release.StatusPending {
		hooks = latest.Hooks
	}
	runs, irreversible, named := false, false, false
	for _, hook := range hooks {
		if source := p.HookItem(hook); source != nil && !hook.After && !hook.During && !hook.OnFailure && hook.State != release.HookFinished {
			runs, irreversible = runs || source.Runs(), irreversible || hook.Irreversible
			named = named || source.Ref != it.Ref && bytes.Contains(source.Source.JSON, []byte(it.Ref.Name))
		}
	}
	return runs && (named || !irreversible)
}
