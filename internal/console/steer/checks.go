package steer

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/checks"
)

// MaxObstacles is how many a page names.
const MaxObstacles = 5

// Obstacles says what would keep this console from carrying a rollout on, if anything. It changes nothing, and runs no check.
func (s Steerer) Obstacles(ctx context.Context, o Order) []string {
	d, err := s.open(ctx, o)
	if err == nil {
		err = recall(ctx, d, o)
	}
	if err == nil {
		err = d.CanCarryOn(ctx)
	}
	return obstaclesIn(err)
}

func obstaclesIn(err error) (lines []string) {
	obstacles, ok := errors.AsType[checks.Obstacles](err)
	if err != nil && !ok {
		return []string{err.Error()}
	}
	for _, o := range obstacles {
		line := o.String()
		if o.Lacks != "" {
			line += " there; start the worker with `--allow-check " + prose.ShellWord(o.Lacks) + "`"
		}
		lines = append(lines, line)
	}
	return prose.Abridged(lines, MaxObstacles)
}
