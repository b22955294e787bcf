package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/window"
	"github.com/lockstep-fleet/lockstep/release"
)

// An order is what a worker is to do by itself. It may wait at the hub across upgrades, so it has the protocol's version.
type order struct {
	Protocol int             `json:"protocol"`
	Scope    scope           `json:"scope"`
	KnownAs  string          `json:"knownAs,omitempty"`
	Members  []orderedMember `json:"members"`
	// Change names the home and, in a catch-up, the revision. IsHome is set if this target is that home.
	Change release.FleetChange `json:"change"`
	IsHome bool                `json:"isHome,omitempty"`

	// Owed has the revisions whose verdicts the cluster owes, with only its own parts.
	Owed *releases.Ledger `json:"owed,omitempty"`

	// The rest is for a catch-up. Wave is the cluster's, and Window that wave's.
	Wave       string          `json:"wave,omitempty"`
	Graph      releases.Graph  `json:"graph,omitempty"`
	RollbackTo int             `json:"rollbackTo,omitempty"`
	Window     window.Schedule `json:"window,omitempty"`
}

type orderedMember struct {
	Definition definition    `json:"definition"`
	Task       member.Task   `json:"task,omitzero"`
	Role       releases.Role `json:"role,omitempty"`
	// Before is its last committed part, if it is a stack's member.
	Before *releases.Part `json:"before,omitempty"`
}

func (o *Operation) order(s *share, change release.FleetChange) (order, releases.Order) {
	own := order{Protocol: Protocol, Scope: s.scope, KnownAs: s.id, Change: change, IsHome: change.HomeName == s.scope.Cluster}
	if !own.IsHome && slices.Contains(o.intent.Targets, change.HomeName) {
		return own, releases.Order{ReportTo: change.HomeName}
	}
	return own, releases.Order{}
}

// Hold leaves the hub each target's catch-up to a revision that has just opened. It is for [releases.Change.Opened], since
// whoever commits the revision may not have its sources. Members has a stack's last committed parts.
func (o *Operation) Hold(
	ctx context.Context, r *releases.Revision, named release.FleetChange, change releases.Change, members map[string]releases.Part,
) error {
	orders, waves := map[string]releases.Order{}, map[string]releases.Wave{}
	for _, wave := range r.Rollout.Waves {
		waves[wave.Name] = wave
	}
	for _, s := range o.shares {
		own, sent := o.order(s, named)
		wave := waves[change.WaveOf[s.scope.Cluster]]
		own.Graph, own.RollbackTo, own.Wave, own.Window = change.Graph, r.RollbackTo, wave.Name, wave.Window
		for i := 0; wave.Lag+r.Rollout.Tolerate > 0 && !own.IsHome && i < len(s.members); i++ {
			m := s.members[i]
			ordered := orderedMember{Definition: m.definition, Task: m.task, Role: change.Roles[m.Name()]}
			if before, belongs := members[m.State().ID]; belongs {
				ordered.Before = &before
			}
			if m.task.Source != nil {
				sent.Blobs = append(sent.Blobs, m.task.Source.Blobs...)
			}
			own.Members = append(own.Members, ordered)
		}
		if own.Members != nil {
			var err error
			if sent.Body, err = json.Marshal(own); err != nil {
				return err
			}
		}
		sent.Blobs = slices.Compact(slices.Sorted(slices.Values(sent.Blobs)))
		orders[s.scope.Cluster] = sent
	}
	session, err := o.current(ctx)
	if err == nil {
		o.held = append(o.held, r.ID)
		err = session.Hold(ctx, r.ID, orders)
	}
	if err != nil {
		return fmt.Errorf("leave the change at the hub, for workers that are away: %w", err)
	}
	return nil
}

// Conclude tells the hub what has been decided: the verdicts that lost targets owe, and who must catch up.
// Home is the ID of the one that has the result's ledger.
func (o *Operation) Conclude(ctx context.Context, result *releases.Result, home string) error {
	if result.Unrecorded || result.Ledger.Version == "" {
		// What this process presumes is no decision, and an unread ledger says nothing.
		return nil
	}
	verdicts, err := o.verdicts(result, release.FleetChange{Home: home, HomeName: result.Home})
	decided := o.decided(result.Ledger)
	if err != nil || len(verdicts)+len(decided) == 0 {
		return err
	}
	session, err := o.current(ctx)
	if err == nil && len(verdicts) > 0 {
		err = session.Tell(ctx, verdicts)
	}
	for i := 0; err == nil && i < len(decided); i++ {
		behind, level := o.standing(decided[i])
		err = session.Resolve(ctx, decided[i].ID, behind, level)
	}
	return err
}

// decided lists the held changes that are no longer pending, oldest first. One that the ledger has forgotten counts as aborted.
func (o *Operation) decided(l *releases.Ledger) (decided []*releases.Revision) {
	held := slices.Clone(o.held)
	for i := 0; o.first != nil && i < len(o.intent.Targets); i++ {
		held = append(held, o.first.Held(o.intent.Targets[i])...)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(held))) {
		if r := l.Find(id); r == nil {
			decided = append(decided, &releases.Revision{ID: id})
		} else if r.Status != releases.StatusPending {
			decided = append(decided, r)
		}
	}
	slices.SortStableFunc(decided, func(a, b *releases.Revision) int { return a.Number - b.Number })
	return decided
}

// owners finds the share of a part. One that has not answered is known only by its name.
func (o *Operation) owners() func(releases.Part) *share {
	byID, byName := map[string]*share{}, map[string]*share{}
	for _, s := range o.shares {
		if id := s.id; s.scope.Stack {
			byID[id] = s
		} else {
			byID[s.members[0].State().ID] = s
		}
		byName[s.scope.Cluster] = s
	}
	delete(byID, "")
	return func(p releases.Part) *share {
		if s := byID[p.ClusterID()]; s != nil {
			return s
		}
		return byName[p.ClusterName()]
	}
}

func (o *Operation) standing(r *releases.Revision) (behind, level []string) {
	leftOut, owner := map[string]bool{}, o.owners()
	for i := 0; r.Status == releases.StatusCommitted && i < len(r.Parts); i++ {
		if s := owner(r.Parts[i]); s != nil {
			leftOut[s.scope.Cluster] = leftOut[s.scope.Cluster] || r.Parts[i].LeftOut != ""
		}
	}
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		if leftOut[name] {
			behind = append(behind, name)
		} else {
			level = append(level, name)
		}
	}
	return behind, level
}

// verdicts has an order for each target that is in debt, and was out of reach.
func (o *Operation) verdicts(result *releases.Result, home release.FleetChange) (map[string]releases.Order, error) {
	owing, lost, owner := map[string]bool{}, map[string]bool{}, o.owners()
	for _, debt := range result.Ledger.Debts() {
		owing[debt.ID] = true
	}
	for _, f := range result.Lost {
		lost[f.Cluster] = errors.Is(f.Err, releases.ErrUnavailable)
	}
	owed := map[*share]*releases.Ledger{}
	for _, r := range result.Ledger.Revisions {
		for _, p := range r.Parts {
			s := owner(p)
			if !p.Owes || !owing[p.ID] || s == nil || len(s.members) == 0 || !lost[s.members[0].Name()] {
				continue
			} else if owed[s] == nil {
				owed[s] = &releases.Ledger{}
			}
			if last := owed[s].Last(); last == nil || last.ID != r.ID {
				owed[s].Revisions = append(owed[s].Revisions, withoutParts(r))
			}
			owed[s].Last().Parts = append(owed[s].Last().Parts, p)
		}
	}
	orders := map[string]releases.Order{}
	for s, ledger := range owed {
		own, sent := o.order(s, home)
		own.Owed = ledger
		for _, m := range s.members {
			own.Members = append(own.Members, orderedMember{Definition: m.definition})
		}
		var err error
		if sent.Body, err = json.Marshal(own); err != nil {
			return nil, err
		}
		orders[s.scope.Cluster] = sent
	}
	return orders, nil
}

// withoutParts also parks a pending revision, which is not the worker's to end.
func withoutParts(r *releases.Revision) *releases.Revision {
	own := *r
	own.Parts = nil
	if r.Rollout != nil {
		own.Rollout = &releases.Rollout{Owner: r.Rollout.Owner, Waves: r.Rollout.Waves, Parked: true}
	}
	return &own
}
