package deploy

import "github.com/lockstep-fleet/lockstep/internal/releases/stackfile"

// ParseWaves is [stackfile.ParseWaves], for a rollout whose coordinator is elsewhere, such as in a hub.
func ParseWaves(path string, raw []byte, labels map[string]map[string]string, sparse bool) (*stackfile.File, error) {
	return stackfile.ParseWaves(path, raw, labels, sparse)
}
