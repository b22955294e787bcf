package remote

import (
	"cmp"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/release"
)

// merge returns the last of some catch-ups, with what it takes over from the earlier ones: in a stack, the tasks of the releases
// that it is not about, and in a fleet, the values that its chart may reuse.
// The first follows over, as in a [record.Skipped].
func merge(orders []order, over int) order {
	var last order
	skipped := &member.Skipped{Over: over}
	for _, o := range orders {
		o.Members = slices.Clone(o.Members)
		if o.Scope.Stack {
			o.takeUntouched(last)
		} else if len(o.Members) == 1 {
			skipped = follow(&o.Members[0].Task, skipped)
		}
		for i, m := range o.Members {
			if then := last.find(m.Definition.Owner); then != nil {
				o.Members[i].Definition.Settings = m.Definition.Settings.after(then.Definition.Settings, then.Task.Saved)
			}
		}
		last = o
	}
	return last
}

func (o *order) find(owner release.OwnedBy) *orderedMember {
	for i := range o.Members {
		if o.Members[i].Definition.Owner == owner {
			return &o.Members[i]
		}
	}
	return nil
}

func (o *order) takeUntouched(earlier order) {
	o.Graph = o.Graph.With(earlier.Graph)
	for i, m := range o.Members {
		if then := earlier.find(m.Definition.Owner); then != nil && m.Task.Untouched {
			own := &o.Members[i]
			own.Task, own.Role, own.Definition.Settings = then.Task, then.Role, then.Definition.Settings
			own.Task.Untouched = true
		}
	}
}

// follow puts a task after the changes that were skipped, and returns those that the next task would follow.
func follow(t *member.Task, skipped *member.Skipped) *member.Skipped {
	switch part := t.Part(); {
	case t.Action == member.Apply && t.Source != nil:
		// That of a rollback says for itself what it follows.
		if t.Skipped == nil {
			t.Skipped = skipped
		}
		return &member.Skipped{Over: t.Skipped.Over, Saved: t.Skipped.Saved, Sources: append(slices.Clip(t.Skipped.Sources), *t.Source)}
	case t.Action == member.RollBack && part != nil:
		return &member.Skipped{Over: part.Revision}
	case t.Action == member.ApplySaved && t.Saved != nil && len(t.Saved.Fleet) == 1:
		return &member.Skipped{Saved: t.Saved.Fleet[0]}
	case t.Action == member.Reapply:
		return &member.Skipped{Saved: t.Saved}
	case t.Action == member.Uninstall:
		return &member.Skipped{Over: record.OverNothing}
	}
	return &member.Skipped{Over: record.OverUnknown}
}

// after gives the settings of a change that stands for an earlier one too, which may have been a saved plan. That one may
// have been the install, or the uninstall, that this one counts on.
func (s Settings) after(earlier Settings, saved *kube.SavedPlan) Settings {
	if saved != nil && len(saved.Fleet) == 1 {
		earlier.CreateNamespace, earlier.NamespaceMetadata = saved.Fleet[0].CreateNamespace, saved.Fleet[0].NamespaceMetadata
	}
	if earlier.CreateNamespace && !s.CreateNamespace {
		s.CreateNamespace, s.NamespaceMetadata = true, cmp.Or(s.NamespaceMetadata, earlier.NamespaceMetadata)
	}
	s.OnlyInstall, s.OnlyUpgrade = false, false
	return s
}
