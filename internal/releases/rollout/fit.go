package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// CanCarryOn says what this coordinator lacks to carry the pending rollout on, if anything.
func (c *Coordinator) CanCarryOn(ctx context.Context) error {
	r := c.start()
	if err := r.findHome(ctx, false); err != nil {
		return err
	}
	return r.fit(r.ledger().Pending())
}

// fit says what this run lacks to carry a rollout on, if anything.
func (r *run) fit(revision *releases.Revision) error {
	if revision == nil || revision.Rollout == nil {
		return nil
	}
	for _, wave := range revision.Rollout.WavesToCome() {
		for _, name := range wave.Checks {
			if !slices.ContainsFunc(r.Checks[wave.Name], func(c Check) bool { return c.Name == name }) {
				return remedy.Errorf("wave %s has checks, which are read only from the fleet file; %s that has its check %s",
					wave.Name, remedy.GiveFleetFile, name)
			}
		}
	}
	trial := *revision
	trial.Parts = slices.Clone(revision.Parts)
	r.leaveOutLost(&trial)
	var missing []string
	for _, p := range r.absent(&trial) {
		if !slices.Contains(missing, p.ClusterName()) {
			missing = append(missing, p.ClusterName())
		}
	}
	err := trial.Tolerable()
	if len(missing) > 0 {
		err = fmt.Errorf("it also needs the clusters %s", prose.Names(missing, 5))
	}
	if err != nil {
		return errors.Join(r.lostClusters().OrNil(), err)
	}
	return nil
}

// absent returns the revision's parts whose members this run does not have.
func (r *run) absent(revision *releases.Revision) (parts []*releases.Part) {
	here := map[string]bool{}
	for _, m := range r.present() {
		here[m.State().ID] = true
	}
	for i, p := range revision.Parts {
		if p.LeftOut == "" && !here[p.ID] {
			parts = append(parts, &revision.Parts[i])
		}
	}
	return parts
}

// leaveOutLost marks the parts whose members were named, and are unavailable.
func (r *run) leaveOutLost(revision *releases.Revision) {
	lost := map[string]error{}
	for _, f := range r.lostClusters() {
		lost[f.Cluster] = f.Err
	}
	for _, p := range r.absent(revision) {
		if err := lost[p.ClusterName()]; errors.Is(err, releases.ErrUnavailable) {
			p.LeftOut = releases.Brief(err.Error())
		}
	}
}
