package read

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/release"
)

// whole is what no record tells of a cluster. It is read no more often than health, so that a listing at rest stays cheap.
type whole struct {
	readAt time.Time
	member string
	// followed has the stacks whose followers have their Leases here.
	followed []release.OwnedBy

	frozen   string
	frozenAt time.Time
}

// readWhole takes a failure for no answer, since a reader who is refused these still gets the rest.
func (t *Tracker) readWhole(ctx context.Context) {
	w, now := &t.whole, t.options.Now()
	if now.Sub(w.readAt) < t.options.Refresh {
		return
	}
	if w.member == "" {
		id, _ := t.cluster.ID(ctx)
		w.member = memberOf(id)
	}
	namespaces := []string{""}
	if t.reach.refusal != nil {
		namespaces = t.reach.namespaces
	}
	w.readAt, w.followed = now, nil
	for _, namespace := range namespaces {
		some, _ := following.List(ctx, t.cluster.Client(), namespace)
		w.followed = append(w.followed, some...)
	}
}

// addWhole reads the freeze each time in a cluster of a stack or a fleet, whose page can set one.
func (t *Tracker) addWhole(ctx context.Context, list *inventory.Releases) error {
	w, now := &t.whole, t.options.Now()
	steered := slices.ContainsFunc(list.Items, func(r inventory.Release) bool { return r.Fleet != nil && r.Fleet.Rollout == "" })
	if steered || len(list.Stacks) > 0 || now.Sub(w.frozenAt) >= t.options.Refresh {
		switch frozen, err := freeze.Get(ctx, t.cluster.Client()); {
		case client.IsClusterWide(ctx, err):
			return err
		case err != nil:
			list.Warnings = append(list.Warnings, clip(err.Error(), maxLine))
		case frozen == nil:
			w.frozen, w.frozenAt = "", now
		default:
			w.frozen, w.frozenAt = clip(frozen.Actor+": "+frozen.Reason, maxLine), now
		}
	}
	list.Member, list.Frozen = w.member, w.frozen
	return nil
}
