package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/release"
)

// Told is what a target's members were told in an earlier operation, which its worker had no part in.
type Told map[release.OwnedBy]Cast

// Cast is a member's task and role.
type Cast struct {
	Task member.Task
	Role releases.Role
}

// Skipped returns, by target, the tasks that take the members to a commit that has left them out. A member has none if that
// commit would have left it outside the stack, and a target none if the hub no longer has its orders. It is safe on nil.
func (o *Operation) Skipped(ctx context.Context, commit *releases.Revision) (map[string]Told, error) {
	names, rows := map[string]string{}, map[string][]order{}
	for target, told := range commit.Lagging() {
		if o != nil && told && slices.Contains(o.intent.Targets, target) {
			names[target] = commit.ID
		}
	}
	for len(names) > 0 {
		found, err := o.kept(ctx, names)
		if err != nil {
			return nil, fmt.Errorf("ask the hub what %s had for the targets that it left out: %w", commit.Title(), err)
		}
		clear(names)
		for target, own := range found {
			if row := rows[target]; len(row) > 0 && own.Change.Revision >= row[0].Change.Revision {
				continue
			}
			rows[target] = slices.Insert(rows[target], 0, own)
			if own.After != "" && !merge(rows[target], record.OverUnknown).whole() {
				names[target] = own.After
			}
		}
	}
	all := map[string]Told{}
	for target, row := range rows {
		over := cmp.Or(row[0].Ran, record.OverNothing)
		if row[0].After != "" {
			over = record.OverUnknown
		}
		if merged := merge(row, over); row[0].After == "" || !merged.Scope.Stack || merged.whole() {
			all[target] = merged.restoring(commit)
		}
	}
	return all, nil
}

// whole reports a merged order that takes nothing more from those before it.
func (o order) whole() bool {
	return !slices.ContainsFunc(o.Members, func(m orderedMember) bool {
		return m.Task.Untouched && m.Task.Action == member.Keep || m.Task.Skipped != nil && m.Task.Skipped.Over == record.OverUnknown
	})
}

// restoring makes a merged order's tasks fit for a cluster that may have gone on since.
func (o order) restoring(commit *releases.Revision) Told {
	told := Told{}
	for _, m := range o.Members {
		t, own := m.Task, 0
		if t.Action == member.ApplySaved && len(t.Saved.Fleet) == 1 {
			t.Action, t.Saved = member.ApplyPart, t.Saved.Fleet[0]
		}
		switch {
		case m.Role.Leaves():
			continue
		case t.Action == member.Keep && m.Before != nil:
			own = m.Before.Revision
		case t.Action == member.ApplyPart && t.Saved.Idle:
			own = t.Saved.Revision
		case t.Action == member.ApplyPart:
			t.Action = member.Reapply
		}
		if own != 0 {
			t = member.Task{Action: member.ReturnTo, Revision: own}
		} else if t.Action == member.Keep || t.Action == member.ApplyPart {
			continue
		}
		t.Untouched, t.Description = false, "rollback to "+commit.Title()
		told[m.Definition.Owner] = Cast{Task: t}
	}
	return told
}

func (o *Operation) kept(ctx context.Context, names map[string]string) (map[string]order, error) {
	session, err := o.current(ctx)
	if err != nil {
		return nil, err
	}
	for target := range names {
		if err := session.Forbids(target); err != nil {
			return nil, err
		}
	}
	bodies, err := session.Kept(ctx, names)
	orders := map[string]order{}
	for target, body := range bodies {
		own, err := readOrder(body)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", target, err)
		} else if name := names[target]; name != own.Change.ID && name != nameOf(body) {
			return nil, fmt.Errorf("%s: the hub has given another order than the one that it was asked for", target)
		}
		orders[target] = own
	}
	return orders, err
}

func nameOf(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

// SavedTarget is what a saved plan says of a target. One that has planned has its ID, by which it finds its parts though it is away
// by then. One that was away has the name of an order, since a source may have secrets that only the hub can keep sealed.
type SavedTarget struct {
	ID    string `json:"id,omitempty"`
	Order string `json:"order,omitempty"`
}

// SavePlan leaves the hub the tasks of the targets that a draft leaves out.
func (o *Operation) SavePlan(ctx context.Context, draft *releases.Revision, change releases.Change) (map[string]SavedTarget, error) {
	saved, orders, lagging := map[string]SavedTarget{}, map[string]releases.Order{}, draft.Lagging()
	for _, s := range o.shares {
		if !lagging[s.scope.Cluster] {
			saved[s.scope.Cluster] = SavedTarget{ID: s.clusterID()}
			continue
		}
		sent, err := s.withTasks(order{Protocol: Protocol, Scope: s.scope}, change.Roles, nil)
		if err != nil {
			return nil, err
		}
		sent.Revision = draft.Number
		orders[s.scope.Cluster], saved[s.scope.Cluster] = sent, SavedTarget{Order: nameOf(sent.Body)}
	}
	if len(orders) == 0 {
		return saved, nil
	}
	session, err := o.current(ctx)
	if err == nil {
		err = session.Keep(ctx, orders)
	}
	if err != nil {
		return nil, fmt.Errorf("leave the hub the sources of the targets that are away: %w", err)
	}
	return saved, nil
}

// Planned returns, by target, what SavePlan has left at the hub. It is safe on nil.
func (o *Operation) Planned(ctx context.Context, saved map[string]SavedTarget) (map[string]Told, error) {
	names := map[string]string{}
	for target, s := range saved {
		if o != nil && s.Order != "" && slices.Contains(o.intent.Targets, target) {
			names[target] = s.Order
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	orders, err := o.kept(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("ask the hub what the plan has for the targets that were away: %w", err)
	}
	all := map[string]Told{}
	for _, target := range slices.Sorted(maps.Keys(names)) {
		own, found := orders[target]
		if !found {
			return nil, fmt.Errorf("%w, so plan again: the hub no longer has its source for %s, which was away", release.ErrStale, target)
		}
		all[target] = Told{}
		for _, m := range own.Members {
			all[target][m.Definition.Owner] = Cast{m.Task, m.Role}
		}
	}
	return all, nil
}

// withTasks completes an order with the share's members. Before has a stack's last committed parts.
func (s *share) withTasks(own order, roles map[string]releases.Role, before map[string]releases.Part) (sent releases.Order, err error) {
	for _, m := range s.members {
		ordered := orderedMember{Definition: m.definition, Task: m.task, Role: roles[m.Name()]}
		ordered.Task.Preview = false
		if part, belongs := before[m.State().ID]; belongs {
			ordered.Before = &part
		}
		own.Members, sent.Blobs = append(own.Members, ordered), append(sent.Blobs, m.task.Blobs()...)
	}
	sent.Blobs = slices.Compact(slices.Sorted(slices.Values(sent.Blobs)))
	sent.Body, err = json.Marshal(own)
	return sent, err
}
