package overview

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// StackGrid joins what a stack's home has decided with what each cluster says of its releases.
type StackGrid struct {
	// Rows are in the order of the graph, and Columns in that of the waves.
	Rows    []*StackRow
	Columns []*StackColumn
}

// StackRow is a release of a stack.
type StackRow struct {
	releases.Node
	// Name has the namespace only if another release has the same name.
	Name string
	// Badge is the gravest of its members'. Alike counts those that have it, and Amiss those that need a person.
	Badge                  Badge
	Alike, Amiss, Hotfixes int
	Members                []*StackMember
}

// StackColumn is a cluster of a stack.
type StackColumn struct {
	// Name is the console's if the cluster is Seen, and otherwise the author's.
	Name, Wave string
	Member     string
	Seen       bool
	View       inventory.View
	Amiss      int
	Members    []*StackMember
}

// StackMember is a release in a cluster.
type StackMember struct {
	FleetPart
	Column *StackColumn
	// Hotfix is set if it has been changed alone, since it ran the stack's revision Committed.
	Hotfix    bool
	Committed int
}

// Grid passes over a member that names no release of the graph, since a hub takes a report as it comes.
func (d *Directory) Grid(home *Instance, detail *inventory.StackDetail, clusters []inventory.Cluster) *StackGrid {
	g, here, waves := &StackGrid{Rows: rowsOf(detail.Graph)}, map[string][]*Instance{}, map[string]int{}
	index, _ := detail.Graph.Edges()
	for _, s := range d.Releases {
		if node, listed := index[s.Namespace+"/"+s.Name]; listed {
			if here[s.Cluster] == nil {
				here[s.Cluster] = make([]*Instance, len(g.Rows))
			}
			here[s.Cluster][node] = s
		}
	}
	for i, w := range detail.Waves {
		waves[w.Name] = i
	}
	lists := map[string]*inventory.Releases{}
	for _, c := range clusters {
		lists[c.Name] = c.Releases
	}
	for _, c := range detail.Clusters {
		name, wave := d.nameOf(c, home), inventory.WaveProgress{Name: c.Wave}
		if i, known := waves[c.Wave]; known {
			wave = detail.Waves[i]
		}
		list := cmp.Or(lists[name], &inventory.Releases{})
		column := &StackColumn{Name: cmp.Or(name, c.Name), Wave: c.Wave, Member: c.Member, Seen: name != "", View: list.View}
		whole := column.Seen && len(list.Warnings) == 0 && Doubt(list.View) == ""
		members, instances := make([]StackMember, len(c.Members)), here[name]
		for i, own := range c.Members {
			if own.Release < 0 || own.Release >= len(g.Rows) {
				continue
			}
			row, m := g.Rows[own.Release], &members[i]
			*m = StackMember{Column: column, Committed: own.Committed, FleetPart: FleetPart{Wave: c.Wave,
				Part: inventory.Part{Cluster: column.Name, Release: row.Release, Quiet: own.Quiet, LeftOut: own.LeftOut, Failed: own.Failed,
					Owes: own.Owes}}}
			if instances != nil {
				m.Here = instances[own.Release]
			}
			m.judge(home.Rollout, wave, own, whole)
			row.add(m)
		}
		g.Columns = append(g.Columns, column)
	}
	slices.SortStableFunc(g.Columns, func(a, b *StackColumn) int { return waves[a.Wave] - waves[b.Wave] })
	return g
}

func rowsOf(graph releases.Graph) (rows []*StackRow) {
	named := map[string]int{}
	for _, node := range graph {
		named[path.Base(node.Release)]++
	}
	for _, node := range graph {
		row := &StackRow{Node: node, Name: path.Base(node.Release), Badge: Badge{idle, "in no cluster"}}
		if named[row.Name] > 1 {
			row.Name = node.Release
		}
		rows = append(rows, row)
	}
	return rows
}

func (r *StackRow) add(m *StackMember) {
	if len(r.Members) == 0 || m.Badge.Tone > r.Badge.Tone {
		r.Badge, r.Alike = m.Badge, 0
	}
	if m.Badge == r.Badge {
		r.Alike++
	}
	if m.Badge.Tone >= Warn {
		r.Amiss++
		m.Column.Amiss++
	}
	if m.Hotfix {
		r.Hotfixes++
	}
	r.Members, m.Column.Members = append(r.Members, m), append(m.Column.Members, m)
}

// State says in how many clusters the release has its badge.
func (r *StackRow) State() string {
	if r.Alike == len(r.Members) {
		return r.Badge.Text
	}
	return fmt.Sprintf("%s in %s of %s", r.Badge.Text, prose.Number(r.Alike), prose.Number(len(r.Members)))
}

// judge shows a member's part in a rollout while that matters, and otherwise how it is faring. whole is set if
// all of its cluster is in sight, so that a release which is not listed there does not exist.
func (m *StackMember) judge(r *inventory.FleetRevision, w inventory.WaveProgress, own inventory.StackMember, whole bool) {
	m.Judge(r, w)
	m.Hotfix = m.Here != nil && m.Here.ChangedAlone(own.Committed)
	switch pending := r.Step != ""; {
	case m.Badge.Tone >= Busy:
	case pending && own.Role.Leaves():
		m.Badge = Badge{idle, "leaves at the commit"}
	case pending && !own.Quiet:
	case m.Here == nil && !whole:
		m.Badge = Badge{idle, "out of sight"}
	case m.Here == nil:
		m.Badge = Badge{idle, "not installed"}.Raised(own.Committed > 0)
	case own.Behind:
		m.Badge = Worst(m.Here.Alerts(), Badge{Warn, "behind"})
	default:
		m.Badge = m.Here.Badge()
	}
}

// ChangedAlone reports a member that has gone on from the revision that its stack has committed, and not by a later commit.
func (s *Instance) ChangedAlone(committed int) bool {
	return committed > 0 && s.Deployed > committed && (!s.byStack() || s.Deployed != s.Revision)
}

// Member returns what a stack's home knows of a release, or nil if that is none of its own.
func (d *Directory) Member(detail *inventory.StackDetail, s *Instance) *inventory.StackMember {
	node := slices.IndexFunc(detail.Graph, func(n releases.Node) bool { return n.Release == s.Key() })
	for _, c := range detail.Clusters {
		if node < 0 || !d.is(c, s.Cluster) {
			continue
		}
		if i := slices.IndexFunc(c.Members, func(m inventory.StackMember) bool { return m.Release == node }); i >= 0 {
			return &c.Members[i]
		}
	}
	return nil
}

// OutcomeBadge is that of a revision in a stack's history.
func OutcomeBadge(r inventory.StackRevision) Badge {
	if r.Status == releases.StatusAborted && r.AbortedBy == "" {
		return Badge{Bad, "failed"}
	} else if t, known := map[releases.Status]Tone{releases.StatusCommitted: Good, releases.StatusPending: Busy}[r.Status]; known {
		return Badge{t, string(r.Status)}
	}
	return Badge{idle, string(r.Status)}
}
