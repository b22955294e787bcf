package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// Activity is a change that has begun and not ended.
type Activity struct {
	Kind, Name, Where, Link string
	Badge                   Badge
	// What says how far it has come.
	What, Actor string
	At          time.Time
}

// Activities come newest first. A change to many clusters is one.
func (d *Delivery) Activities(orders []queue.ListedOrder, onHub bool) []Activity {
	all := catchUps(orders)
	for _, some := range [][]*Instance{d.Stacks, d.Releases} {
		for _, s := range some {
			if r := s.Rollout; r != nil && (r.Step != "" || r.Owing > 0 || r.Running) {
				all = append(all, s.rolloutActivity())
			} else if s.Running && s.Fleet == nil && (s.Unit == "" || !onHub) {
				all = append(all, Activity{Kind: "Release", Name: s.Key(), Where: s.Cluster, Link: link.Release(s.Cluster, s.Namespace, s.Name),
					Badge: s.Badge(), What: strings.TrimSuffix(fmt.Sprintf("Revision %d, of %s", s.Revision, s.Source), ", of "), At: s.Updated})
			}
		}
	}
	for _, r := range d.Rollouts {
		if !r.Status.Final() {
			all = append(all, Activity{Kind: "Rollout", Name: r.Name, Link: link.Page("rollouts", r.Name), Badge: d.RolloutBadge(r),
				What: prose.Count(r.Units, "unit") + atWave(r.Wave), Actor: r.Actor, At: r.CreatedAt})
		}
	}
	for _, c := range d.Clusters {
		for _, op := range cmp.Or(c.Machines, &inventory.Machines{}).Operations {
			all = append(all, Activity{Kind: "Operation", Name: op.Name, Where: c.Name, Link: link.With(link.Page("machines"), "cluster", c.Name),
				Badge: machineOperationBadge(op), What: fmt.Sprintf("%s, %d of %s done", op.Kind, op.Complete, prose.Count(op.Machines, "machine")),
				At: op.CreatedAt})
		}
	}
	slices.SortStableFunc(all, func(a, b Activity) int { return b.At.Compare(a.At) })
	return all
}

func (s *Instance) rolloutActivity() Activity {
	r, kind := s.Rollout, "Release"
	if s.Stack != nil {
		kind = "Stack"
	}
	return Activity{Kind: kind, Name: s.Key(), Link: s.RolloutLink(), Badge: FleetBadge(r).Doubted(Doubt(s.View)), Actor: r.Actor,
		What: fmt.Sprintf("Revision %d (%s) on %s%s", r.Revision, r.Description, prose.Count(r.Clusters, "cluster"), atWave(r.Wave)),
		At:   r.StartedAt}
}

func atWave(name string) string {
	if name == "" {
		return ""
	}
	return ", at wave " + name
}

func machineOperationBadge(op inventory.Operation) Badge {
	if op.Phase == "InProgress" {
		return Badge{Busy, "running"}
	}
	return Badge{idle, "waiting"}
}

// Freezes has a sentence for each reason for which some clusters are frozen.
func Freezes(clusters []inventory.Cluster) (lines []string) {
	var reasons []string
	frozen := map[string][]string{}
	for _, c := range clusters {
		if c.Releases == nil || c.Releases.Frozen == "" {
			continue
		}
		why := c.Releases.Frozen
		if frozen[why] == nil {
			reasons = append(reasons, why)
		}
		frozen[why] = append(frozen[why], c.Name)
	}
	for _, why := range reasons {
		if names := frozen[why]; len(names) == 1 {
			lines = append(lines, "Cluster "+names[0]+" is frozen by "+why)
		} else {
			lines = append(lines, "Clusters "+prose.Names(names, partsInBrief)+" are frozen by "+why)
		}
	}
	return prose.Abridged(lines, AlertsInBrief)
}
