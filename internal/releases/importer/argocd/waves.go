package argocd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// planWaves turns the steps of a rolling sync into waves, where they order clusters. A stack has one such order.
func (r *reader) planWaves(sets []*node) {
	var leader *node
	var stepOf map[string]int
	for _, n := range sets {
		own := n.clusterSteps()
		switch {
		case len(own) > 1 && leader == nil && n.ordersClusters(own):
			leader, stepOf = n, own
		case len(own) > 1 && n.ordersClusters(own) && !maps.Equal(own, stepOf):
			n.leave("its steps order the clusters otherwise than those of %s, which are the stack's waves", leader.from.Object)
		}
	}
	if leader == nil {
		return
	}
	steps, used := leader.set.Steps(), map[int]bool{}
	name := func(step int) string {
		switch {
		case step == len(steps):
			return "manual"
		case step > len(steps):
			return "rest"
		}
		return fmt.Sprint("step-", step+1)
	}
	for i, c := range r.platform.Clusters {
		step, has := stepOf[c.Name]
		if !has {
			step = len(steps) + 1
		}
		used[step], r.platform.Clusters[i].Labels = true, map[string]string{"wave": name(step)}
	}
	for _, step := range slices.Sorted(maps.Keys(used)) {
		// Argo CD leaves to a person what no step selects, and a step whose maxUpdate is 0.
		wave := importer.Wave{Name: name(step), Selector: "wave=" + name(step), Approval: step == len(steps)}
		if step < len(steps) && steps[step].MaxUpdate != nil {
			switch most := steps[step].MaxUpdate.String(); most {
			case "0", "0%":
				wave.Approval = true
			case "100%":
			default:
				wave.MaxParallel = most
			}
		}
		r.platform.Waves = append(r.platform.Waves, wave)
	}
	leader.leave("its steps are the waves of the whole stack, so they order the other releases too")
}

// clusterSteps returns the first step that reaches each cluster.
func (n *node) clusterSteps() map[string]int {
	first, several := map[string]int{}, false
	for _, child := range n.children {
		if child.dropped || child.app == nil {
			continue
		}
		cluster, step := n.tree.clusterOf(child.app), n.set.StepOf(child.Metadata.Labels)
		earlier, has := first[cluster]
		several = several || has && earlier != step
		if !has || step < earlier {
			first[cluster] = step
		}
	}
	if several {
		n.leave("within a cluster its steps are needs; they do not wait for other clusters or a person, and maxUpdate does not limit them")
	}
	return first
}

func (n *node) ordersClusters(stepOf map[string]int) bool {
	used := slices.Compact(slices.Sorted(maps.Values(stepOf)))
	return len(used) > 1 || used[0] < len(n.set.Steps()) && n.set.Steps()[used[0]].MaxUpdate != nil
}
