package planner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/release"
)

// A Deviation is drift as a repair sees it. It has no field's value, and leaves out what others have added.
type Deviation struct {
	Ref release.OwnerRef
	// Missing and Terminating are set for an object that is gone, or going. Fields and Managers are for the others.
	Missing, Terminating bool
	Fields, Managers     []string
	// Unstamped marks one that lacks the release's labels, so that no watch by them shows it.
	Unstamped bool
	// Blocked says why a repair must leave it as it is.
	Blocked string
}

// Verdicts spare an object another dry run until it changes. The zero value is empty.
type Verdicts struct{ byRef sync.Map }

type verdict struct {
	// about is a hash of all that found depends on. That is nil for no drift.
	about string
	found *Deviation
}

// Forget has the object judged afresh.
func (v *Verdicts) Forget(ref release.OwnerRef) { v.byRef.Delete(ref) }

// Deviations compares the cluster with the deployed revision or, if only is set, just those of its objects.
// What it has found comes with the error of the objects that it could not judge.
func (p *Planner) Deviations(ctx context.Context, known *Verdicts, only map[release.OwnerRef]bool) (found []Deviation, err error) {
	defer p.Record.RedactError(&err)
	revision := p.Record.Latest().Deployed
	in, err := p.Record.Input(ctx, revision)
	if err != nil {
		return nil, err
	}
	if err := p.Resolve(ctx, in, revision); err != nil {
		return nil, err
	}
	unjudged := []error{p.err()}
	if err := p.ReadRecorded(ctx); err != nil {
		return nil, err
	}
	known.byRef.Range(func(ref, _ any) bool {
		if p.Items[ref.(release.OwnerRef)] == nil {
			known.byRef.Delete(ref)
		}
		return true
	})
	scaled := p.autoscaledCounts(ctx)
	err = client.ForEach(ctx, p.Concurrency, p.Wanted, func(ctx context.Context, it *managed.Item) error {
		if only != nil && !only[it.Ref] {
			return nil
		}
		d, err := p.deviationOf(ctx, it, known, scaled)
		if client.IsClusterWide(ctx, err) {
			return err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if err != nil {
			unjudged = append(unjudged, fmt.Errorf("compare %s: %w", it.Ref, it.Scrub(err)))
		} else if d != nil {
			found = append(found, *d)
			found[len(found)-1].Unstamped = !d.Missing && !it.Live.Load().StampedBy(p.owner)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Deviation) int { return a.Ref.Compare(b.Ref) })
	return found, errors.Join(unjudged...)
}

// deviationOf returns nil for an object that is as the record has it.
func (p *Planner) deviationOf(
	ctx context.Context, it *managed.Item, known *Verdicts, scaled func(*managed.Item) []string,
) (*Deviation, error) {
	if client.Code(it.Unread) == http.StatusNotFound {
		// Its CRD has gone since the kind was discovered.
		it.Unread = nil
	}
	l := it.Live.Load()
	if l != nil && l.Owner != nil && *l.Owner == (release.OwnedBy{Release: p.owner.Release}) {
		// Half a stamp names no release.
		l.Owner = nil
	}
	switch {
	case it.Unread != nil:
		return nil, it.Unread
	case it.Expired(), l != nil && l.Terminating && l.Health.SelfDeleting:
		return nil, nil
	case l == nil:
		return &Deviation{Ref: it.Ref, Missing: true}, nil
	case l.Terminating:
		return &Deviation{Ref: it.Ref, Terminating: true, Blocked: "it is being deleted, and waits for its finalizers"}, nil
	case it.UpToDate():
		return nil, nil
	case !p.MayWrite(it, l) && l.Owner != nil:
		return &Deviation{Ref: it.Ref, Blocked: "release " + l.Owner.String() + " has taken it"}, nil
	case !p.MayWrite(it, l) && !it.MadeByCluster(l):
		return &Deviation{Ref: it.Ref, Blocked: "something else has made another in its place; delete that, or adopt it"}, nil
	}
	it.Autoscaled = scaled(it)
	about := marks.ShortHash(object.Encode([]any{it.Hash, l.Receipt(), strings.Join(it.Autoscaled, "."), object.Content(l.Object())}), 16)
	if v, ok := known.byRef.Load(it.Ref); ok && v.(verdict).about == about {
		return v.(verdict).found, nil
	}
	refusal := p.dryRun(ctx, it)
	found, err := p.judgeDeviation(ctx, it, refusal)
	if err == nil && !client.IsWebhookDown(refusal) && it.Live.Load() == l {
		known.byRef.Store(it.Ref, verdict{about, found})
	}
	return found, err
}

// judgeDeviation takes the outcome of the item's dry run.
func (p *Planner) judgeDeviation(ctx context.Context, it *managed.Item, refusal error) (_ *Deviation, err error) {
	_, unheld := errors.AsType[*unheldError](refusal)
	l := it.Live.Load()
	switch {
	case refusal == nil, unheld:
	case client.IsClusterWide(ctx, refusal), client.Code(refusal) != 0 && !client.IsRefusal(refusal):
		return nil, refusal
	case it.MayStayAsItIs(refusal):
		return nil, nil
	default:
		it.Diff = slices.DeleteFunc(object.Diff(marks.Unstamp(l.Object()), it.Wanted()), func(c object.Change) bool {
			return c.Op == object.Removed
		})
	}
	changes := slices.DeleteFunc(slices.Clone(it.Diff), it.Ignores)
	d := &Deviation{Ref: it.Ref, Managers: object.ManagersOf(l.Object(), it.Wanted(), changes)}
	d.Managers = slices.DeleteFunc(d.Managers, func(name string) bool { return name == it.Manager(p.owner) })
	for _, c := range changes {
		d.Fields = append(d.Fields, p.Record.Redact(c.Path))
	}
	if !it.Shared && !l.StampedBy(p.owner) {
		d.Fields = append(d.Fields, "metadata.labels")
	}
	// Only the refusal of a replacement is not the server's.
	irreplaceable := refusal != nil && !unheld && client.Code(refusal) == 0
	switch {
	case len(d.Fields) == 0:
		return nil, nil
	case it.Content == release.ContentNeedsReplacing, managed.ChangesImmutable(refusal), irreplaceable:
		d.Blocked = "a field that cannot change differs, and a repair replaces nothing; delete the object to have it made anew"
	case it.Shared && slices.ContainsFunc(d.Managers, func(name string) bool { return strings.HasPrefix(name, marks.FieldManager+"/") }):
		d.Blocked = "another release that shares it has set those fields"
	default:
		d.Blocked, err = p.lossByRepair(ctx, it)
	}
	return d, err
}

// lossByRepair says what an apply would destroy, since a repair has no journal to bring it back from.
func (p *Planner) lossByRepair(ctx context.Context, it *managed.Item) (string, error) {
	for _, left := range p.Record.Latest().Leftovers {
		if left.Ref == it.Ref && left.Differs {
			return "a revert has left it so: " + p.Record.Redact(left.Reason), nil
		}
	}
	switch kind := kinds.Of(it.Ref); {
	case len(it.ScaledAway) > 0:
		return "its retention policy would delete the claims " + managed.Abridged(it.ScaledAway), nil
	case kind == kinds.Volume:
		return it.Irreversible, nil
	case kind == kinds.CRD:
		l := it.Live.Load()
		if users, err := p.AtRisk(ctx, l.Object(), it.Body(l, p.owner, l.Token)); err != nil || len(users) > 0 {
			return "its recorded schema would drop fields that its resources have", err
		}
	}
	return "", nil
}
