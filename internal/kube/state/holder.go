package state

import (
	"context"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
)

// Holder names whoever last claimed the lock and has not released it. They may
// have died since, so this starts timing the lock's expiry.
func (s *Store) Holder(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, err := readLease(ctx, s.client, leaseTarget(s.namespace, s.name))
	if err == nil {
		s.sighted.see(found)
	}
	return found.Spec.Holder, err
}

// Alive reports whether a living process holds the lock. To be certain it waits
// for a renewal, up to the lock's duration. Otherwise it trusts the two clocks.
func (s *Store) Alive(ctx context.Context, certain bool) (bool, error) {
	var first sighting
	for {
		found, err := readLease(ctx, s.client, leaseTarget(s.namespace, s.name))
		switch {
		case err != nil:
			return false, err
		case found.Spec.Holder == "":
			// It may have ended its work while it was being watched.
			return !first.since.IsZero(), nil
		case !certain:
			renewed, _ := time.Parse(microTime, found.Spec.RenewTime)
			return time.Since(renewed) < time.Duration(found.Spec.Seconds)*time.Second, nil
		case first.since.IsZero():
			first.see(found)
		case found.Metadata.ResourceVersion != first.Metadata.ResourceVersion:
			return true, nil
		case first.free():
			return false, nil
		}
		if err := client.Sleep(ctx, waitPoll); err != nil {
			return false, err
		}
	}
}
