package console

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/checks"
)

// outlookTime is how old an answer may be when a page is loaded. A page that stays open keeps its own, since each asking is audited.
const outlookTime = 10 * time.Second

// outlook says whether the console can run the checks that a rollout has yet to pass.
type outlook struct {
	// Asked is set if the clusters have been asked, and Reading until they have answered.
	Asked, Reading bool
	Obstacles      []string
	// Command carries the rollout on with its file.
	Command string
}

// outlook is nil unless the rollout stands before a wave with checks, and has no follower to run them.
func (page *fleetView) outlook(v *visit) *outlook {
	checked := func(w fleetWave) bool { return !w.Passed && len(w.Checks) > 0 }
	if page.Running || page.Taken || v.steering == nil || page.Home.FollowerRuns() || !slices.ContainsFunc(page.Stages, checked) {
		return nil
	}
	look := &outlook{Command: page.Home.Command("resume")}
	// A console without a hub may have the file.
	if v.Hub() {
		look.Obstacles = page.unkeptChecks()
	}
	if look.Obstacles != nil || !page.May.Change {
		return look
	}
	o := page.order("resume")
	o.Wave = page.Wave
	stale := func(r *inquiry[[]string]) bool { return !v.Streaming() && time.Since(r.began) > outlookTime }
	r := v.steering.outlooks.start(v, o, stale, func(ctx context.Context, s Steerer) ([]string, error) { return s.Obstacles(ctx, o), nil })
	look.Asked, look.Reading = true, !r.await(v)
	if !look.Reading {
		look.Obstacles = r.value
	}
	if !look.Reading && r.err != nil {
		look.Obstacles = []string{r.err.Error()}
	}
	return look
}

// unkeptChecks are those that the home has reported to need the file.
func (page *fleetView) unkeptChecks() (lines []string) {
	for _, w := range page.Stages {
		for _, name := range slices.Sorted(maps.Keys(w.Unkept)) {
			lines = append(lines, checks.Obstacle{Wave: w.Name, Check: name, Why: w.Unkept[name]}.String())
		}
	}
	return prose.Abridged(lines, steer.MaxObstacles)
}
