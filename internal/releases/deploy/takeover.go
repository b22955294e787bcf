package deploy

import (
	"context"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
)

// Takeover adjusts a stack's apply for package takeover. Its plan shows Helm's releases as if they had been migrated.
type Takeover struct {
	// HelmStorage has the namespace of Helm's records, for the members that have them elsewhere.
	HelmStorage map[Member]string
	// Gated keeps the waves' soaks, checks, approvals and windows.
	Gated bool
	// Review, if set, may refuse the members' plans before any is carried out.
	Review func([]MemberPlan) error
}

func (f *fleet) takeover(change releases.Change) releases.Change {
	t := f.Stack.Takeover
	if !t.Gated {
		change.Waves = f.ungated("").Waves
	}
	// A cluster that is left out would have its controllers suspended, and nothing to manage its objects.
	for i := range change.Waves {
		change.Waves[i].Lag = 0
	}
	change.TakesOver, change.Hold = true, false
	if t.Review != nil {
		change.Confirm = func() error { return t.Review(f.plans(nil)) }
	}
	return change
}

// StackMember is a member that a stack's file wants, or that its ledger has.
type StackMember struct {
	Member
	Wanted, Belongs bool
}

// Members lists those of a stack's selected releases, and reports a rollout that is undecided or owes something. It renders nothing.
func (d *Deployment) Members(ctx context.Context) (members []StackMember, unsettled bool, _ error) {
	f, err := d.fleet(ctx, releases.VerbRead, "")
	defer f.close()
	if err != nil {
		return nil, false, err
	}
	for i, p := range f.stack.places {
		if _, belongs := f.stack.belongs[f.members[i].State().ID]; f.stack.selects(p.owner) && (belongs || p.wanted != nil) {
			members = append(members, StackMember{f.places[i], p.wanted != nil, belongs})
		}
	}
	return members, f.stack.ledger.Pending() != nil || slices.ContainsFunc(f.stack.recalled, (*releases.Revision).Owed), nil
}

// LetGo drops a lone release's history. It first gives the objects to another tool's field manager, if one is named.
func (d *Deployment) LetGo(ctx context.Context, manager string) error {
	if d.onTarget() {
		_, err := whole.LetGo.Do(ctx, d.target("eject"), manager)
		return err
	}
	rel, err := d.only()
	if err != nil {
		return err
	}
	return rel.LetGo(ctx, manager)
}
