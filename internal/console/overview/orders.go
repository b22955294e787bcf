package overview

import (
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// orderSubject splits "stack NAMESPACE/NAME", and finds the page of that in a target.
func orderSubject(o queue.ListedOrder) (kind, key, page string) {
	kind, key, _ = strings.Cut(o.Subject, " ")
	namespace, name, _ := strings.Cut(key, "/")
	if kind == "stack" {
		return "Stack", key, link.Stack(o.Target, namespace, name)
	}
	return "Release", key, link.Release(o.Target, namespace, name)
}

// OrderAlerts are about the work that a worker was left, and has failed at. What is the same on many targets is one.
func OrderAlerts(orders []queue.ListedOrder) (found []Alert) {
	first := map[[2]string]int{}
	for _, o := range orders {
		if o.Status != queue.Failed {
			continue
		}
		if i, seen := first[[2]string{o.Subject, o.Error}]; seen {
			found[i].Others++
			continue
		}
		a := Alert{Group: GroupFailures, Where: o.Target, At: o.Since, Why: "Its worker could not do what was left for it: " + o.Error}
		if o.Kind == queue.KindCatchUp {
			a.Why = "It could not catch up, and stays behind until the next apply: " + o.Error
		}
		a.Kind, a.Name, a.Link = orderSubject(o)
		first[[2]string{o.Subject, o.Error}], found = len(found), append(found, a)
	}
	return found
}

// catchUps has an activity for each stack or release that some targets have yet to catch up with.
func catchUps(orders []queue.ListedOrder) (all []Activity) {
	var firsts []queue.ListedOrder
	targets, seen := map[string][]string{}, map[[2]string]bool{}
	for _, o := range orders {
		if o.Kind != queue.KindCatchUp || o.Status != queue.Pending || seen[[2]string{o.Subject, o.Target}] {
			continue
		} else if targets[o.Subject] == nil {
			firsts = append(firsts, o)
		}
		targets[o.Subject], seen[[2]string{o.Subject, o.Target}] = append(targets[o.Subject], o.Target), true
	}
	for _, o := range firsts {
		a := Activity{Badge: Badge{Busy, "catching up"}, Actor: o.By, At: o.Since,
			What: "The last commit has yet to reach " + prose.Names(targets[o.Subject], partsInBrief)}
		a.Kind, a.Name, a.Link = orderSubject(o)
		all = append(all, a)
	}
	return all
}
