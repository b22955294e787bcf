package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// A round of health checks reads every member so far, so rounds are spaced by
// the size of the fleet.
const (
	healthInterval  = 2 * time.Second
	healthPerMember = 20 * time.Millisecond
)

// soak watches the last of the waves pass its checks, and all of them stay
// healthy. Time in which nobody watched does not count: after a pause or a
// crash, a soak starts again.
func (r *run) soak(ctx context.Context, waves []releases.Wave) error {
	wave := waves[len(waves)-1]
	if !wave.Proves() {
		return nil
	}
	end := time.Now().Add(wave.Soak)
	if err := r.edit(ctx, func(revision *releases.Revision) error {
		revision.Rollout.SoakEnds = end.UTC()
		return nil
	}); err != nil {
		return err
	}
	r.emit(Event{Kind: EventSoaking, Wave: wave.Name, Until: end})
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var watchers sync.WaitGroup
	watch := func(what string, interval time.Duration, limit int, round func() error) {
		watchers.Go(func() {
			if err := r.repeat(ctx, what, end, interval, limit, round); err != nil {
				stop(err)
			}
		})
	}
	interval := max(healthInterval, time.Duration(len(r.inWaves(watched, waves...)))*healthPerMember)
	watch("health was lost in the soak of wave "+wave.Name, interval, 0, func() error {
		return each(r.inWaves(watched, waves...), 0, func(m *member) error { return r.excuse(ctx, m, m.Check(ctx)) })
	})
	for _, check := range r.Checks[wave.Name] {
		watch(fmt.Sprintf("check %s of wave %s failed", check.Name, wave.Name), check.Interval, check.FailureLimit, func() error {
			tested := map[string]bool{}
			distinct := slices.DeleteFunc(oneOfEach(r.inWaves(anyPart, wave)), func(m *member) bool {
				key := check.Key(m.cluster)
				again := tested[key]
				tested[key] = true
				return again
			})
			return each(distinct, 0, func(m *member) error { return r.excuse(ctx, m, check.Run(ctx, m.cluster)) })
		})
	}
	watchers.Wait()
	return context.Cause(ctx)
}

// repeat runs rounds until one that began at or after the end has passed, or
// more than limit in a row have failed.
func (r *run) repeat(ctx context.Context, what string, end time.Time, interval time.Duration, limit int, round func() error) error {
	for failures := 0; ; {
		last := !time.Now().Before(end)
		err := round()
		if ctx.Err() != nil || err == nil && last {
			return context.Cause(ctx)
		}
		wait := min(interval, time.Until(end))
		if err == nil {
			failures = 0
		} else if errors.Is(err, releases.ErrUnavailable) || errors.Is(err, releases.ErrFrozen) {
			return fmt.Errorf("the soak was cut short by %w", err)
		} else if failures++; failures > limit {
			return fmt.Errorf("%s on %w", what, err)
		} else {
			wait = cmp.Or(max(wait, 0), interval)
			r.note("Warning (%d of %d allowed in a row): %s on %v", failures, limit, what, err)
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// Check is a test of a wave.
type Check = releases.Check
