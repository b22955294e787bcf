package deploy

import (
	"context"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Plan is what a change would do, with secrets hidden.
type Plan struct {
	Fleet *Fleet
	// Revision is the one that applying would add or, if Quiet, the one in place.
	Revision int
	Quiet    bool
	// Members has those that have planned.
	Members []MemberPlan
	Waves   []Wave
	// Graph is set for a stack.
	Graph releases.Graph
	// Behind names the members that are out of reach, and would be left out.
	Behind []string

	// MassRemoval says why a follower would wait for an approval, going by the members' plans as they then are.
	MassRemoval func() string
	// Save returns the encrypted file for the plan of a [Source]. It adds a warning to the plan of a member that has no key for that.
	Save func(context.Context) ([]byte, error)
}

// MemberPlan is one member's share of a plan.
type MemberPlan struct {
	Member
	Plan *ReleasePlan
	// Alone is the member's own revision, if it has been changed by itself since the fleet's last commit.
	Alone int
	// The rest is set only in a stack. Part has its role, and whether its health counts though it is quiet.
	Part releases.Part
	// Joins marks a release that is installed, and comes into the stack. Installs marks one that is not installed yet.
	Joins, Installs bool
}

// Plan says what Apply would do, and writes nothing. One that cannot be applied comes with the error, if any member has planned.
func (d *Deployment) Plan(ctx context.Context, c Change) (*Plan, error) {
	if d.Direct() && d.onTarget() {
		return d.planOnTarget(ctx, c)
	} else if d.Direct() {
		return d.planDirect(ctx, c)
	}
	f, change, err := d.prepare(ctx, c, releases.VerbPlan)
	defer f.close()
	if err != nil {
		return nil, err
	}
	// A plan changes nothing, so there is nothing to confirm.
	change.Confirm = nil
	result, err := f.coordinator.Plan(ctx, change)
	save := func(ctx context.Context) ([]byte, error) { return f.save(ctx, change, result.Revision) }
	if f.hub != nil && f.Rollout.Saving && err == nil {
		file, err := save(ctx)
		save = func(context.Context) ([]byte, error) { return file, err }
	}
	plan := &Plan{Fleet: f.standing(ctx, result), Quiet: result.Quiet, Members: f.plans(result.Revision), Waves: f.wavesOf(change.Waves),
		Behind: Behind(result.Revision)}
	if len(plan.Members) == 0 && (f.stack == nil || err != nil) {
		return nil, f.located(err)
	}
	if f.stack != nil {
		plan.Graph, plan.Waves = result.Revision.Graph, f.wavesOf(result.Revision.Rollout.Waves)
	}
	plan.MassRemoval, plan.Save = f.massRemoval, save
	current := result.Ledger.Current()
	if result.Quiet && current != nil {
		plan.Revision = current.Number
	} else if !result.Quiet && result.Revision != nil {
		plan.Revision = result.Revision.Number
	}
	parts := current.ByID()
	for i, own := range plan.Members {
		m := f.members[f.byName[own.Name]]
		if part, latest := parts[m.State().ID], m.Record(); part != nil && latest.Release != nil && latest.Deployed > part.Revision {
			plan.Members[i].Alone = latest.Deployed
		}
	}
	return plan, f.located(err)
}

func (d *Deployment) planDirect(ctx context.Context, c Change) (*Plan, error) {
	rel, change, err := d.prepareDirect(ctx, c)
	if err != nil {
		return nil, err
	}
	own, err := change.plan(ctx)
	if own == nil {
		return nil, err
	}
	plan := d.planOf(own)
	plan.Save = func(ctx context.Context) ([]byte, error) { return rel.Save(ctx, own) }
	return plan, err
}

func (d *Deployment) planOf(own *ReleasePlan) *Plan {
	return &Plan{Revision: own.Revision, Quiet: own.Quiet, Members: []MemberPlan{{Member: d.member(0), Plan: own}}}
}

// plans returns those that the members have made. Given a stack's draft, it has just the members that this lists.
func (f *fleet) plans(draft *releases.Revision) (plans []MemberPlan) {
	parts := draft.ByID()
	for i, m := range f.members {
		own := MemberPlan{Member: f.places[i], Plan: m.Planned()}
		if part := parts[m.State().ID]; f.stack != nil && part != nil {
			own.Part, own.Joins, own.Installs = *part, f.joins(part), part.Changes() && !m.Record().Installed
			own.Part.Digest, own.Part.Wanted, own.Part.Settings = "", "", 0
		} else if f.stack != nil && draft != nil {
			continue
		}
		if own.Plan != nil {
			plans = append(plans, own)
		}
	}
	return plans
}

// joins reports a part that brings an installed release into the stack.
func (f *fleet) joins(part *releases.Part) bool {
	_, belongs := f.stack.belongs[part.ID]
	return !belongs && part.Joined != 0
}

func (f *fleet) allPlanned() bool {
	return !slices.ContainsFunc(f.members, func(m *slot) bool { return m.Planned() == nil })
}
