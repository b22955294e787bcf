package overview

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
)

// Instance is a release in a cluster or, if Stack is set, a stack at its home. Its release then has only the names and the rollout.
type Instance struct {
	*inventory.Release
	Stack   *inventory.Stack
	Cluster string
	View    inventory.View
	// Home decides the fleet revision that its latest revision is part of. It is nil unless that is in sight.
	Home *Instance
	// MemberOf is the stack in sight that has this release, and this cluster.
	MemberOf *Instance
	// FailedIn names the clusters in which a home's rollout has failed.
	FailedIn []string

	standing, undone *Alert
}

// Kind is what a home's rollout is of, and names its pages.
func (s *Instance) Kind() string {
	if s.Stack != nil {
		return "stack"
	}
	return "fleet"
}

// RolloutLink is the page of a home's rollout.
func (s *Instance) RolloutLink() string {
	if s.Stack != nil {
		return link.Stack(s.Cluster, s.Namespace, s.Name)
	}
	return link.Fleet(s.Cluster, s.Namespace, s.Name)
}

// Uninstalled reports a stack of which only the ledger is left.
func (s *Instance) Uninstalled() bool {
	return s.Stack != nil && len(s.Stack.Releases) == 0 && s.Rollout.ID != "" && s.Rollout.Step == "" && s.Rollout.Owing == 0
}

// byStack reports a release whose latest revision is a stack's.
func (s *Instance) byStack() bool { return s.Fleet != nil && s.Fleet.Stack != "" }

// InstancesOf are a release in all the clusters. One cluster's is as its detail has it, which may be newer than the list.
func InstancesOf(clusters []inventory.Cluster, cluster string, detail *inventory.ReleaseDetail) (all []*Instance, own *Instance) {
	some := []inventory.Cluster{{Name: cluster, Releases: &inventory.Releases{View: detail.View, Items: []inventory.Release{detail.Release}}}}
	same := func(r inventory.Release) bool {
		return r.Namespace == detail.Release.Namespace && r.Name == detail.Release.Name
	}
	for _, c := range clusters {
		if c.Name == cluster || c.Releases == nil {
			continue
		}
		if i := slices.IndexFunc(c.Releases.Items, same); i >= 0 {
			some = append(some,
				inventory.Cluster{Name: c.Name, Releases: &inventory.Releases{View: c.Releases.View, Items: c.Releases.Items[i : i+1]}})
		}
	}
	all = NewDirectory(some).Releases
	return all, all[0]
}

// failedHere reports the cluster whose failure has stopped its fleet's rollout.
func (s *Instance) failedHere() bool {
	if s.Home != nil && s.Home.Stack != nil {
		return slices.ContainsFunc(s.Home.Rollout.Failed, func(p inventory.Part) bool {
			return p.Member == s.Fleet.Member && p.Release == s.Key()
		})
	}
	return s.Home != nil && slices.Contains(s.Home.FailedIn, s.Cluster)
}

// InPlace is the revision that the cluster runs, which is not the last commit in a canary. It is 0 if it runs none whole.
func (s *Instance) InPlace() int {
	if s.Fleet != nil && s.Fleet.Staged {
		return s.Revision
	} else if s.Begun() {
		return 0
	}
	return s.Deployed
}

// Begun reports a revision that has made changes which are neither committed nor undone.
func (s *Instance) Begun() bool {
	return s.Status == "pending" && (s.Fleet == nil || s.Fleet.Begun) || s.Status == "failed" && !s.Reverted
}

// Runs says in a few words what is in the cluster.
func (s *Instance) Runs() string {
	if whole := s.InPlace(); whole > 0 {
		return fmt.Sprint("rev ", whole)
	} else if !s.Begun() {
		return "nothing"
	}
	part := fmt.Sprint("part of rev ", s.Revision)
	if s.Overtook > 0 {
		part = fmt.Sprintf("what revs %d and %d have changed", s.Overtook, s.Revision)
	}
	if s.Deployed > 0 {
		part += fmt.Sprint(", over rev ", s.Deployed)
	}
	return part
}

// Doubt says why what is shown of a cluster may be out of date, if it may.
func Doubt(v inventory.View) string {
	switch {
	case v.Error != "":
		return "It cannot be read: " + v.Error
	case v.Stale && v.Reporter != "":
		return "Its " + v.Reporter + " has stopped reporting"
	case v.Stale:
		return "It has not answered lately"
	}
	return ""
}

// AsOf is the time of the oldest knowledge in a view. It is zero if there is none.
func AsOf(v inventory.View) time.Time {
	if v.CheckedAt.IsZero() && (v.Error == "" || v.Reporter == "") {
		return v.ReportedAt
	}
	return v.CheckedAt
}

// Caveats say which releases a page may lack, as their cluster's reader cannot see them, and the doubts too if withDoubts is set.
func Caveats(clusters []inventory.Cluster, withDoubts bool) (notes []string) {
	for _, c := range clusters {
		if c.Releases == nil {
			continue
		}
		if withDoubts && Doubt(c.Releases.View) != "" {
			notes = append(notes, "Cluster "+c.Name+" shows what was last known. "+Doubt(c.Releases.View))
		}
		for _, warning := range c.Releases.Warnings {
			notes = append(notes, "Cluster "+c.Name+" is only partly in sight. "+prose.Sentence(warning))
		}
	}
	return prose.Abridged(notes, AlertsInBrief)
}
