package follow

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
)

func (s *server) keepDrift() {
	s.keeper.Log, s.keeper.Report, s.options.Keep = s.options.Log, s.reportDrift, s.keeper.Keep
}

func (s *server) reportDrift(r drift.Report) {
	level, attributes := slog.LevelInfo, []any{"state", r.State, "object", r.Object, "release", r.Release, "cluster", r.Cluster}
	if r.Open() && r.State != drift.Found {
		level = slog.LevelWarn
	}
	if r.Deleted {
		attributes = append(attributes, "deleted", true)
	}
	for _, pair := range [][2]string{{"fields", strings.Join(r.Fields, ", ")}, {"by", strings.Join(r.Managers, ", ")}, {"cause", r.Cause}} {
		if pair[1] != "" {
			attributes = append(attributes, pair[0], pair[1])
		}
	}
	if r.Took > 0 {
		attributes = append(attributes, "took", r.Took.Round(time.Millisecond))
	}
	s.options.Log.Log(context.Background(), level, "drift", attributes...)
	for _, report := range s.drifts {
		report(r)
	}
}
