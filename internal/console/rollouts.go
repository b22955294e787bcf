package console

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
)

type rolloutRow struct {
	*rollouts.UnitRollout
	Badge overview.Badge
}

func rolloutsPage(v *visit) (any, error) {
	var page struct {
		Stacks, Fleets listing[fleetRow]
		Units          listing[rolloutRow]
		// Limits say whose rollouts may be missing or out of date.
		Limits []string
	}
	d, err := v.delivery()
	page.Limits = overview.Caveats(d.Clusters, true)
	page.Fleets.Items, page.Fleets.Pager = paged(v, "releases", fleetRollouts(v, "fleet", d.Releases, d.Releases), rowsOnPage)
	page.Stacks.Items, page.Stacks.Pager = paged(v, "stacks", fleetRollouts(v, "stack", d.Stacks, d.Releases), rowsOnPage)
	doubted, unread := doubtedSpaces(v, d)
	var rows []rolloutRow
	for i, r := range d.Rollouts {
		b := d.RolloutBadge(r).Matched(len(overview.RolloutAlerts(r, d.Rollouts[:i])) > 0)
		b = b.Muted(slices.ContainsFunc(r.Spaces, func(space string) bool { return doubted[space] }))
		if b.Matches(v.Get("state")) && v.matches(append([]string{r.Name, r.Actor, r.Reason}, r.Spaces...)...) {
			rows = append(rows, rolloutRow{r, b})
		}
	}
	page.Units = listingOf(v, rows)
	return &page, errors.Join(err, unread)
}

func partRoute(p overview.UnitPart) string {
	space, name, _ := strings.Cut(p.Unit, "/")
	return link.Route("spaces", space, "units", name)
}

type unitWave struct {
	inventory.WaveProgress
	overview.Progress[overview.UnitPart]
}

type rolloutView struct {
	*rollouts.UnitRollout
	Stages []unitWave
	// Listed are the units of the wave that the address names.
	Listed listing[overview.UnitPart]
	Badge  overview.Badge
	// UndoneBy has rolled this one back, or is doing so. Earlier is the commit that an aborted one has left in place.
	UndoneBy, Earlier    *rollouts.UnitRollout
	MayApprove, MaySteer bool
	// Changes are those of the units that it has yet to reach, while it waits.
	Changes listing[*change]
	Undoing undoing

	parts []overview.UnitPart
}

// State stands for what makes a rollout fit to go on, or not: what it waits for, and the units that have failed.
func (page *rolloutView) State() string {
	state := []any{page.ID, page.Awaits}
	for _, p := range page.parts {
		if p.Badge.Tone == overview.Bad {
			state = append(state, p.Unit)
		}
	}
	return web.StateDigest(state...)
}

func findRollout(v *visit) (*rolloutView, error) {
	r, err := get[*rollouts.UnitRollout](v, link.Route("rollouts", v.Request.PathValue("name")))
	if err != nil {
		return nil, err
	}
	var d *overview.Delivery
	var units []*catalog.Unit
	if err := errors.Join(together(into(&d, v.delivery), into(&units, v.allUnits))...); err != nil {
		return nil, err
	}
	page := &rolloutView{UnitRollout: r, Badge: d.RolloutBadge(r), UndoneBy: d.UndoneBy(r),
		MayApprove: v.Can("unit.approve", r.Spaces...), MaySteer: v.Can("unit.apply", r.Spaces...)}
	byID := catalog.Index(units, func(u *catalog.Unit) string { return u.ID })
	for _, own := range r.Parts {
		p := d.PartOf(own, byID[own.UnitID])
		page.parts, page.Badge = append(page.parts, p), page.Badge.Muted(p.Badge.Tone != overview.Good)
	}
	for _, other := range d.Rollouts {
		shared := slices.ContainsFunc(other.Spaces, func(space string) bool { return slices.Contains(r.Spaces, space) })
		if r.Status == rollouts.Aborted && other.Status == rollouts.Committed && shared {
			// They come newest first, and a later commit has taken this one's place.
			if other.CreatedAt.Before(r.CreatedAt) {
				page.Earlier = other
			}
			break
		}
	}
	return page, nil
}

func rolloutPage(v *visit) (any, error) {
	page, err := findRollout(v)
	if err != nil {
		return nil, err
	}
	byWave := map[string][]overview.UnitPart{}
	for _, p := range page.parts {
		byWave[p.Wave] = append(byWave[p.Wave], p)
	}
	for i, w := range page.Waves {
		wave := inventory.WaveProgress{Name: w.Name, Pace: w.Pace, Checks: w.Wave().Checks}
		if i := slices.IndexFunc(page.Approvals, func(a releases.Approval) bool { return a.Wave == w.Name }); i >= 0 {
			wave.ApprovedBy = page.Approvals[i].Actor
		}
		stage := unitWave{wave,
			overview.NewProgress(byWave[w.Name], func(p overview.UnitPart) (overview.Badge, bool) { return p.Badge, p.Done })}
		if w.Name == page.Wave && stage.Badge.Tone < overview.Bad {
			stage.Badge = page.Badge
		} else if i < len(page.Passed()) && stage.Badge.Tone == overview.Good {
			stage.Badge.Text = "passed"
		}
		page.Stages = append(page.Stages, stage)
	}
	page.Listed = listingOf(v, byWave[v.Get("wave")])
	if page.Awaits != "" {
		ahead := slices.DeleteFunc(slices.Clone(page.parts), func(p overview.UnitPart) bool { return p.Done })
		page.Changes = changesOf(v, ahead, func(p overview.UnitPart) change { return unitChange(v, p) })
	}
	if page.MaySteer {
		page.Undoing = undoingOf(v, page.UnitRollout, page.parts)
	}
	return page, nil
}

func orderRollout(v *visit) (next, notice string, _ error) {
	order := v.Request.PathValue("order")
	if _, known := orderNotice(order, ""); !known {
		return "", "", errNoOrder
	}
	// The forms that stop a rollout name no state, since that is safe in any.
	if v.Request.PostForm.Has("seen") {
		page, err := findRollout(v)
		if err != nil {
			return "", "", err
		}
		now := page.State()
		if order == "rollback" {
			now = undoingOf(v, page.UnitRollout, page.parts).Digest
		}
		if err := v.Unchanged(now); err != nil {
			return "", "", err
		}
	}
	// The form names the wave, so that a late click cannot approve the next.
	r, err := post[rollouts.UnitRollout](v, link.Route("rollouts", v.Request.PathValue("name"), order),
		rollouts.Order{Wave: v.Request.PostFormValue("wave"), Reason: v.Field("reason")})
	parked := ""
	if r.Awaits == releases.StepApproval {
		// The rollout's own message would say once more that it is parked.
		parked = "It waits for the approval of wave " + r.Wave
	} else if r.Awaits != "" {
		parked = r.Message
	}
	notice, _ = orderNotice(order, parked)
	return link.Page("rollouts", r.Name), notice, err
}

// doubtedSpaces has those with a unit whose target is out of sight. It reads the units only if some target is.
func doubtedSpaces(v *visit, d *overview.Delivery) (map[string]bool, error) {
	if len(d.Rollouts) == 0 || cmp.Or(slices.Collect(maps.Values(d.Doubts))...) == "" {
		return nil, nil
	}
	units, err := v.allUnits()
	spaces := map[string]bool{}
	for _, u := range units {
		spaces[u.Space] = spaces[u.Space] || d.Doubts[u.Target] != ""
	}
	return spaces, err
}
