package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/release"
)

// Saved applies a plan as it was reviewed, or refuses if a cluster has moved since.
type Saved struct {
	Release, Namespace string
	// StackFile is set for a stack's plan, whose name Release then is. It is the path that the plan was made from.
	StackFile string
	plan      *kube.SavedPlan
	stack     *savedStack
	targets   map[string]remote.SavedTarget
}

// ReadPlan reads what [Plan.Save] returned.
func ReadPlan(name string, file io.Reader) (Saved, error) {
	plan, err := kube.ReadPlan(name, file)
	if err != nil {
		return Saved{}, err
	}
	saved := Saved{Release: plan.Release, Namespace: plan.Namespace, plan: plan}
	if plan.Stack != nil && (json.Unmarshal(plan.Stack, &saved.stack) != nil || saved.stack == nil || slices.Contains(plan.Fleet, nil)) ||
		plan.Targets != nil && json.Unmarshal(plan.Targets, &saved.targets) != nil {
		return Saved{}, fmt.Errorf("%s is damaged; plan again", name)
	} else if plan.Stack != nil {
		saved.StackFile = saved.stack.Source.Location
	}
	return saved, nil
}

// SavedOf is for a lone release's plan that has been read elsewhere.
func SavedOf(plan *kube.SavedPlan) Saved {
	return Saved{Release: plan.Release, Namespace: plan.Namespace, plan: plan}
}

// savedStack is what a stack's plan has beside those of its members.
type savedStack struct {
	// Commit is the ID of the stack's last, if there was one.
	Commit      string                `json:"commit"`
	Source      release.ReleaseSource `json:"source"`
	Description string                `json:"description"`
	Graph       releases.Graph        `json:"releases"`
	// Roles goes by the members' IDs.
	Roles map[string]releases.Role `json:"roles"`
}

func commitOf(ledger *releases.Ledger) string {
	if current := ledger.Current(); current != nil {
		return current.ID
	}
	return ""
}

func (c Saved) onStack(ctx context.Context, f *fleet, change releases.Change) (releases.Change, error) {
	if commitOf(f.stack.ledger) != c.stack.Commit {
		return change, fmt.Errorf("%w, so plan again: the stack has another revision", release.ErrStale)
	}
	parts, planned := map[string]*kube.SavedPlan{}, map[string]bool{}
	for _, part := range c.plan.Fleet {
		parts[part.Cluster] = part
		planned[strings.TrimSuffix(part.Cluster, "/"+part.Namespace+"/"+part.Release)] = true
	}
	away, err := f.hub.Planned(ctx, c.targets)
	if err != nil {
		return change, err
	}
	change.Source = c.stack.Source
	change = f.stackChange(ctx, change, c.stack.Graph, func(_ int, m *slot, p place) releases.Role {
		name := f.Clusters[p.cluster].Name
		cluster := cmp.Or(f.shares[p.cluster].ID(), c.targets[name].ID)
		id := releases.MemberID(cluster, p.owner.String())
		part := parts[id]
		delete(parts, id)
		switch told := away[name][p.owner]; {
		case told.Task.Action == member.Apply, told.Task.Untouched, told.Role == releases.RoleDisowned:
			m.task = told.Task
			return told.Role
		case away[name] != nil:
			return f.leave(m, true)
		case !planned[cluster]:
			// It finds no part there, and its cluster must be tolerated.
			m.task = member.Task{Action: member.ApplySaved, Saved: &kube.SavedPlan{}}
			return ""
		case part == nil:
			return releases.RoleKept
		}
		m.task = member.Task{Action: member.ApplyPart, Saved: part}
		return c.stack.Roles[id]
	})
	for _, part := range parts {
		if !part.Idle && !slices.ContainsFunc(f.shares, func(s member.Share) bool { return s.ID() == "" }) {
			return change, fmt.Errorf("the plan has release %s for a cluster that %s does not give it to; name the same file, or plan again",
				part.Release, f.file.Path)
		}
	}
	return change, nil
}

func (c Saved) direct(_ context.Context, _ *Deployment, rel *kube.Release) (directChange, error) {
	return directChange{
		plan:  func(context.Context) (*kube.Plan, error) { return nil, errors.New("a saved plan can only be applied") },
		apply: func(ctx context.Context) (*kube.Result, error) { return rel.ApplySaved(ctx, c.plan) },
	}, nil
}

func (c Saved) onFleet(ctx context.Context, f *fleet) (change releases.Change, _ error) {
	switch {
	case (c.stack != nil) != (f.stack != nil) || c.stack != nil && (c.Release != f.Name || c.Namespace != f.Namespace):
		return change, fmt.Errorf("the plan was made for %s in namespace %s, and not for this", c.Release, c.Namespace)
	case c.stack != nil:
		change = f.change(c.stack.Description)
	case len(c.plan.Fleet) == 0 || c.plan.Fleet[0] == nil:
		return change, errors.New("the plan was made for one cluster, not for a fleet")
	default:
		change = f.change(c.plan.Fleet[0].Input.Description)
	}
	waves, err := offline.ReadWaves(c.plan.Waves)
	if err != nil {
		return change, errors.New("the plan's waves cannot be read, because the file is damaged; plan again")
	} else if !offline.SameWaves(waves, f.wavesOf(change.Waves)) {
		return change, &WavesError{waves}
	} else if c.stack != nil {
		return c.onStack(ctx, f, change)
	}
	away, err := f.hub.Planned(ctx, c.targets)
	if err != nil {
		return change, err
	} else if f.hub != nil {
		// A worker gets only its own part, which goes by an ID that its member has yet to learn.
		_, _ = f.coordinator.Look(ctx)
	}
	parts := map[string][]*kube.SavedPlan{}
	for _, part := range c.plan.Fleet {
		if part != nil {
			parts[part.Cluster] = append(parts[part.Cluster], part)
		}
	}
	for _, m := range f.members {
		m.task = member.Task{Action: member.ApplySaved, Saved: c.plan}
		if m.remote {
			m.task.Saved = &kube.SavedPlan{Fleet: parts[cmp.Or(m.State().ID, c.targets[m.Name()].ID)]}
		}
		for _, own := range away[m.Name()] {
			m.task = own.Task
		}
	}
	f.require()
	return change, nil
}

func (f *fleet) save(ctx context.Context, change releases.Change, draft *releases.Revision) (_ []byte, err error) {
	whole := kube.SavedPlan{Release: f.Name, Namespace: f.Namespace}
	if whole.Waves, err = json.Marshal(offline.Sorted(f.wavesOf(change.Waves))); err != nil {
		return nil, err
	}
	if f.stack != nil {
		s := savedStack{commitOf(f.stack.ledger), change.Source, f.redact(change.Description), change.Graph, map[string]releases.Role{}}
		for _, m := range f.members {
			s.Roles[m.State().ID] = change.Roles[m.Name()]
		}
		if whole.Stack, err = json.Marshal(s); err != nil {
			return nil, err
		}
	}
	whole.Fleet = make([]*kube.SavedPlan, len(f.members))
	if err := f.failures(f.onAnswering(&releases.Result{}, func(i int, m *slot) (err error) {
		whole.Fleet[i], err = m.Save(ctx)
		return err
	})); err != nil {
		return nil, err
	}
	whole.Fleet = slices.DeleteFunc(whole.Fleet, func(part *kube.SavedPlan) bool { return part == nil })
	if f.hub != nil {
		targets, err := f.hub.SavePlan(ctx, draft, change)
		if err != nil {
			return nil, err
		}
		whole.Targets, _ = json.Marshal(targets)
	}
	return whole.File()
}
