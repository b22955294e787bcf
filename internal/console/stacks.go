package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// stacksTried bounds those whose members a release's page reads.
const stacksTried = 5

// stackView is what a stack's pages share.
type stackView struct {
	*fleetView
	Grid *overview.StackGrid
	// Tab is the last part of the page's path, or empty for the graph.
	Tab string

	detail *inventory.StackDetail
}

func openStack(v *visit, tab string) (*stackView, error) {
	page, err := findStack(v, v.Get("cluster"), v.Get("namespace"), v.Get("name"))
	if err != nil {
		return nil, err
	}
	page.Tab = tab
	page.judge(v)
	return page, nil
}

func findStackRollout(v *visit, cluster, namespace, name string) (*fleetView, error) {
	page, err := findStack(v, cluster, namespace, name)
	if err != nil {
		return nil, err
	}
	return page.fleetView, nil
}

var errNoStack = web.Refusal(http.StatusNotFound, "No such stack is known in that cluster, or its home is not in sight.")

func findStack(v *visit, cluster, namespace, name string) (*stackView, error) {
	if cluster == "" || namespace == "" || name == "" {
		return nil, errNoRelease
	}
	clusters, err := v.clusters()
	if err != nil {
		return nil, err
	}
	home := overview.FindStack(clusters, cluster, namespace+"/"+name)
	if home == nil {
		return nil, errNoStack
	}
	detail, err := v.stack(home)
	if err != nil {
		return nil, err
	}
	clusters = withDetail(clusters, home.Cluster, detail.View, func(list *inventory.Releases) {
		list.Stacks = slices.Clone(list.Stacks)
		list.Stacks[slices.IndexFunc(list.Stacks, func(s inventory.Stack) bool { return s.Key() == home.Stack.Key() })] = detail.Stack
	})
	all := overview.NewDirectory(clusters)
	home = all.Stack(home.Cluster, home.Key())
	if home == nil {
		return nil, errNoStack
	}
	page := &stackView{fleetView: &fleetView{FleetRevision: home.Rollout, Home: home, Warnings: detail.Warnings, members: map[string]string{}},
		Grid: all.Grid(home, &detail, clusters), detail: &detail}
	page.arrange()
	page.noteFreezes(clusters)
	return page, nil
}

// arrange gives the rollout the members that it is about, and those whose health has failed it.
func (page *stackView) arrange() {
	byWave := map[string][]overview.FleetPart{}
	for _, c := range page.Grid.Columns {
		needed := false
		for _, m := range c.Members {
			if !m.Quiet || m.Failed {
				byWave[c.Wave], needed = append(byWave[c.Wave], m.FleetPart), needed || !m.LeftOut
			}
		}
		if c.Seen {
			page.members[c.Member] = c.Name
		} else if slices.ContainsFunc(c.Members, func(m *overview.StackMember) bool { return !m.LeftOut }) {
			page.absent = append(page.absent, c.Name)
		}
		if !c.Seen && needed {
			page.Unseen++
		} else if c.Seen && c.Name != page.Home.Cluster {
			page.others = append(page.others, c.Name)
		}
	}
	for _, w := range page.detail.Waves {
		page.addWave(w, byWave[w.Name])
	}
}

// judge lets the badge say what is amiss with any member, though the rollout was not about it.
func (page *stackView) judge(v *visit) {
	page.fleetView.judge(v)
	page.Badge = page.Badge.Muted(slices.ContainsFunc(page.Grid.Rows, func(r *overview.StackRow) bool { return r.Amiss > 0 }))
}

// selects is the filter of members that the graph and the grid share.
func (v *visit) selects(m *overview.StackMember) bool {
	return v.matches(m.Release) && m.Badge.Matches(v.Get("state")) && (v.Get("hotfixes") == "" || m.Hotfix) &&
		strings.Contains(m.Column.Name, v.Get("in")) && v.allows("wave", m.Wave)
}

// narrowed reports an address with a filter, beside the names of the stack.
func narrowed(v address) bool {
	return v.Get("q")+v.Get("state")+v.Get("hotfixes")+v.Get("in")+v.Get("wave")+v.Get("release") != ""
}

func stackHistoryPage(v *visit) (any, error) {
	found, err := openStack(v, "history")
	if err != nil {
		return nil, err
	}
	history := slices.DeleteFunc(slices.Clone(found.detail.History), func(r inventory.StackRevision) bool {
		texts := []string{r.Actor, r.Description, r.Commit, r.Author, r.Subject}
		for _, c := range r.Changes {
			texts = append(texts, c.Release)
		}
		return !v.matches(texts...)
	})
	return struct {
		*stackView
		History listing[inventory.StackRevision]
	}{found, listingOf(v, history)}, nil
}

// Before is the commit that was in place when a revision began, or 0 if that is not known.
func (page *stackView) Before(number int) int {
	for _, r := range page.detail.History {
		if r.Number < number && r.Status == releases.StatusCommitted {
			return r.Number
		}
	}
	return 0
}

// membership is what a release's page says of its stack.
type membership struct {
	// Stack is NAMESPACE/NAME. Link is empty unless its home is in sight.
	Stack, Home, Link string
	// Committed is the release's revision that the stack has, and Hotfix is set if the release has gone on alone.
	Committed int
	Hotfix    bool
}

// membershipOf asks the homes, since a record does not say that its release has joined unchanged, or has been let go.
func membershipOf(v *visit, all *overview.Directory, s *overview.Instance, history []inventory.Revision) *membership {
	homes := all.MayHave(s)
	for _, home := range homes[:min(len(homes), stacksTried)] {
		found := &membership{Stack: home.Key(), Home: home.Cluster, Link: link.With(link.Page("stack"),
			"cluster", home.Cluster, "namespace", home.Namespace, "name", home.Name, "release", s.Key())}
		detail, err := v.stack(home)
		if err != nil && home == s.MemberOf {
			return found
		} else if own := all.Member(&detail, s); own != nil {
			found.Committed, found.Hotfix = own.Committed, s.ChangedAlone(own.Committed)
			return found
		}
	}
	i := slices.IndexFunc(history, func(r inventory.Revision) bool { return r.Fleet != nil })
	last := s.Fleet
	if i >= 0 {
		last = cmp.Or(last, history[i].Fleet)
	}
	if last == nil || last.Stack == "" || all.Stack(s.Cluster, last.Stack) != nil {
		return nil
	}
	return &membership{Stack: last.Stack, Home: last.Home}
}
