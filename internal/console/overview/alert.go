// Package overview judges what the console has read: the badge of each thing, and the alerts that need a person.
// It does no I/O, and may import the shapes of the inventory and of the hub's API.
package overview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/release"
)

// A group shows this many alerts on the first page, and all on its own.
const AlertsInBrief = 5

const (
	// Nothing clears a rollout that has failed, so it ages out.
	failureTime = 24 * time.Hour
	// StartTime is how long a seat's pod has to start, and a machine's agent to be seen.
	StartTime = 2 * time.Minute
)

// The groups, as the address names them.
const (
	GroupApprovals   = "approvals"
	GroupFailures    = "failures"
	GroupOwed        = "owed"
	GroupDrift       = "drift"
	GroupLeases      = "leases"
	GroupMachines    = "machines"
	GroupSeats       = "seats"
	GroupUnreachable = "unseen"
)

// Alert is something that will stay as it is until a person acts.
type Alert struct {
	Group string
	// Badge is for the thing that it is about, on the other pages.
	Badge Badge
	// Kind is such as "Release", and Where is a cluster or a target.
	Kind, Name, Where, Why, Link string
	// Command is the next step, where a page has none.
	Command string
	At      time.Time
	// Commit is set if it is about one that a follower has taken.
	Commit release.Commit
	// Others counts the further clusters in which it is the same.
	Others int
	// whole is set if it is about the rollout of a fleet or a stack, and not one cluster's part.
	whole bool
}

// command can be pasted into a shell, whatever its arguments hold.
func command(args ...string) string {
	words := []string{"lockstep"}
	for _, arg := range args {
		words = append(words, prose.ShellWord(arg))
	}
	return strings.Join(words, " ")
}

// ClusterAlerts are about the clusters, their machines, their stacks and their releases.
func (d *Delivery) ClusterAlerts(budgets []hubclient.Budget, onHub bool) (found []Alert) {
	for _, c := range d.Clusters {
		releases, machines := cmp.Or(c.Releases, &inventory.Releases{}), cmp.Or(c.Machines, &inventory.Machines{})
		a := Alert{Group: GroupUnreachable, Kind: "Cluster", Name: c.Name, Link: link.With(link.Page("matrix"), "cluster", c.Name),
			Command: command("doctor", "--context", c.Name)}
		switch {
		case Doubt(releases.View) != "":
			a.Why, a.At = Doubt(releases.View), AsOf(releases.View)
		case Doubt(machines.View) != "":
			a.Why, a.At = "Its machines are out of sight. "+Doubt(machines.View), AsOf(machines.View)
			a.Link = link.With(link.Page("machines"), "cluster", c.Name)
		case releases.Unreadable > 0:
			a.Why, a.Command = prose.Count(releases.Unreadable, "release")+" cannot be read", command("list", "-A", "--context", c.Name)
		}
		if a.Why != "" {
			found = append(found, a)
		}
		found = append(found, machineAlerts(c.Name, machines, budgets)...)
	}
	// On a hub, a unit's release has its alerts as the unit.
	own := slices.DeleteFunc(slices.Clone(d.Releases), func(s *Instance) bool { return s.Unit != "" && onHub })
	return append(found, releaseAlerts(slices.Concat(d.Stacks, own))...)
}
