package releases

import (
	"context"
	"time"
)

// Check is a test that a wave's clusters must pass throughout its soak.
type Check struct {
	Name string
	// Interval must be above zero.
	Interval time.Duration
	// FailureLimit is how many rounds in a row may fail.
	FailureLimit int
	// Run tests one cluster. Of clusters with the same Key, only one is tested.
	Run func(ctx context.Context, cluster string) error
	Key func(cluster string) string
}
