package takeover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/gitops"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Change is a difference between what runs and what the stack says.
type Change struct {
	deploy.ObjectChange
	// Restarts is set if pods would be replaced.
	Restarts bool `json:"restarts"`
}

// The labels and annotations by which the tools know their objects.
var (
	markLabels = []string{"app.kubernetes.io/managed-by", gitops.ArgoInstance,
		gitops.GroupKustomize + "/name", gitops.GroupKustomize + "/namespace", gitops.GroupHelm + "/name", gitops.GroupHelm + "/namespace"}
	markAnnotations = []string{gitops.HelmName, gitops.HelmNamespace, gitops.ArgoTracking, "argocd.argoproj.io/installation-id"}
)

func (m *Member) isMark(c object.Change) bool {
	_, key := c.Field()
	switch old, _ := c.Old.(string); {
	case strings.HasPrefix(c.Path, "metadata.annotations"):
		return slices.Contains(markAnnotations, key)
	case strings.HasPrefix(c.Path, "metadata.labels"):
		// Argo CD can be set to put an Application's name in any label.
		return slices.Contains(markLabels, key) || slices.Contains(m.instances, old)
	}
	return false
}

// changesIn returns what a plan does beyond changing who owns the objects.
func (m *Member) changesIn(plan *deploy.ReleasePlan) (changes []Change) {
	for _, c := range plan.Changes {
		c.Diff = slices.DeleteFunc(slices.Clone(c.Diff), m.isMark)
		prunes := c.Action == release.ActionPrune
		if !c.Writes() || prunes && !c.Exists || !prunes && c.Exists && !c.Replace && len(c.Diff) == 0 {
			continue
		}
		if c.Action == release.ActionAdopt {
			c.Action, c.Conflict = release.ActionUpdate, nil
		}
		template := slices.ContainsFunc(c.Diff, func(f object.Change) bool { return strings.HasPrefix(f.Path, "spec.template.") })
		changes = append(changes, Change{c, c.Exists && (c.Ref.Group == "apps" && (template || c.Replace) || c.Ref.Kind == "Pod" && c.Replace)})
	}
	return changes
}

// Changes counts the objects that would change, in all members.
func (p *Plan) Changes() (n int) {
	for _, m := range p.Members {
		n += len(m.Changes)
	}
	return n
}

// refuseNewChanges stops an apply that would change an object which the plan did not show to change,
// as after a sync that was under way.
func (p *Plan) refuseNewChanges(plans []deploy.MemberPlan) error {
	for _, plan := range plans {
		m := p.byPlace[plan.Member]
		if m == nil {
			continue
		}
		for _, c := range m.changesIn(plan.Plan) {
			if !slices.ContainsFunc(m.Changes, func(shown Change) bool { return shown.Ref == c.Ref }) {
				return fmt.Errorf("%s: %s has come to differ from the stack since the plan", m.Name(), c.Ref)
			}
		}
	}
	return nil
}
