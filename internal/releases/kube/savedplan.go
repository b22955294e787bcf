package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	planFormat = 2
	// maxPlanSize leaves room for the largest source, in base64.
	maxPlanSize    = 512 << 20
	maxDifferences = 20
)

// SavedPlan is a plan as it was reviewed, with all that is needed to apply it.
type SavedPlan struct {
	Format    int    `json:"lockstepPlan"`
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Revision  int    `json:"revision"`

	Adopt, PruneFirst, CreateNamespace, AllowEmpty, NoHooks bool

	NamespaceMetadata string `json:"namespaceMetadata,omitempty"`

	// Seal holds the next two, which are in the clear only in format 1.
	Seal  *Seal        `json:"seal,omitempty"`
	Input record.Input `json:"input"`
	// Basis has, for each object, its action and what it was planned against.
	Basis map[string]string `json:"basis"`

	// Fleet holds a plan for each cluster, in place of all but the names above.
	Fleet []*SavedPlan `json:"fleet,omitempty"`
	// Waves is the caller's account of the rollout.
	Waves json.RawMessage `json:"waves,omitempty"`
	// Stack is the caller's account of a stack's change. Each of its members is then in Fleet, with its ID for a cluster.
	Stack json.RawMessage `json:"stack,omitempty"`
	// Targets is the caller's account of the clusters that workers reach.
	Targets json.RawMessage `json:"targets,omitempty"`
	// Idle marks a stack's member that has nothing to change, and Removes one that is uninstalled. Neither has an input.
	Idle    bool `json:"idle,omitempty"`
	Removes bool `json:"removes,omitempty"`
	// Moves has the objects that another member takes. The seal covers them through the basis.
	Moves []Move `json:"moves,omitempty"`
}

// Move is an object that goes to another release of its stack.
type Move struct {
	Ref release.OwnerRef `json:"object"`
	To  release.OwnedBy  `json:"to"`
}

// Save returns the file for a plan, and adds a warning to the plan if the cluster has no key for it.
func (r *Release) Save(ctx context.Context, plan *Plan) ([]byte, error) {
	cluster, err := identify(ctx, r.client)
	if err != nil {
		return nil, err
	}
	saved := r.saved(plan, cluster)
	if err := r.seal(ctx, plan, saved); err != nil {
		return nil, err
	}
	return zipped(saved)
}

// SavePart returns the member's plan as a fleet's file has it, or nil if it has made none.
func (m *Member) SavePart(ctx context.Context) (*SavedPlan, error) {
	if m.plan == nil {
		return nil, nil
	}
	part := m.saved(m.plan, m.State().ID)
	part.Input.Description = m.description()
	part.Idle = m.stack != nil && m.plan.Quiet
	part.Removes = m.plan.Uninstalls()
	for _, ref := range slices.SortedFunc(maps.Keys(m.yields), release.OwnerRef.Compare) {
		part.Moves = append(part.Moves, Move{ref, m.yields[ref]})
	}
	if part.Idle || part.Removes {
		part.Input = record.Input{}
	}
	if part.Idle {
		part.Basis = nil
		return part, nil
	} else if err := m.seal(ctx, m.plan, part); err != nil {
		return nil, err
	}
	return part, nil
}

// File returns the plan of a fleet or a stack as it is saved.
func (p SavedPlan) File() ([]byte, error) {
	p.Format = planFormat
	return zipped(p)
}

func (r *Release) saved(plan *Plan, cluster string) *SavedPlan {
	return &SavedPlan{
		Format: planFormat, Release: plan.Release, Namespace: plan.Namespace, Cluster: cluster, Revision: plan.Revision,
		Adopt: r.Adopt, PruneFirst: r.PruneFirst, CreateNamespace: r.CreateNamespace, AllowEmpty: r.AllowEmpty, NoHooks: r.NoHooks,
		NamespaceMetadata: r.NamespaceMetadata, Input: plan.planner.Input, Basis: plan.basis(),
	}
}

// ReadPlan reads what Save returned.
func ReadPlan(name string, file io.Reader) (*SavedPlan, error) {
	var saved SavedPlan
	err := unzip(file, &saved)
	if saved.Format > planFormat {
		return nil, fmt.Errorf("%s is a plan of format %d, and this Lockstep reads up to format %d; upgrade Lockstep",
			name, saved.Format, planFormat)
	} else if err != nil || saved.Format < 1 {
		return nil, remedy.Errorf("%s is not %s, or is damaged", name, remedy.SavedPlan)
	}
	return &saved, nil
}

func (p *Plan) basis() map[string]string {
	basis := map[string]string{}
	for _, c := range p.Changes {
		text := string(c.Action) + " " + c.Keep
		if l := p.planner.Items[c.Ref].Live.Load(); l != nil && c.Writes() {
			text += " " + l.UID + " " + marks.ShortHash(object.Encode(marks.Unstamp(object.Content(l.Object()))), 12)
		}
		basis[strings.TrimSuffix(c.Ref.String()+" in "+c.Ref.Group, " in ")] = text
	}
	return basis
}

// ApplySaved applies a saved plan, unless planning again gives another.
func (r *Release) ApplySaved(ctx context.Context, saved *SavedPlan) (*Result, error) {
	if saved.Fleet != nil || saved.Stack != nil {
		return &Result{}, r.Wording.Errorf("the plan was made for a fleet; %s", remedy.GiveSameFleet)
	}
	if cluster, err := identify(ctx, r.client); err != nil {
		return &Result{}, err
	} else if cluster != saved.Cluster && r.client.Server() != saved.Cluster {
		return &Result{}, errors.New("the plan was made for another cluster")
	}
	return r.change(ctx, r.savedPlanner(saved))
}

// Unsealed returns what a saved plan applies.
func (r *Release) Unsealed(ctx context.Context, saved *SavedPlan) (manifest.Rendered, error) {
	content, err := r.unseal(ctx, saved)
	return content.Input.Rendered, err
}

func (r *Release) savedPlanner(saved *SavedPlan) planFunc {
	r.Adopt, r.PruneFirst, r.CreateNamespace, r.AllowEmpty, r.NoHooks = saved.Adopt, saved.PruneFirst, saved.CreateNamespace,
		saved.AllowEmpty, saved.NoHooks
	r.NamespaceMetadata = saved.NamespaceMetadata
	return func(ctx context.Context) (*Plan, error) {
		content, err := r.unseal(ctx, saved)
		if err != nil {
			return nil, err
		}
		makePlan := func(ctx context.Context) (*Plan, error) { return r.plan(ctx, content.Input) }
		if saved.Removes {
			makePlan = r.planUninstall
		}
		plan, err := makePlan(ctx)
		if err != nil {
			return nil, err
		}
		var moved []string
		if plan.Revision != saved.Revision {
			moved = append(moved, "the release has another revision")
		}
		now, all := plan.basis(), maps.Clone(content.Basis)
		maps.Copy(all, now)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if now[name] != content.Basis[name] && len(moved) < maxDifferences {
				moved = append(moved, name+" has changed")
			}
		}
		if more := managed.Beyond(content.TakenAlong, plan.planner.TakenAlong()); len(more) > 0 {
			moved = append(moved, "it would now also delete "+managed.Abridged(managed.NamesOf(more)))
		}
		// Not an error yet: this plan may show that the record is damaged, and be made again.
		if len(moved) > 0 {
			plan.stale = fmt.Errorf("%w, so plan again:\n%s", release.ErrStale, strings.Join(moved, "\n"))
		}
		return plan, nil
	}
}
