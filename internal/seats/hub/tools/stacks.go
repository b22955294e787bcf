package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	seathub "github.com/lockstep-fleet/lockstep/internal/seats/hub"
)

// maxNamed bounds a list of names.
const maxNamed = 10

var homeParameter = parameter{"cluster?", "string", "The stack's home, if several stacks have its name."}

func (p *Plugin) stackTools() []seathub.Tool {
	return []seathub.Tool{
		tool("query_stacks", seats.ClusterRead, fmt.Sprintf("List up to %d stacks, each with its home, latest rollout and follower.", maxRows)+
			reported, p.queryStacks, clustersParameter, offsetParameter),
		tool("stack_status", seats.ClusterRead, "Give a stack's latest rollout, with what it waits for or why it failed, its follower, waves, "+
			"releases and history, and the clusters where a release has failed or is behind. "+
			"For health and drift, use query_releases."+reported, p.stackStatus,
			parameter{"stack", "string", "NAME or NAMESPACE/NAME."}, homeParameter),
	}
}

// homed is a stack, and the cluster that has reported it.
type homed struct {
	inventory.Stack
	home string
}

func (s homed) key() string { return s.Namespace + "/" + s.Name }

// stacksOf leaves out the ledgers of former homes: those that share a cluster with a later one of the same stack.
func stacksOf(clusters []inventory.Cluster) (stacks []homed) {
	var all []homed
	for _, c := range clusters {
		for _, s := range c.Releases.Stacks {
			all = append(all, homed{s, c.Name})
		}
	}
	slices.SortStableFunc(all, func(a, b homed) int {
		return cmp.Or(cmp.Compare(a.key(), b.key()), b.Rollout.Revision-a.Rollout.Revision)
	})
	taken := map[[2]string]bool{}
	for _, s := range all {
		if !slices.ContainsFunc(s.Clusters, func(member string) bool { return taken[[2]string{s.key(), member}] }) {
			stacks = append(stacks, s)
		}
		for _, member := range s.Clusters {
			taken[[2]string{s.key(), member}] = true
		}
	}
	return stacks
}

type stackArguments struct {
	Stack   string `json:"stack"`
	Cluster string `json:"cluster"`
}

// stacksNamed refuses if there is none.
func (p *Plugin) stacksNamed(ctx context.Context, c *seathub.Call, in stackArguments) ([]homed, error) {
	if err := catalog.CheckLine("stack", cmp.Or(in.Stack, "\n"), maxName); err != nil {
		return nil, err
	}
	clusters, err := p.clusters(ctx, c, in.Cluster)
	found := slices.DeleteFunc(stacksOf(clusters), func(s homed) bool { return s.Name != in.Stack && s.key() != in.Stack })
	if err == nil && len(found) == 0 {
		err = catalog.NotFound("no cluster that %s may read has reported a stack %s; it needs %s on the stack's home",
			c.Actor, in.Stack, seats.ClusterRead)
	}
	return found, err
}

func ambiguous(stacks []homed) error {
	var names []string
	for _, s := range stacks {
		names = append(names, s.key()+" in "+s.home)
	}
	return api.Invalid("stack", "could be %s; give its cluster, or its NAMESPACE/NAME", prose.Names(names, maxNamed))
}

type stackQuery struct {
	Cluster string `json:"cluster"`
	Offset  int    `json:"offset"`
}

func (p *Plugin) queryStacks(ctx context.Context, c *seathub.Call, in stackQuery) (any, error) {
	clusters, err := p.clusters(ctx, c, in.Cluster)
	if err != nil {
		return nil, err
	}
	var rows []object
	for _, s := range stacksOf(clusters) {
		r := s.Rollout
		row := object{"stack": s.key(), "home": s.home, "releases": len(s.Releases), "clusters": r.Clusters, "revision": r.Revision,
			"status": r.Status, "running": r.Running, "waits": note(r.Waits), "cause": note(r.Cause)}
		if f := s.Follower; f != nil {
			head := cmp.Or(f.Head, &inventory.CommitStanding{})
			row["follower"] = object{"repository": note(f.Repository), "alive": f.Leader != "", "problem": note(f.Problem),
				"commit": head.Commit.ID, "state": head.State, "cause": note(head.Cause)}
		}
		rows = append(rows, row)
	}
	return page("stacks", rows, in.Offset, clusters)
}

func (p *Plugin) stackStatus(ctx context.Context, c *seathub.Call, in stackArguments) (any, error) {
	found, err := p.stacksNamed(ctx, c, in)
	if err != nil {
		return nil, err
	} else if len(found) > 1 {
		return nil, ambiguous(found)
	}
	s := found[0]
	d, err := p.reports.Stack(ctx, identity(c, seats.ClusterRead), s.home, s.Namespace, s.Name)
	if err != nil {
		return nil, err
	}
	amiss := clustersAmiss(d)
	releases, clusters := fit(d.Graph, 2*maxAside), fit(amiss, maxListed)
	history := fit(d.History[:min(len(d.History), maxHistory)], 2*maxAside)
	return object{"stack": s.key(), "home": s.home, "view": d.View, "file": d.Stack.File, "rollout": d.Stack.Rollout,
		"follower": d.Stack.Follower, "waves": withoutParts(d.Waves), "releases": releases, "clusters": clusters,
		"clustersTotal": len(d.Clusters), "history": history, "warnings": fit(d.Warnings, maxAside),
		"truncated": len(releases) < len(d.Graph) || len(clusters) < len(amiss) || len(history) < len(d.History)}, nil
}

// clustersAmiss names, by cluster, the releases that are not in order. Clusters with a failure come first.
func clustersAmiss(d *inventory.StackDetail) []object {
	var failed, others []object
	for _, c := range d.Clusters {
		names := map[string][]string{}
		for _, m := range c.Members {
			for state, is := range map[string]bool{"failed": m.Failed, "leftOut": m.LeftOut, "behind": m.Behind, "owing": m.Owes != ""} {
				if is && m.Release >= 0 && m.Release < len(d.Graph) {
					names[state] = append(names[state], d.Graph[m.Release].Release)
				}
			}
		}
		row := object{"cluster": c.Name, "wave": c.Wave}
		for state, releases := range names {
			row[state] = prose.First(releases, maxNamed)
		}
		if names["failed"] != nil {
			failed = append(failed, row)
		} else if len(names) > 0 {
			others = append(others, row)
		}
	}
	return append(failed, others...)
}
