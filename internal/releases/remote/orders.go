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
	// Begun is the last commit, with the cluster's parts, if that has left it out midway.
	Begun *releases.Revision `json:"begun,omitempty"`

	// The rest is for a catch-up. Wave is the cluster's, and Window that wave's.
	Wave   string          `json:"wave,omitempty"`
	Graph  releases.Graph  `json:"graph,omitempty"`
	Window window.Schedule `json:"window,omitempty"`
	// After is the ID of the commit before, if that has left the cluster out too. If not, Ran is what a fleet's member had in it.
	After string `json:"after,omitempty"`
	Ran   int    `json:"ran,omitempty"`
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
	ctx context.Context, r, current *releases.Revision, named release.FleetChange, change releases.Change, members map[string]releases.Part,
) error {
	orders, waves, before := map[string]releases.Order{}, map[string]releases.Wave{}, map[string]releases.Part{}
	for _, wave := range r.Rollout.Waves {
		waves[wave.Name] = wave
	}
	for i := 0; current != nil && i < len(current.Parts); i++ {
		before[current.Parts[i].ClusterName()] = current.Parts[i]
	}
	for _, s := range o.shares {
		own, sent := o.order(s, named)
		wave := waves[change.WaveOf[s.scope.Cluster]]
		own.Graph, own.Wave, own.Window = change.Graph, wave.Name, wave.Window
		if part := before[s.scope.Cluster]; part.LeftOut != "" {
			own.After = current.ID
		} else if !s.scope.Stack {
			own.Ran = part.Revision
		}
		if wave.Lag+r.Rollout.Tolerate > 0 && !own.IsHome && len(s.members) > 0 {
			tasks, err := s.withTasks(own, change.Roles, members)
			if err != nil {
				return err
			}
			sent.Body, sent.Blobs, sent.Revision = tasks.Body, tasks.Blobs, r.Number
		}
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
	decided := decided(result.Ledger, o.holds())
	if err != nil || len(verdicts)+len(decided) == 0 {
		return err
	}
	session, err := o.current(ctx)
	if err == nil && len(verdicts) > 0 {
		err = session.Tell(ctx, verdicts)
	}
	for i := 0; err == nil && i < len(decided); i++ {
		resolution := o.resolution(decided[i])
		if len(result.Ledger.Revisions) > 0 {
			resolution.Oldest = result.Ledger.Revisions[0].Number
		}
		err = session.Resolve(ctx, resolution)
	}
	return err
}

// holds has the changes that the hub holds the targets for.
func (o *Operation) holds() []string {
	held := slices.Clone(o.held)
	for i := 0; o.first != nil && i < len(o.intent.Targets); i++ {
		held = append(held, o.first.Held(o.intent.Targets[i])...)
	}
	return held
}

// decided lists the held changes that are no longer pending, oldest first. One that the ledger has forgotten counts as aborted.
func decided(l *releases.Ledger, held []string) (decided []*releases.Revision) {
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
		byID[s.clusterID()], byName[s.scope.Cluster] = s, s
	}
	delete(byID, "")
	return func(p releases.Part) *share {
		if s := byID[p.ClusterID()]; s != nil {
			return s
		}
		return byName[p.ClusterName()]
	}
}

// resolution counts a target as level if the commit has nothing for it, so that it does not get an earlier one either.
func (o *Operation) resolution(r *releases.Revision) releases.Resolution {
	behind, lagging, owner := map[string]bool{}, r.Lagging(), o.owners()
	for _, name := range o.intent.Targets {
		// It was held as the commit dropped it, and has come back since.
		if r.Status == releases.StatusCommitted && o.first != nil && slices.Contains(o.first.Held(name), r.ID) {
			behind[name] = false
		}
	}
	for i := 0; r.Status == releases.StatusCommitted && i < len(r.Parts); i++ {
		if s := owner(r.Parts[i]); s != nil {
			behind[s.scope.Cluster] = lagging[r.Parts[i].ClusterName()]
		}
	}
	resolution := releases.Resolution{Change: r.ID}
	for _, name := range slices.Sorted(maps.Keys(behind)) {
		if behind[name] {
			resolution.Behind = append(resolution.Behind, name)
		} else {
			resolution.Level = append(resolution.Level, name)
		}
	}
	return resolution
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
	orders, current := map[string]releases.Order{}, result.Ledger.Current()
	leftOut := map[*share][]releases.Part{}
	for i := 0; current != nil && i < len(current.Parts); i++ {
		if p := current.Parts[i]; p.LeftOut != "" {
			leftOut[owner(p)] = append(leftOut[owner(p)], p)
		}
	}
	for s, ledger := range owed {
		own, sent := o.order(s, home)
		own.Owed = ledger
		if leftOut[s] != nil && ledger.Find(current.ID) != nil {
			own.Begun = withoutParts(current)
			own.Begun.Parts, own.Graph = leftOut[s], current.Graph
		}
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
