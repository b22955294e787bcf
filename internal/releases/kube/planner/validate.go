package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// validate asks the server, by dry runs, what each apply would change or why it
// would be refused.
func (p *Planner) validate(ctx context.Context) error {
	var todo []*managed.Item
	blindTo := p.blindfold(ctx)
	for _, it := range p.Wanted {
		l := it.Live.Load()
		it.Content, it.Irreversible = release.ContentDiffers, managed.IrreversibleCreate(it, l)
		same, untried := blindTo(it)
		switch {
		case it.Unread != nil:
		case same:
			it.Content = release.ContentMatches
		case untried:
		case it.Expired():
			it.Irreversible = ""
		case l != nil && l.Terminating:
			p.fault(it.Fault("it is being deleted; wait until it is gone"))
		case it.UpToDate():
			it.Content = release.ContentMatches
			// A new schema may drop what it has.
			p.checkAhead(it)
			it.Unvalidated = ""
		case l != nil && !p.MayWrite(it, l) && !it.Unclaimed(l):
			// The plan reports the conflict.
		case it.Served == nil || *it.Served != it.Resource:
			it.Unvalidated = "its CRD arrives with it"
			p.checkAhead(it)
		default:
			p.checkAhead(it)
			todo = append(todo, it)
		}
	}
	if p.Lean && p.harmlessToTry() {
		return nil
	}
	// These go first: whether one changes decides what a refusal of another object means.
	var definitions, rest []*managed.Item
	for _, it := range todo {
		if kinds.Of(it.Ref) == kinds.CRD || admitsByNamespace[kinds.Of(it.Ref)] {
			definitions = append(definitions, it)
		} else {
			rest = append(rest, it)
		}
	}
	scaled := p.autoscaledCounts(ctx)
	check := func(ctx context.Context, it *managed.Item) error {
		it.Autoscaled = scaled(it)
		err := p.dryRun(ctx, it)
		if client.IsClusterWide(ctx, err) {
			return err
		} else if err != nil {
			ahead := it.Unvalidated != ""
			p.judge(it, it.Scrub(err))
			if it.Unvalidated == noRights || ahead {
				p.estimate(ctx, it)
			}
		}
		return nil
	}
	if err := client.ForEach(ctx, p.Concurrency, definitions, check); err != nil {
		return err
	}
	return client.ForEach(ctx, p.Concurrency, rest, check)
}

// harmlessToTry reports a first install of objects that are all new, and that a
// revert would delete without trace. The writes then judge it as a dry run would.
func (p *Planner) harmlessToTry() bool {
	return p.Record.Latest() == nil && len(p.Hooks) == 0 && !p.wants(func(it *managed.Item) bool {
		policy := release.Reclaim(cmp.Or(it.Source.Annotations[marks.AnnotationReclaim], it.Source.Labels[marks.AnnotationReclaim],
			it.Source.Annotations[marks.AnnotationKeep]))
		return it.Live.Load() != nil || it.Irreversible != "" || it.Ref.Kind == "Pod" || kinds.StageOf(it.Ref) > kinds.StageWorkloads ||
			it.Ref.KeepReason(policy, p.owner) != ""
	})
}

var (
	absenceWords = regexp.MustCompile(`not found|was found|does not exist`)
	clashWords   = regexp.MustCompile(`already|exceeded quota`)
)

// admitsByNamespace has the kinds that decide what the server lets into a namespace, and
// admissionWords its refusals on their account.
var (
	admitsByNamespace = map[string]bool{"ResourceQuota": true, "LimitRange": true, kinds.Namespace: true}
	AdmissionWords    = regexp.MustCompile(`(exceeded|failed|status unknown for) quota|usage per|limit to request ratio|violates PodSecurity`)
)

func (p *Planner) ChangesAdmissionOf(it *managed.Item) bool {
	return !admitsByNamespace[kinds.Of(it.Ref)] && p.wants(func(other *managed.Item) bool {
		return admitsByNamespace[kinds.Of(other.Ref)] && other.Content != release.ContentMatches &&
			cmp.Or(other.Ref.Namespace, other.Ref.Name) == it.Ref.Namespace
	})
}

// judge decides whether a refused dry run is a fault, or one that the release's
// other objects may cure by the time of the write.
func (p *Planner) judge(it *managed.Item, err error) {
	message := err.Error()
	definition := p.Items[kinds.DefinitionRef(it.Resource)]
	switch {
	case it.MayStayAsItIs(err):
		it.Content = release.ContentMatches
		p.warn("%s is shared, and is left as it is: %s", it.Ref, message)
	case p.lacksRights(err):
		it.Unvalidated = noRights
	case definition != nil && definition.Source != nil && definition.Content != release.ContentMatches && !client.IsForbidden(err):
		it.Unvalidated = "its CRD changes with it"
	case it.Unvalidated != "" && !client.IsForbidden(err):
		// It has been judged by the CRD that comes ahead of it.
	case client.IsForbidden(err) && AdmissionWords.MatchString(message) && p.ChangesAdmissionOf(it):
		it.Unvalidated = "its namespace's quota, limits or labels change with it"
	case p.hookMayMakeWay(it, err):
		it.AwaitsHook = errors.New(managed.Explain(err))
		it.Unvalidated = "the server refuses it unless a hook deletes it first: " + it.AwaitsHook.Error()
	case client.IsWebhookDown(err) && p.HasWebhook():
		it.Unvalidated = "a webhook does not answer yet"
	case client.IsRefusal(err) && absenceWords.MatchString(message) && p.wants(func(other *managed.Item) bool {
		return other != it && other.Live.Load() == nil && other.Ref.Kind != kinds.Namespace &&
			(strings.Contains(message, `"`+other.Ref.Name+`" not found`) || strings.Contains(message, "name "+other.Ref.Name+" was found"))
	}):
		it.Unvalidated = "it needs an object that arrives with it"
	case p.historyMakesRoom(it, err):
		it.Unvalidated = "old revisions are dropped to make room for it"
	case client.IsRefusal(err) && p.PruneFirst && clashWords.MatchString(message):
		it.Unvalidated = "it clashes with an object that may be pruned first"
	case it.Source.Definition && it.Live.Load() != nil && !client.IsSchemaMismatch(err):
		p.fault(it.Fault(message + "; to go on with the cluster's as it is, ").Advising(remedy.SkipCRDs))
	default:
		p.fault(it.Fault(managed.Explain(err)))
	}
}

// validatePrunes finds the deletes that the server would refuse.
func (p *Planner) validatePrunes(ctx context.Context, plan *release.Plan) error {
	return client.ForEach(ctx, p.Concurrency, plan.With(release.ActionPrune), func(ctx context.Context, change release.PlannedChange) error {
		if !change.Exists || !change.Writes() {
			return nil
		}
		it := p.Items[change.Ref]
		if kinds.Of(it.Ref) == kinds.Lease && p.wants(func(other *managed.Item) bool {
			return other.Live.Load() != nil && other.Live.Load().Leased
		}) {
			p.warn("%s leaves the release, which stops its target; that stays stopped unless its source sets replicas or suspend, "+
				"and is applied again", it.Ref)
		}
		_, err := p.Client.Delete(ctx, it.Target(), client.Preconditions{}, true)
		// A webhook may refuse only until other objects have gone.
		if p.lacksRights(err) {
			it.Unvalidated = noRights
		} else if client.IsForbidden(err) && !client.IsPolicyDenial(err) {
			p.fault(it.Fault("it cannot be pruned: " + it.Scrub(err).Error()))
		} else if client.IsClusterWide(ctx, err) {
			return err
		} else if err != nil {
			it.Unvalidated = it.Scrub(err).Error()
		}
		return nil
	})
}

// ValidateAgain finds which of the objects that a hook has changed must be written,
// or replaced. A refusal is left for the write to meet.
func (p *Planner) ValidateAgain(ctx context.Context, items []*managed.Item, differs func(*managed.Item)) error {
	scaled := p.autoscaledCounts(ctx)
	return client.ForEach(ctx, p.Concurrency, items, func(ctx context.Context, it *managed.Item) error {
		if l := it.Live.Load(); l == nil || !p.MayWrite(it, l) {
			return nil
		}
		it.Autoscaled = scaled(it)
		// An earlier write of this change may have held claims back for the commit.
		var heldBack []string
		if it.Touched {
			heldBack = it.ScaledAway
		}
		if err := p.dryRun(ctx, it); client.IsClusterWide(ctx, err) {
			return err
		}
		it.ScaledAway = slices.Compact(slices.Sorted(slices.Values(slices.Concat(heldBack, it.ScaledAway))))
		if it.Content != release.ContentMatches {
			differs(it)
		}
		return nil
	})
}

// historyMakesRoom reports a Secret that a quota refuses while the release's record takes up some of it.
func (p *Planner) historyMakesRoom(it *managed.Item, err error) bool {
	return state.OverQuota(err) && it.Ref.Namespace == p.owner.Namespace && p.Record.HasRoomToGive()
}

// findInUse looks again at the objects whose prune was put off.
func (p *Planner) findInUse(ctx context.Context) error {
	for _, it := range p.Items {
		if it.Holding.State != release.InUse || it.Source != nil || it.Live.Load() == nil {
			continue
		}
		user, err := p.Usage.UserOf(ctx, p.Client, it, time.Time{})
		if err != nil {
			return fmt.Errorf("%s: %w", it.Ref, err)
		}
		if it.InUse = user != ""; it.InUse {
			p.warn("%s has left the source, and stays while %s", it.Ref, user)
		}
	}
	// The prune must see what the change has done.
	p.Usage.Forget()
	return nil
}

// blindfold returns [record.Input.Blind] for an item. That also spares another's object, and one that holds a recorded secret,
// since a refusal could quote it.
func (p *Planner) blindfold(ctx context.Context) func(*managed.Item) (same, untried bool) {
	if p.Input.Blind == nil {
		return func(*managed.Item) (bool, bool) { return false, false }
	}
	var recorded record.Input
	var err error
	if revision := p.Record.InPlace(); revision != 0 {
		recorded, err = p.Record.Input(ctx, revision)
	}
	secrets := record.Redactor(recorded)
	return func(it *managed.Item) (same, untried bool) {
		same, untried = p.Input.Blind(*it.Source)
		if l := it.Live.Load(); l != nil && !untried {
			live := object.Content(l.Object())
			untried = err != nil || !p.ours(it, l) || !object.Equal(live, secrets.Object(live))
		}
		return same, untried
	}
}
