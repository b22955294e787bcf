package deploy

import (
	"context"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/wait"
)

// The calls here are for those who have objects in hand, as a worker has those of a unit.

// ReadManifests is [offline.ReadManifests], and WriteManifests [offline.WriteManifests], for the other jobs.
var ReadManifests, WriteManifests = offline.ReadManifests, offline.WriteManifests

// Unstamp removes what Lockstep has added to an object.
func Unstamp(m object.Map) object.Map { return marks.Unstamp(m) }

// HealthOf judges a live object by its status.
func HealthOf(m object.Map) Health { return health.Of(m) }

// Redactor hides the secrets of all the inputs.
func Redactor(inputs ...Input) *redact.Redactor { return record.Redactor(inputs...) }

// Dependent is a workload outside the release that uses its objects. Patch, if set, restarts it.
type Dependent struct {
	client.Target
	Live, Patch object.Map
}

// Restart patches the dependents, and waits for all to be healthy. It is for [Options.Dependents].
func (d *Deployment) Restart(ctx context.Context, c *client.Client, dependents []Dependent) error {
	rel, err := d.only()
	if err != nil {
		return err
	}
	subjects := make([]*wait.Subject, len(dependents))
	for i, w := range dependents {
		s := &wait.Subject{Target: w.Target, Report: health.Of(w.Live)}
		subjects[i] = s
		if w.Patch == nil {
			continue
		}
		reply, err := c.Patch(ctx, s.Target, object.Encode(w.Patch), client.Write{Manager: object.RestartManager})
		if err != nil {
			return fmt.Errorf("restart %s: %w", s, err)
		}
		restarted, _ := object.Decode(reply)
		s.Report = health.Of(restarted)
		s.Written(object.Encode(w.Live), reply)
		rel.Progress.Note("Restarted " + s.String() + ".")
	}
	return wait.UntilHealthy(ctx, c, subjects, wait.Options{Timeout: rel.Timeout, Grace: rel.Grace, Settle: max(rel.Settle, 0)})
}
