package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// Source installs or upgrades the release. A cluster of the file adds its values, and may have a source of its own.
// A stack takes no Spec, since its file has one for each release.
type Source struct {
	Spec   source.Spec
	Loader *source.Loader
	// Description is for the history, in place of install or upgrade.
	Description string
	// Followed is set for a stack's change that a follower makes.
	Followed *Followed
}

func (c Source) direct(ctx context.Context, d *Deployment, rel *kube.Release) (directChange, error) {
	c.Spec.Release, c.Spec.Namespace = d.Name, d.Namespace
	in, err := c.Loader.Load(ctx, c.Spec, d.Clusters[0].config)
	if err != nil {
		return directChange{}, err
	}
	return Rendered{Input{Rendered: in, Description: c.Description}}.direct(ctx, d, rel)
}

func (c Source) onFleet(ctx context.Context, f *fleet) (releases.Change, error) {
	f.packer = pack.NewPacker(c.Loader)
	if f.stack != nil {
		return c.onStack(ctx, f)
	}
	c.Spec.Release, c.Spec.Namespace = f.Name, f.Namespace
	change := f.change(c.Description)
	// Whether values were given is decided once for the whole fleet. Otherwise the clusters
	// with values of their own would drop one that was set earlier, and the rest keep it.
	switch {
	case c.Spec.Target.ResetValues:
	case c.Spec.Target.ChoosesValues():
		change.Admit = f.warnOfOtherValues
	case slices.ContainsFunc(f.file.Clusters, func(c stackfile.Cluster) bool { return len(c.Values) > 0 }):
		c.Spec.Target.ResetValues = true
	default:
		change.Admit = f.refuseOtherValues
	}
	for i, cluster := range f.file.Clusters {
		if cluster.Source == "" && c.Spec.Ref.Location == "" {
			return change, f.file.Fault(cluster, "cluster "+cluster.Context+" has no source of its own, so the command needs one")
		}
		var err error
		if f.members[i].task, err = c.loadOwn(ctx, f, i); err != nil {
			return change, err
		}
	}
	f.require()
	return change, nil
}

// loadOwn is load for a cluster of a fleet, which may have values or a source of its own.
func (c Source) loadOwn(ctx context.Context, f *fleet, i int) (member.Task, error) {
	own, spec := f.file.Clusters[i], c.Spec
	if !f.Clusters[i].IsTarget() {
		in, err := own.Load(ctx, c.Loader, spec, f.Clusters[i].config, f.file.Path)
		return member.Task{Action: member.Apply, Input: &Input{Rendered: in, Description: c.Description}}, err
	}
	return c.load(ctx, f, f.Clusters[i], own.Sent(spec))
}

// otherValues names the clusters that have joined, or are behind, and would pass for level with the chart's
// defaults or stale values, while the others keep those of the last commit.
func (f *fleet) otherValues(current *releases.Revision) (names []string) {
	parts := current.ByID()
	var level, others []*slot
	listed := map[string]bool{}
	for i := 0; current != nil && i < len(current.Parts); i++ {
		listed[current.Parts[i].Name] = true
	}
	for _, m := range f.members {
		switch part := parts[m.State().ID]; {
		case m.Planned() == nil && m.remote && !listed[m.Name()]:
			// It is away, and would catch up with no values at all.
			others = append(others, m)
		case m.Planned() == nil || !m.Planned().OfChart():
		case part != nil && part.LeftOut == "":
			level = append(level, m)
		default:
			others = append(others, m)
		}
	}
	// To hide a plan's secrets takes time, and each may be compared with many.
	facts := map[*slot]kube.Facts{}
	factsOf := func(m *slot) kube.Facts {
		if _, known := facts[m]; !known {
			facts[m] = m.Planned().Facts(true)
		}
		return facts[m]
	}
	for _, m := range others {
		same := func(l *slot) bool {
			if m.Planned() == nil {
				return !factsOf(l).Reused
			}
			ours, theirs := factsOf(m).Values, factsOf(l).Values
			if !m.remote && !l.remote {
				// Only here can their secrets be compared too.
				ours, theirs = m.Planned().Values(), l.Planned().Values()
			}
			return len(ours)+len(theirs) == 0 || object.Equal(ours, theirs)
		}
		if len(level) > 0 && !slices.ContainsFunc(level, same) {
			names = append(names, m.Name())
		}
	}
	return names
}

// warnOfOtherValues is for a user who has asked that each cluster keep its own.
func (f *fleet) warnOfOtherValues(current *releases.Revision) error {
	if names := f.otherValues(current); len(names) > 0 {
		f.warnings = slices.Compact(append(f.warnings, fmt.Sprintf("%s had no part in fleet revision %d, and so reuses other values "+
			"than the rest; to level them, give all the values", prose.Names(names, fewNames), current.Number)))
	}
	return nil
}

func (f *fleet) refuseOtherValues(current *releases.Revision) error {
	names := f.otherValues(current)
	if len(names) == 0 {
		return nil
	}
	return f.errorf("no values were given, and %s had no part in fleet revision %d, so it would not get that revision's values; "+
		"give them again, or %s to let each cluster keep its own", prose.Names(names, fewNames), current.Number, remedy.KeepOwnValues)
}
