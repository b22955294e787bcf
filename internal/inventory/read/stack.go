package read

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxChanges bounds the releases that one revision of a stack's history names.
const maxChanges = 50

// stackDetail is nil if the cluster has neither a revision of the stack nor a follower that is alive.
func (t *Tracker) stackDetail(ctx context.Context, name release.OwnedBy, e *entry) (*inventory.StackDetail, error) {
	if e.ledger == nil {
		e.ledger = t.cluster.InspectStack(name.Namespace, name.Release)
	}
	for again := false; ; again = true {
		// A process takes the lock before it writes the ledger, and frees it after. So the lock is read on both sides.
		locked := again && e.ledger.Locked(ctx)
		ledger, err := e.ledger.Ledger(ctx)
		if err != nil {
			return nil, err
		} else if ledger.Last() == nil {
			return t.unapplied(ctx, name), nil
		}
		rollout, owed := rolloutOf(ledger, ledger.Debts(), t.options.Now())
		rollout.Running = needsProcess(rollout) && (locked || e.ledger.Locked(ctx))
		if rollout.Running || !needsProcess(rollout) || again {
			d := describeStack(name, ledger, rollout, owed)
			d.Stack.Follower = t.follower(ctx, name)
			return fitStack(d), nil
		}
	}
}

func (t *Tracker) follower(ctx context.Context, name release.OwnedBy) *inventory.Follower {
	// Someone who may not read Leases still gets the rest.
	follower, _ := following.Lease{Client: t.cluster.Client(), Namespace: name.Namespace, Stack: name.Release}.Read(ctx)
	return Follower(follower)
}

func (t *Tracker) unapplied(ctx context.Context, name release.OwnedBy) *inventory.StackDetail {
	follower := t.follower(ctx, name)
	if follower == nil || follower.Leader == "" {
		return nil
	}
	return fitStack(&inventory.StackDetail{Stack: inventory.Stack{Namespace: name.Namespace, Name: name.Release, Follower: follower}})
}

// describeStack needs no redactor, since a stack's ledger is written without its members' secrets.
func describeStack(
	name release.OwnedBy, ledger *releases.Ledger, r *inventory.FleetRevision, owed map[string]string,
) *inventory.StackDetail {
	last, committed := ledger.Last(), ledger.Members()
	r.Cause = clip(r.Cause, maxLine)
	d := &inventory.StackDetail{Stack: inventory.Stack{Namespace: name.Namespace, Name: name.Release, Rollout: *r},
		Waves: wavesOf(last, nil), History: stackHistory(ledger)}
	if applied := ledger.Latest(func(r *releases.Revision) bool { return r.Source.Location != "" }); applied != nil {
		d.Stack.File = clip(applied.Source.Location, maxLine)
	}
	parts := slices.DeleteFunc(slices.Clone(last.Parts), func(p releases.Part) bool {
		_, belongs := committed[p.ID]
		return p.Role.Leaves() && !belongs && owed[p.ID] == ""
	})
	present := map[string]bool{}
	for _, p := range parts {
		present[p.Release] = true
	}
	d.Graph = last.Graph.Only(present)
	if len(d.Graph) > inventory.MaxGraph {
		d.Graph = d.Graph[:inventory.MaxGraph]
		d.Warnings = append(d.Warnings, "only its first "+prose.Count(inventory.MaxGraph, "release")+" fit here; `lockstep status` lists all")
	}
	index, _ := d.Graph.Edges()
	d.Stack.Releases, d.Clusters = slices.Sorted(maps.Keys(index)), clustersOf(parts, index, committed, owed)
	d.Stack.Clusters, d.Stack.Rollout.Contexts = namesOf(last)
	d.Stack.Waves = stackWaves(d)
	if current := ledger.Current(); current != nil {
		d.Stack.Committed = inventory.StackVersion{Revision: current.Number, Commit: cmp.Or(current.Commit.ID, current.Source.GitCommit)}
	}
	if gone := departed(last, committed); gone != nil {
		d.Warnings = append(d.Warnings, "the stack no longer lists "+prose.Names(gone, maxNamed)+", where its releases stay as they were")
	}
	return d
}

func stackWaves(d *inventory.StackDetail) (waves []inventory.StackWave) {
	for _, w := range d.Waves {
		wave := inventory.StackWave{Name: w.Name, Passed: w.Passed}
		for _, c := range d.Clusters {
			if c.Wave == w.Name {
				wave.Clusters = append(wave.Clusters, inventory.StackCluster{Name: c.Name, Member: c.Member, Behind: c.Behind})
			}
		}
		if wave.Clusters != nil {
			waves = append(waves, wave)
		}
	}
	return waves
}

func clustersOf(
	parts []releases.Part, index map[string]int, committed map[string]releases.Part, owed map[string]string,
) (clusters []inventory.StackCluster) {
	places := map[string]int{}
	for _, p := range parts {
		if _, known := places[p.Cluster]; !known {
			places[p.Cluster] = len(clusters)
			clusters = append(clusters, inventory.StackCluster{Name: p.Cluster, Member: memberOf(p.ClusterID()), Wave: p.Wave})
		}
		if node, shown := index[p.Release]; shown {
			c, before := &clusters[places[p.Cluster]], committed[p.ID]
			c.Behind = c.Behind || before.Behind || p.ID == ""
			c.Members = append(c.Members, inventory.StackMember{Release: node, Committed: before.Revision, Behind: before.Behind, Role: p.Role,
				Quiet: p.Quiet, LeftOut: p.LeftOut != "", Failed: p.Failed, Owes: owed[p.ID]})
		}
	}
	return clusters
}

// namesOf gives what tells a revision's clusters from others, and their contexts if a command must name them.
func namesOf(r *releases.Revision) (members, contexts []string) {
	seen := map[string]bool{}
	for _, p := range r.Parts {
		if seen[p.Cluster] {
			continue
		}
		seen[p.Cluster] = true
		if p.ID != "" {
			members = append(members, memberOf(p.ClusterID()))
		}
		if r.Unlisted {
			contexts = append(contexts, p.Cluster)
		}
	}
	if len(contexts) > maxNamed {
		contexts = []string{"EACH-CONTEXT"}
	}
	return members, contexts
}

// departed names the clusters that have members, and that the last revision does not list.
func departed(last *releases.Revision, committed map[string]releases.Part) []string {
	listed, gone := map[string]bool{}, map[string]bool{}
	for _, p := range last.Parts {
		listed[p.ClusterID()] = true
	}
	for _, p := range committed {
		if !listed[p.ClusterID()] {
			gone[p.Cluster] = true
		}
	}
	return slices.Sorted(maps.Keys(gone))
}

func stackHistory(ledger *releases.Ledger) (history []inventory.StackRevision) {
	// Who belonged is unknown until a commit tells, if the first revisions are no longer kept.
	belongs, complete := map[string]bool{}, ledger.Revisions[0].Number == 1
	for _, r := range ledger.Revisions {
		changes := changesOf(r, func(p releases.Part) bool { return complete && !belongs[p.ID] })
		shown, commit := min(len(changes), maxChanges), commitOf(r.Commit)
		history = append(history, inventory.StackRevision{Number: r.Number, Status: r.Status, Description: clip(r.Description, maxLine),
			Actor: r.Actor, StartedAt: r.StartedAt.UTC(), FinishedAt: r.FinishedAt.UTC(), Dirty: r.Source.GitDirty,
			Commit: cmp.Or(commit.ID, r.Source.GitCommit), Author: commit.Author, Subject: commit.Subject,
			Cause: clip(r.Cause, maxLine), AbortedBy: r.AbortedBy, Approvals: r.Approvals, Changes: changes[:shown], More: len(changes) - shown})
		if r.Status != releases.StatusCommitted {
			continue
		}
		for _, p := range r.Parts {
			if p.LeftOut == "" {
				belongs[p.ID] = !p.Role.Leaves()
			}
		}
		complete = true
	}
	slices.Reverse(history)
	return history
}

func changesOf(r *releases.Revision, isNew func(releases.Part) bool) (changes []inventory.StackChange) {
	places := map[[2]string]int{}
	for _, p := range r.Parts {
		action := "change"
		switch {
		case p.LeftOut != "":
			continue
		case p.Role == releases.RoleRemoved:
			action = "uninstall"
		case p.Role == releases.RoleDisowned:
			action = "disown"
		case isNew(p) && p.Joined != 0:
			action = "join"
		case p.Quiet:
			continue
		case isNew(p):
			action = "install"
		}
		key := [2]string{p.Release, action}
		if _, known := places[key]; !known {
			places[key], changes = len(changes), append(changes, inventory.StackChange{Release: p.Release, Action: action})
		}
		c := &changes[places[key]]
		c.Clusters, c.Failed = c.Clusters+1, c.Failed || p.Failed
	}
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(changes, func(a, b inventory.StackChange) int { return cmp.Compare(rank[a.Failed], rank[b.Failed]) })
	return changes
}

// fitStack brings a detail within its limit, giving up what tells least first, and sets its digest.
func fitStack(d *inventory.StackDetail) *inventory.StackDetail {
	if size(d.Graph) > inventory.MaxStackDetail/4 {
		for i := range d.Graph {
			d.Graph[i].Needs = nil
		}
		d.Warnings = append(d.Warnings, "what its releases need does not fit here; its file has that")
	}
	clusters, history := len(d.Clusters), len(d.History)
	// The rest of the limit is for the digest and the warning.
	const room = inventory.MaxStackDetail - 1<<10
	for size(d) > room && len(d.Clusters)+len(d.History) > 0 {
		if len(d.History) > 1 || len(d.Clusters) == 0 {
			d.History = d.History[:len(d.History)/2]
		} else {
			d.Clusters = d.Clusters[:len(d.Clusters)/2]
		}
	}
	if len(d.Clusters) < clusters || len(d.History) < history {
		d.Warnings = append(d.Warnings,
			fmt.Sprintf("only %d of %d clusters and %d of %d revisions fit here; `lockstep status` and `lockstep history` list all",
				len(d.Clusters), clusters, len(d.History), history))
	}
	d.Stack.Digest = inventory.Digest(d)
	return d
}
