package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// loadsAtOnce bounds the sources that are fetched and parsed together.
const loadsAtOnce = 8

// stackChange completes a change to a stack. cast tells each member what to plan and returns its role, or leaves it to be kept.
func (f *fleet) stackChange(
	ctx context.Context, change releases.Change, graph releases.Graph, cast func(i int, m *slot, p place) releases.Role,
) releases.Change {
	change.Graph, change.Roles = graph.With(f.stack.graph), map[string]releases.Role{}
	given := map[string]bool{}
	for i, m := range f.members {
		role := cast(i, m, f.stack.places[i])
		change.Roles[m.Name()] = role
		if role == "" {
			given[f.stack.places[i].owner.String()] = true
		}
	}
	_, dependent := change.Graph.Around(given)
	needs := map[release.OwnedBy][]release.OwnedBy{}
	for _, node := range change.Graph {
		needed, _ := change.Graph.Around(map[string]bool{node.Release: true})
		for _, other := range change.Graph {
			if needed[other.Release] {
				needs[ownerOf(node.Release)] = append(needs[ownerOf(node.Release)], ownerOf(other.Release))
			}
		}
	}
	for i, m := range f.members {
		owner := f.stack.places[i].owner
		if m.task.Action == "" {
			m.task = member.Task{Action: member.Keep, Untouched: !f.stack.selects(owner),
				Watch: dependent[owner.String()] && !m.outside && change.Roles[m.Name()] == releases.RoleKept}
		}
		m.task.Needs = needs[owner]
	}
	change.Admit = func(*releases.Revision) error {
		f.departedHome()
		return f.reconcile(ctx)
	}
	return change
}

// leave is the role of a member that the stack is no longer to have. Only what the stack has committed is its to uninstall.
func (f *fleet) leave(m *slot, keepHistory bool) releases.Role {
	if m.outside {
		return releases.RoleKept
	}
	m.task = member.Task{Action: member.Remove, KeepHistory: keepHistory}
	return releases.RoleRemoved
}

// reconcile refuses two owners of one object, and has the members agree on those that move.
func (f *fleet) reconcile(ctx context.Context) error {
	errs := make([]error, len(f.shares))
	var group errgroup.Group
	group.SetLimit(rollout.DefaultParallel)
	for i, share := range f.shares {
		group.Go(func() error {
			claims, err := share.Reconcile(ctx)
			var faults textfile.Faults
			for _, c := range claims {
				faults = append(faults, textfile.Fault{File: f.file.Path, Line: f.lineOf(c.Second), Cause: fmt.Sprintf(
					"releases %s and %s claim one object; leave it to one of them: %s", c.First.Release, c.Second.Release, c.Fault)})
			}
			if errs[i] = err; len(faults) > 0 {
				errs[i] = faults
			}
			return nil
		})
	}
	_ = group.Wait()
	var failures releases.Failures
	for i, err := range errs {
		if err != nil {
			failures = append(failures, releases.Failure{Cluster: f.Clusters[i].Name, Err: err})
		}
	}
	return failures.OrNil()
}

func (f *fleet) lineOf(owner release.OwnedBy) int {
	for _, r := range f.file.Stack.Releases {
		if r.OwnedBy == owner {
			return r.Line
		}
	}
	return 0
}

// onStack makes the stack what its file says.
func (c Source) onStack(ctx context.Context, f *fleet) (releases.Change, error) {
	s, change := f.stack, f.change(c.Description)
	if f.Stack.Takeover != nil {
		change = f.takeover(change)
	}
	disowned, err := f.named(f.Stack.Disown)
	if err != nil {
		return change, err
	}
	gets := func(p place) bool { return p.wanted != nil && s.selects(p.owner) && !disowned[p.owner] }
	origin := make(chan release.ReleaseSource, 1)
	go func() { origin <- new(git.WorkTrees).Origin(ctx, f.file.Path) }()
	tasks, err := c.loadStack(ctx, f, gets)
	if err != nil {
		return change, err
	}
	change.Source = <-origin
	change.Source.Type, change.Source.Location = "stack", f.file.Path
	if c.Followed != nil {
		change.Commit, change.Followed, change.Source = c.Followed.Commit, true, c.Followed.Origin(change.Source)
		change.Guard, change.Again = f.massRemoval, c.Followed.Again
	}
	change = f.stackChange(ctx, change, offline.GraphOf(f.file.Stack), func(i int, m *slot, p place) releases.Role {
		switch {
		case gets(p):
			m.task = tasks[i]
			return ""
		case disowned[p.owner] || s.selects(p.owner) && p.listed != nil && p.listed.Disown:
			return releases.RoleDisowned
		case s.selects(p.owner):
			return f.leave(m, true)
		}
		return releases.RoleKept
	})
	return change, f.refuseUnmetNeeds(change)
}

// loadStack reads the source of each member that gets one, and returns them by the members' places.
func (c Source) loadStack(ctx context.Context, f *fleet, gets func(place) bool) ([]member.Task, error) {
	var err error
	if f.warnings, err = f.file.Pin(); err != nil {
		return nil, err
	}
	sharing := map[*stackfile.Placement][]int{}
	for i, p := range f.stack.places {
		if gets(p) {
			sharing[p.wanted] = append(sharing[p.wanted], i)
		}
	}
	tasks, errs := make([]member.Task, len(f.members)), make([]error, len(f.members))
	var loads errgroup.Group
	loads.SetLimit(loadsAtOnce)
	for wanted, members := range sharing {
		loads.Go(func() error {
			spec, err := offline.SpecOf(wanted)
			spec.Ref.Wording = f.Options.Wording
			for _, i := range members {
				if err == nil {
					tasks[i], err = c.load(ctx, f, f.Clusters[f.stack.places[i].cluster], spec)
				}
			}
			errs[members[0]] = offline.InRelease(f.file, f.stack.places[members[0]].listed, err)
			return nil
		})
	}
	_ = loads.Wait()
	said := map[string]bool{}
	return tasks, errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		again := err == nil || said[err.Error()]
		said[textOf(err)] = true
		return again
	})...)
}

// refuseUnmetNeeds stops a change to some releases that would leave one without what the file says that it needs.
func (f *fleet) refuseUnmetNeeds(change releases.Change) error {
	if f.stack.only == nil {
		return nil
	}
	type key struct {
		cluster int
		owner   release.OwnedBy
	}
	index := map[key]int{}
	for i, p := range f.stack.places {
		index[key{p.cluster, p.owner}] = i
	}
	runs := func(i int) bool {
		role := change.Roles[f.members[i].Name()]
		return role == "" || !f.members[i].outside && role != releases.RoleRemoved
	}
	for i, p := range f.stack.places {
		for _, need := range f.members[i].task.Needs {
			j, here := index[key{p.cluster, need}]
			switch role := change.Roles[f.members[j].Name()]; {
			case !here || !runs(i) || runs(j) || role == releases.RoleDisowned:
			case role == releases.RoleRemoved && !f.stack.selects(p.owner):
				return f.errorf("%s needs %s in %s, which would be uninstalled; %s", p.owner.Release, need.Release, f.Clusters[p.cluster].Name,
					remedy.AlsoSelect.With(p.owner))
			case f.stack.selects(p.owner) && f.stack.places[j].wanted != nil:
				return f.errorf("%s needs %s, which the stack does not have in %s yet; %s", p.owner.Release, need.Release,
					f.Clusters[p.cluster].Name, remedy.AlsoSelect.With(need))
			}
		}
	}
	return nil
}

// onStack uninstalls the members that the ledger has, whatever the file says.
func (c Uninstall) onStack(ctx context.Context, f *fleet, change releases.Change) (releases.Change, error) {
	if f.stack.only != nil {
		change.Operation, change.Description = release.OperationUpgrade, "uninstall "+strings.Join(f.Stack.Only, ", ")
	}
	var graph releases.Graph
	if current := f.stack.ledger.Current(); current != nil {
		graph = current.Graph
	}
	change = f.stackChange(ctx, change, graph, func(_ int, m *slot, p place) releases.Role {
		if !f.stack.selects(p.owner) {
			return releases.RoleKept
		}
		return f.leave(m, f.Options.KeepHistory || f.stack.only != nil)
	})
	return change, f.refuseUnmetNeeds(change)
}

// rollBackStack returns each member to what it ran at a revision, and the stack to the members that it then had.
// A target that has skipped that revision gets what it would have run.
func (f *fleet) rollBackStack(
	ctx context.Context, change releases.Change, target *releases.Revision, skipped map[string]remote.Told,
) (releases.Change, error) {
	s := f.stack
	parts, clusters, disowned := target.ByID(), target.Clusters(), s.ledger.DisownedSince(target.Number)
	change.Source, change.Commit = target.Source, target.Commit
	change = f.stackChange(ctx, change, target.Graph, func(_ int, m *slot, p place) releases.Role {
		id := m.State().ID
		now, belongs := s.belongs[id]
		told := skipped[f.Clusters[p.cluster].Name]
		switch then := parts[id]; {
		case !s.selects(p.owner) || disowned[id]:
		case told[p.owner].Task.Action != "":
			m.task = told[p.owner].Task
			return ""
		case belongs && told == nil && !clusters[f.shares[p.cluster].ID()]:
			// A cluster that came later is not emptied. It has nothing to go back to, and must be tolerated.
			m.task = member.Task{Action: member.RollBack, Revision: target.Number}
			return ""
		case then != nil && !then.Role.Leaves() && then.LeftOut == "":
			if then.Revision != 0 {
				m.task = member.Task{Action: member.RollBack, Revision: target.Number, Parts: parts}
				return ""
			}
		case belongs && now.Joined != 0:
			// It ran before it joined, and goes back to that.
			if now.Joined != now.Revision {
				m.task = member.Task{Action: member.ReturnTo, Revision: now.Joined}
			}
			return releases.RoleDisowned
		default:
			return f.leave(m, true)
		}
		return releases.RoleKept
	})
	if s.only != nil {
		change.Description = fmt.Sprintf("rollback of %s to %d", strings.Join(f.Stack.Only, ", "), target.Number)
	}
	return change, f.refuseUnmetNeeds(change)
}

// removals lists the members whose plans uninstall them, beyond those that are agreed.
func (f *fleet) removals(agreed map[Member]bool) (removed []Member) {
	for i, m := range f.members {
		if f.stack != nil && f.uninstalls(m) && !agreed[f.places[i]] {
			removed = append(removed, f.places[i])
		}
	}
	return removed
}

// uninstalls also counts a member whose worker is away, and will when it is back, unless an earlier commit has said so.
func (f *fleet) uninstalls(m *slot) bool {
	return m.Planned().Uninstalls() ||
		m.remote && m.Planned() == nil && m.task.Action == member.Remove && f.stack.belongs[m.State().ID].Role != releases.RoleRemoved
}
