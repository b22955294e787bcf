package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
)

// fleetRow is the latest rollout of a release or a stack, at its home.
type fleetRow struct {
	*overview.Instance
	Badge overview.Badge
}

// fleetRollouts puts those that matter first. homes are the releases, or the stacks, as kind says.
func fleetRollouts(v *visit, kind string, homes, all []*overview.Instance) (rows []fleetRow) {
	amiss := map[*overview.Instance]overview.Badge{}
	for _, s := range all {
		if home := cmp.Or(s.Home, s.MemberOf); home != nil && home.Kind() == kind {
			amiss[home] = overview.Worst(s.Alerts(), amiss[home]).Doubted(overview.Doubt(s.View))
		}
	}
	for _, s := range homes {
		if s.Rollout == nil || s.Uninstalled() || !v.matches(s.Key(), s.Rollout.Actor, s.Rollout.Description, s.Rollout.Commit.Author) {
			continue
		}
		trouble := overview.Worst(s.RolloutAlerts(), amiss[s]).Doubted(overview.Doubt(s.View))
		b := overview.FleetBadge(s.Rollout)
		if b.Tone < overview.Warn && trouble.Tone >= overview.Warn {
			b = trouble.Tone.Badge(b.Text + ", now " + trouble.Text)
		}
		if b = b.Matched(trouble.Tone >= overview.Warn); b.Matches(v.Get("state")) {
			rows = append(rows, fleetRow{s, b})
		}
	}
	slices.SortStableFunc(rows, func(a, b fleetRow) int {
		return cmp.Or(int(b.Badge.Tone-a.Badge.Tone), b.Rollout.StartedAt.Compare(a.Rollout.StartedAt))
	})
	return rows
}

type fleetWave struct {
	inventory.WaveProgress
	overview.Progress[overview.FleetPart]
}

// fleetView is the latest rollout of a fleet, or of a stack.
type fleetView struct {
	*inventory.FleetRevision
	Home     *overview.Instance
	Warnings []string
	// Stages are the waves while it is pending. Listed then has one wave's clusters, and later all.
	Stages []fleetWave
	Listed listing[overview.FleetPart]
	// Command is the next step, for someone without the buttons.
	Command string
	May     rights
	// Review is set on the page that has the button to approve.
	Review  *review
	Outlook *outlook
	Freezes []string
	// Job is nil unless the visitor may steer. Taken is set from an order until the home shows work on it.
	Job   *job
	Taken bool
	Badge overview.Badge
	// Unseen counts the clusters that the console does not have.
	Unseen int
	// Changes are those of the clusters that a pending rollout has yet to reach.
	Changes listing[*change]

	parts []overview.FleetPart
	// others names the clusters in sight that take part, beside the home, and absent those that are not in sight.
	others, absent []string
	frozen         []string
	// members has the names of those in sight, by what their records call them.
	members map[string]string
}

func fleetPage(v *visit) (any, error) {
	page, err := findFleet(v, v.Get("cluster"), v.Get("namespace"), v.Get("name"))
	if err != nil {
		return nil, err
	}
	page.judge(v)
	page.compare(v, "")
	listed := slices.DeleteFunc(slices.Clone(page.parts), func(p overview.FleetPart) bool {
		return page.Step != "" && p.Wave != v.Get("wave")
	})
	page.Listed = listingOf(v, listed)
	return page, nil
}

// judge says how the rollout stands, and what comes next.
func (page *fleetView) judge(v *visit) {
	if overview.Stalled(page.Home.Release) {
		page.Command = page.Home.StandingAlert().Command
	} else if len(page.Home.FailedIn) > 0 {
		page.Command = page.Home.UndoneAlert().Command
	}
	page.May, page.Job = v.rightsOn(page.InSight()), v.jobOf(page.order(""))
	if page.Job != nil && page.Cause != "" && !page.Job.rollback {
		// The home's own account says it already.
		page.Job.Failure = ""
	}
	amiss := slices.ContainsFunc(page.parts, func(p overview.FleetPart) bool { return p.Badge.Tone >= overview.Warn })
	page.Badge = overview.FleetBadge(page.FleetRevision).Muted(amiss).Doubted(overview.Doubt(page.Home.View))
	page.Taken = page.Job != nil && page.Job.Busy > 0 && !page.Running
	if page.Taken {
		page.Badge = overview.Busy.Badge("working")
	}
	page.Outlook = page.outlook(v)
}

// compare reads the changes that a parked rollout has yet to make, to one release of a stack if that is named.
func (page *fleetView) compare(v *visit, release string) {
	if release == "" {
		page.Review = page.review(v)
	}
	if page.Review == nil && page.Step != "" && !page.Running {
		ahead := slices.DeleteFunc(slices.Clone(page.parts), func(p overview.FleetPart) bool {
			return p.Done || p.LeftOut || p.Quiet || release != "" && p.Release != release
		})
		page.Changes = changesOf(v, ahead, func(p overview.FleetPart) change { return clusterChange(v, page.FleetRevision, p) })
	}
}

// At is the address of a page about the rollout, such as "diff". An empty name gives the first.
func (page *fleetView) At(name string, pairs ...any) string {
	home := page.Home
	return link.With(link.Page(strings.Fields(home.Kind()+" "+name)...),
		append([]any{"cluster", home.Cluster, "namespace", home.Namespace, "name", home.Name}, pairs...)...)
}

// State stands for what makes a rollout fit to go on, or not: its step, and the clusters that have failed.
func (page *fleetView) State() string {
	state := []string{string(page.Step)}
	for _, p := range page.parts {
		if p.Badge.Tone == overview.Bad {
			state = append(state, p.Cluster+p.Release)
		}
	}
	return web.StateDigest(state)
}

// Losses say what undoing a pending rollout does in each cluster that it has reached.
func (page *fleetView) Losses() (lines []string) {
	for _, p := range page.parts {
		if p.Here == nil || p.Here.Fleet == nil || p.Here.Fleet.ID != page.ID || !p.Here.Begun() {
			continue
		}
		line := fmt.Sprintf("%s goes back to its revision %d.", p.Place(), p.Here.Deployed)
		if p.Here.Deployed == 0 && p.Release != "" {
			line = p.Place() + " has no earlier revision, so it is removed."
		} else if p.Here.Deployed == 0 {
			line = p.Here.Cluster + " has no earlier revision, so the release is removed from it."
		}
		if len(p.Here.Created) > 0 {
			line += fmt.Sprintf(" In %s it deletes %s, but for those that hold data or are marked to stay.",
				p.Here.Cluster, strings.Join(p.Here.Created, ", "))
		}
		lines = append(lines, line)
	}
	return prose.Abridged(lines, lossesInBrief)
}

func findFleet(v *visit, cluster, namespace, name string) (*fleetView, error) {
	if cluster == "" || namespace == "" || name == "" {
		return nil, errNoRelease
	}
	clusters, err := v.clusters()
	if err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(overview.NewDirectory(clusters).Releases, func(s *overview.Instance) bool {
		return s.Namespace != namespace || s.Name != name
	})
	home, err := homeAmong(all, cluster)
	if err != nil {
		return nil, err
	}
	detail, err := v.release(home.Cluster, namespace, name)
	if err != nil {
		return nil, err
	} else if detail.Release.Rollout == nil {
		return nil, errNoFleet
	}
	all, home = overview.InstancesOf(clusters, home.Cluster, &detail)
	page := &fleetView{FleetRevision: home.Rollout, Home: home, Warnings: detail.Warnings, members: map[string]string{}}
	page.arrange(detail.Waves, all, clusters)
	page.noteFreezes(clusters)
	return page, nil
}

var errNoFleet = web.Refusal(http.StatusNotFound, "No fleet's rollout of that release is known in that cluster.")

// homeAmong goes by name last, since another machine may have other names for the clusters.
func homeAmong(all []*overview.Instance, cluster string) (*overview.Instance, error) {
	i := slices.IndexFunc(all, func(p *overview.Instance) bool { return p.Cluster == cluster })
	if i >= 0 && all[i].Rollout != nil {
		return all[i], nil
	} else if i < 0 || all[i].Fleet == nil || all[i].Fleet.Home == "" || all[i].Fleet.Stack != "" {
		return nil, errNoFleet
	}
	own := all[i].Fleet
	for _, isHome := range []func(*overview.Instance) bool{
		func(p *overview.Instance) bool { return p.Rollout != nil && p.Rollout.ID == own.ID },
		func(p *overview.Instance) bool { return p.Rollout != nil && p.Fleet != nil && p.Fleet.ID == own.ID },
		func(p *overview.Instance) bool { return p.Rollout != nil && p.Cluster == own.Home },
	} {
		if i := slices.IndexFunc(all, isHome); i >= 0 {
			return all[i], nil
		}
	}
	return nil, web.Refusal(http.StatusNotFound, "Only the fleet's home, %s, knows its waves, and that cluster is not in sight.", own.Home)
}

// arrange joins what the home has decided with what each cluster says of itself.
func (page *fleetView) arrange(waves []inventory.WaveProgress, all []*overview.Instance, clusters []inventory.Cluster) {
	byMember, byName, ours := map[string]*overview.Instance{}, map[string]*overview.Instance{}, map[string]*overview.Instance{}
	for _, p := range all {
		if own := page.Home.Fleet; own != nil && p.Fleet != nil && p.Fleet.Home == own.Home && p != page.Home {
			ours[p.Cluster] = p
		}
		// A cluster that has never had anything to change, or was changed alone, has no record of the fleet.
		if p.Fleet != nil && p.Fleet.Member != "" {
			byMember[p.Fleet.Member] = p
		} else {
			byName[p.Cluster] = p
		}
	}
	for _, c := range clusters {
		if c.Releases != nil && c.Releases.Member != "" {
			byMember[c.Releases.Member] = cmp.Or(byMember[c.Releases.Member], byName[c.Name])
		}
	}
	for _, w := range waves {
		var parts []overview.FleetPart
		for _, p := range w.Parts {
			part := overview.FleetPart{Part: p, Wave: w.Name, Here: cmp.Or(byMember[p.Member], byName[p.Cluster])}
			if part.Here == nil && p.LeftOut {
				// It did not say who it is, so the revision has only its name.
				part.Here = ours[p.Cluster]
			}
			part.Judge(page.FleetRevision, w)
			parts = append(parts, part)
		}
		page.addWave(w, parts)
	}
	for _, p := range page.parts {
		if p.Here == nil && !p.LeftOut {
			page.absent = append(page.absent, p.Cluster)
		} else if p.Here != nil {
			page.members[p.Member] = p.Here.Cluster
		}
		if p.Here == nil && !p.Quiet && !p.LeftOut {
			page.Unseen++
		} else if p.Here != nil && p.Here.Cluster != page.Home.Cluster && !p.IsHome(page.Home) {
			page.others = append(page.others, p.Here.Cluster)
		}
	}
	slices.SortStableFunc(page.parts, func(a, b overview.FleetPart) int { return int(b.Badge.Tone - a.Badge.Tone) })
}

func (page *fleetView) addWave(w inventory.WaveProgress, parts []overview.FleetPart) {
	stage := fleetWave{w, overview.NewProgress(parts, func(p overview.FleetPart) (overview.Badge, bool) { return p.Badge, p.Done })}
	if w.Name == page.Wave && stage.Badge.Tone < overview.Bad {
		stage.Badge = overview.FleetBadge(page.FleetRevision)
	} else if w.Passed && stage.Badge.Tone == overview.Good {
		stage.Badge.Text = "passed"
	}
	page.parts = append(page.parts, parts...)
	if page.Step != "" {
		page.Stages = append(page.Stages, stage)
	}
}
