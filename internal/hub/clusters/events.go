package clusters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	core "github.com/lockstep-fleet/lockstep/internal/releases"
)

// maxEvents bounds those of one type that a report makes, so that a bad day fills no inbox.
const maxEvents = 10

// A finding is something amiss. One that the last report had too is no news.
type finding struct{ kind, subject, version string }

// announce makes events of what is new in a list of releases, before that is stored.
func announce(tx *catalog.Tx, cluster string, list *inventory.Releases) error {
	found := findings(list)
	if len(found) == 0 {
		return nil
	}
	before, err := catalog.One[inventory.Releases](&tx.Reader, nil,
		`SELECT state FROM cluster_parts WHERE tenant = $1 AND cluster = $2 AND part = $3`, tx.Tenant, cluster, releases)
	if err != nil {
		return err
	}
	for known := range findings(cmp.Or(before, &inventory.Releases{})) {
		delete(found, known)
	}
	byKind := map[string][]finding{}
	for f := range found {
		byKind[f.kind] = append(byKind[f.kind], f)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		news := byKind[kind]
		slices.SortFunc(news, func(a, b finding) int { return cmp.Compare(a.subject, b.subject) })
		for i, f := range news[:min(len(news), maxEvents)] {
			detail := found[f]
			if i == maxEvents-1 && len(news) > maxEvents {
				detail = fmt.Sprintf("(%d more have no event) %s", len(news)-maxEvents, detail)
			}
			if err := tx.Announce(cluster, kind, f.subject, detail); err != nil {
				return err
			}
		}
	}
	return nil
}

// findings gives the detail of each. A change to many members fails once, at its home. What a person has aborted is no failure.
func findings(list *inventory.Releases) map[finding]string {
	found := map[finding]string{}
	failed := func(kind, subject string, r *inventory.FleetRevision) {
		if r != nil && (r.Status == core.StatusAborted && r.AbortedBy == "" || r.Step == core.StepHalted) {
			found[finding{kind, subject, r.ID}] = fmt.Sprintf("revision %d: %s", r.Revision, r.Cause)
		}
	}
	for _, r := range list.Items {
		r.Migrate()
		failed("release.failed", r.Key(), r.Rollout)
		if r.Failed() && r.Fleet == nil && r.Unit == "" {
			found[finding{"release.failed", r.Key(), fmt.Sprint(r.Revision)}] = fmt.Sprintf("revision %d: %s", r.Revision, r.Message)
		}
		if r.Unhealthy() && !r.Running {
			why := cmp.Or(r.HealthMessage, r.Message)
			found[finding{"release.unhealthy", r.Key(), fmt.Sprint(r.Deployed)}] = fmt.Sprintf("%s: %s", r.Health, why)
		}
		if r.Drifted > 0 {
			found[finding{"release.drift", r.Key(), fmt.Sprint(r.Drifted)}] = fmt.Sprintf("objects that differ: %d", r.Drifted)
		}
	}
	for _, s := range list.Stacks {
		subject := s.Namespace + "/" + s.Name
		failed("stack.failed", subject, &s.Rollout)
		if f := s.Follower; f != nil && f.Head != nil && f.Head.State == "refused" {
			found[finding{"stack.refused", subject, f.Head.Commit.ID}] = fmt.Sprintf("commit %.12s: %s", f.Head.Commit.ID, f.Head.Cause)
		}
	}
	return found
}
