// Package takeover moves a stack's releases from Helm, Argo CD or Flux to Lockstep, and back, while they go on running.
//
// A takeover has three steps, and each is safe to repeat, so one that is cut short is finished by the next:
//
//  1. It suspends each controller's resource, outermost first. The same write leaves a record on that resource: which releases it
//     was suspended for, and the patch that undoes it. That record finds the resource once the objects have lost its marks.
//  2. It migrates Helm's releases, each by itself.
//  3. It applies the stack as one transaction, which adopts the objects and their fields.
//
// It reaches releases through deploy, and the other tools through deploy/rivals, so a cluster may be a context or a target.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// atOnce bounds the members that are read, migrated or handed back together.
const atOnce = 8

// Takeover is one run on the selected releases of a stack. The caller closes it.
type Takeover struct {
	Stack  *deploy.Deployment
	Loader *source.Loader
	// Elsewhere has clusters outside the stack on which its controllers run.
	Elsewhere []*deploy.Cluster
	// AllowChanges goes on though the stack differs from what runs.
	AllowChanges bool
	// IgnoreMissing goes on though an object names a controller's resource that cannot be found.
	IgnoreMissing bool
	// Note, if set, is told of each step, from several goroutines at once.
	Note func(text string)

	// reached has the clusters, with nothing read of them.
	reached []cluster
	end     func()
}

func (t *Takeover) note(format string, args ...any) {
	if t.Note != nil {
		t.Note(fmt.Sprintf(format, args...))
	}
}

// Prepare does all that comes before the stack's apply: it suspends the controllers, and migrates Helm's releases.
func (t *Takeover) Prepare(ctx context.Context, p *Plan) error {
	if len(p.Members) == 0 {
		return t.settle(ctx, p.unsettled)
	}
	for _, c := range p.Controllers {
		if err := t.suspend(ctx, c); err != nil {
			return t.unfinished(fmt.Errorf("suspend %s: %w", c, err))
		}
	}
	if err := t.awaitStopped(ctx, p.Controllers); err != nil {
		return t.unfinished(err)
	}
	return t.unfinished(client.ForEach(ctx, atOnce, p.Members, func(ctx context.Context, m *Member) error {
		if !m.migrates {
			return nil
		}
		if _, err := t.alone(m).Apply(ctx, deploy.Migrate{}); err != nil {
			return fmt.Errorf("%s: %w", m.place.Name, err)
		}
		t.note("Took %s from Helm, with its history.", m.place.Name)
		return nil
	}))
}

// Apply follows Prepare, for a plan that has members. It adopts their objects, and commits the stack's revision.
func (t *Takeover) Apply(ctx context.Context, p *Plan) (*deploy.Outcome, error) {
	d := t.adopting(p)
	// With nothing to change there is nothing to prove, and a release that is unhealthy already must not stay behind.
	if d.Stack.Takeover.Gated = p.Changes() > 0; p.Changes() == 0 {
		d.Stack.Settings.Detach = new(true)
	}
	d.Stack.Takeover.Review = func(plans []deploy.MemberPlan) error {
		if err := t.awaitStopped(ctx, p.Controllers); err != nil {
			return err
		}
		return p.refuseNewChanges(plans)
	}
	o, err := d.Apply(ctx, deploy.Source{Loader: t.Loader, Description: "migrate"})
	return o, t.unfinished(err)
}

// adopting is the stack as it is planned and applied, with only the releases that are still to be taken.
func (t *Takeover) adopting(p *Plan) *deploy.Deployment {
	d := t.narrowed(p.Members)
	d.Stack.Settings.Adopt, d.Stack.Settings.NoHooks = new(true), new(true)
	for _, m := range p.Members {
		d.Stack.Takeover.HelmStorage[m.place] = m.storage
	}
	return d
}

func (t *Takeover) narrowed(members []*Member) *deploy.Deployment {
	d := *t.Stack
	d.Stack, d.Rollout.Tolerate, d.Options.Atomic = new(*d.Stack), 0, true
	d.Options.Wording = func(r remedy.Remedy) string {
		if r.Action == remedy.Tolerate {
			return "a tolerance, which a takeover or an eject never has"
		}
		return t.Stack.Options.Wording.Phrase(r)
	}
	d.Stack.Only, d.Stack.Takeover = nil, &deploy.Takeover{HelmStorage: map[deploy.Member]string{}}
	for _, m := range members {
		d.Stack.Only = append(d.Stack.Only, m.owner().String())
	}
	d.Stack.Only = slices.Compact(slices.Sorted(slices.Values(d.Stack.Only)))
	return &d
}

// alone is a member as a release of its own.
func (t *Takeover) alone(m *Member) *deploy.Deployment {
	o := t.Stack.Options
	o.TakingOver, o.HelmStorage = true, m.storage
	if wording := t.Stack.Stack.Wording; wording != nil {
		// The stack's history has nothing of a change to one member.
		o.Wording = wording(m.Context)
	}
	if m.heldBy(gitops.HelmRelease) {
		o.HelmManager = "helm-controller"
	}
	return &deploy.Deployment{Name: m.Release, Namespace: m.Namespace, Clusters: []*deploy.Cluster{m.cluster.Cluster}, Options: o}
}

// settle finishes or undoes a rollout whose process has died.
func (t *Takeover) settle(ctx context.Context, unsettled bool) error {
	if !unsettled {
		return nil
	}
	t.note("Recovering the stack's last rollout, which is unfinished.")
	_, err := t.Stack.Recover(ctx)
	return err
}

func (t *Takeover) unfinished(err error) error {
	if err == nil {
		return nil
	}
	return remedy.Errorf("%w\nWhat was suspended, or taken from Helm, stays so. Run this again to finish, or %s",
		err, remedy.EjectStack)
}

// refuseFrozen comes before the first write, since no lock guards those to the controllers.
func (t *Takeover) refuseFrozen(ctx context.Context, p *Plan) error {
	var errs []error
	for _, c := range p.clusters {
		if t.Stack.Options.OverrideFreeze || !slices.ContainsFunc(p.Members, func(m *Member) bool { return m.cluster == c }) {
			continue
		}
		f, err := c.rivals.Frozen(ctx)
		if f != nil {
			err = remedy.Errorf("cluster %s is %w, by %s: %s; %s", c.Name, releases.ErrFrozen, f.Actor, f.Reason, remedy.Unfreeze)
		} else if err != nil {
			err = fmt.Errorf("%s: %w", c.Name, err)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (t *Takeover) name() string {
	return release.OwnedBy{Namespace: t.Stack.Namespace, Release: t.Stack.Name}.String()
}
