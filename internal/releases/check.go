package releases

import (
	"context"
	"time"
)

// KeptChecks are the definitions of a pending revision's checks, packed. They may hold a credential, so they are in
// no JSON of a ledger: what stores one, or sends it to someone who may change its clusters, must add them.
type KeptChecks []byte

// Checks gives those of the pending revision, or nil.
func (l *Ledger) Checks() KeptChecks {
	if pending := l.Pending(); pending != nil && pending.Rollout != nil {
		return pending.Rollout.Checks
	}
	return nil
}

// SetChecks gives them to the pending revision, if there is one.
func (l *Ledger) SetChecks(checks KeptChecks) {
	if pending := l.Pending(); pending != nil && pending.Rollout != nil {
		pending.Rollout.Checks = checks
	}
}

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
