package applier

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
)

// Repair applies one object with no journal, and waits for nothing. The lock must have been confirmed since it was read.
func (a *Applier) Repair(ctx context.Context, it *managed.Item) error {
	ctx, cancel := a.during(ctx)
	defer cancel()
	judged, kind := it.Live.Load(), kinds.Of(it.Ref)
	err := a.fenced(ctx, it, false, func(l *managed.Live) error {
		if err := a.checkOwner(it, judged, l); err != nil {
			return err
		}
		// Whether these lose data, or a Job has expired, was judged from what was read.
		guarded := kind == kinds.StatefulSet || kind == kinds.CRD || kind == kinds.Volume || kind == kinds.Job
		if guarded && l != judged && !object.Equal(object.Content(judged.Object()), object.Content(l.Object())) {
			return errors.New("it has changed since it was compared")
		}
		body := it.Body(l, a.owner, a.token)
		if l != nil {
			if err := a.takeOver(ctx, it, &l, it.Manager(a.owner), nil); err != nil {
				return err
			}
		}
		return a.exchange(ctx, it, &l, func(ctx context.Context, w client.Write) ([]byte, error) {
			return it.Write(ctx, a.client, l, body, w)
		})
	})
	if client.Code(err) != 0 {
		err = errors.New(managed.Explain(it.Scrub(err)))
	}
	a.record.RedactError(&err)
	return err
}
