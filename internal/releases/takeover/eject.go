package takeover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// PlanEject says what Eject would do, and writes nothing. It also covers a takeover that was cut short.
func (t *Takeover) PlanEject(ctx context.Context) (*Plan, error) {
	p, err := t.newPlan(ctx, "eject", func(all []deploy.StackMember) []deploy.StackMember { return all })
	if err != nil {
		return nil, err
	}
	held := map[*Member]bool{}
	for _, in := range p.clusters {
		for _, c := range in.controllers {
			r, err := c.record()
			if err != nil {
				p.warn("%v", err)
			}
			for _, m := range p.Members {
				e := r.find(t.name(), c, m)
				if e == nil {
					continue
				}
				c.members, held[m] = append(c.members, m), true
				if !e.Above {
					m.add(c)
				}
				if !e.Above && c.Kind == gitops.HelmRelease {
					_, m.storage = c.helmRelease()
				}
			}
			if len(c.members) > 0 {
				for _, e := range t.others(r, c) {
					c.StaysFor = append(c.StaysFor, e.Release)
				}
				c.Suspended, p.Controllers = true, append(p.Controllers, c)
			}
		}
	}
	err = client.ForEach(ctx, atOnce, p.Members, func(ctx context.Context, m *Member) (err error) {
		if m.Installed() {
			m.Helm, err = m.cluster.rivals.WasHelms(ctx, deploy.HelmRelease{Namespace: m.storage, Name: m.Release})
			m.Helm = m.Helm || m.heldBy(gitops.HelmRelease) || m.midway()
		}
		return named(m, err)
	})
	if err != nil {
		return nil, err
	}
	p.Members = slices.DeleteFunc(p.Members, func(m *Member) bool { return !m.belongs && !held[m] && !m.midway() })
	if err := findWithHelm(ctx, p.Members); err != nil {
		return nil, err
	}
	return p, t.refuseFrozen(ctx, p)
}

// findWithHelm marks the members that Helm has, because an earlier run has handed them back or has never taken them.
func findWithHelm(ctx context.Context, members []*Member) error {
	byStorage := map[[2]string][]*Member{}
	for _, m := range members {
		if key := [2]string{m.Context, m.storage}; !m.Installed() {
			byStorage[key] = append(byStorage[key], m)
		}
	}
	return client.ForEach(ctx, atOnce, slices.Collect(maps.Values(byStorage)), func(ctx context.Context, group []*Member) error {
		found, err := group[0].cluster.rivals.Helms(ctx, group[0].storage)
		for _, m := range group {
			m.Helm = slices.Contains(found.Items, deploy.HelmRelease{Namespace: m.storage, Name: m.Release})
		}
		return named(group[0], err)
	})
}

// Installed reports a member that is a release of Lockstep's.
func (m *Member) Installed() bool {
	return m.latest != nil && (m.latest.Deployed != 0 || m.latest.Unfinished)
}

// midway reports a release that has come from Helm and no further, or that is on its way back.
func (m *Member) midway() bool {
	return m.Installed() && (m.latest.Operation == release.OperationMigrate || m.latest.Operation == release.OperationEject)
}

// Eject hands the members back, takes them off the stack, and resumes their controllers. The ledger and
// the controllers' records are changed last, so that they lead the next run to what this one has not finished.
func (t *Takeover) Eject(ctx context.Context, p *Plan) error {
	if p.unsettled {
		if err := t.settle(ctx, true); err != nil {
			return err
		}
		settled, err := t.PlanEject(ctx)
		if err != nil {
			return err
		} else if settled.unsettled {
			return fmt.Errorf("stack %s has a rollout under way; finish or abort it first", t.Stack.Name)
		}
		*p = *settled
	}
	if err := t.eject(ctx, p); err != nil {
		return fmt.Errorf("%w\nWhat was handed back stays so. Run this again to finish", err)
	}
	return nil
}

func (t *Takeover) eject(ctx context.Context, p *Plan) error {
	err := client.ForEach(ctx, atOnce, p.Members, func(ctx context.Context, m *Member) error { return named(m, t.handBack(ctx, m)) })
	if err != nil {
		return err
	}
	if members := slices.DeleteFunc(slices.Clone(p.Members), func(m *Member) bool { return !m.belongs }); len(members) > 0 {
		d := t.narrowed(members)
		d.Stack.Disown = d.Stack.Only
		if _, err := d.Apply(ctx, deploy.Source{Loader: t.Loader, Description: "eject"}); err != nil {
			return err
		}
	}
	// ApplicationSets come last in each cluster, since they would overwrite an Application's record.
	for _, c := range p.Controllers {
		if err := t.resume(ctx, c); err != nil {
			return fmt.Errorf("resume %s: %w", c, err)
		}
	}
	return nil
}

func (t *Takeover) handBack(ctx context.Context, m *Member) error {
	d := t.alone(m)
	switch {
	case !m.Installed():
		return nil
	case m.Helm && m.latest.Deployed == 0:
		// Its migration was cut short, and Helm still has it.
		return d.LetGo(ctx, "")
	case m.Helm:
		_, err := d.Eject(ctx)
		return err
	case m.heldBy(gitops.Kustomization):
		return d.LetGo(ctx, "kustomize-controller")
	case m.heldBy(gitops.Application):
		return d.LetGo(ctx, "argocd-controller")
	}
	return nil
}
