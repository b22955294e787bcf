package console

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
)

const (
	// clustersCompared is how many a page of a diff reads.
	clustersCompared = 50
	// retryTime is when one that has failed is read again.
	retryTime = time.Minute
)

// diffView has neither a diff nor a problem while it is being read.
type diffView struct {
	Diff    *steer.Diff
	Problem string
	Reading bool
	// Columns says which of the clusters were compared.
	Columns  pager
	clusters []string
}

// answersFor reports a release that the diff has, or will have, on this page or another. The diff may be nil.
func (d *diffView) answersFor(s *overview.Instance) bool {
	return d != nil && (d.Reading || !slices.Contains(d.clusters, s.Cluster) || d.Diff != nil && d.Diff.Covers[[2]string{s.Cluster, s.Key()}])
}

// diff compares a page of some clusters. The order has the home first, which is read whether it is among them or not.
func (v *visit) diff(o steer.Order, clusters []string) *diffView {
	shown, home := &diffView{}, o.Clusters[0]
	clusters, shown.Columns = paged(v, "columns", clusters, clustersCompared)
	shown.clusters, o.SkipHome, o.Followed = clusters, !slices.Contains(clusters, home), false
	o.Clusters = append([]string{home}, slices.DeleteFunc(slices.Clone(clusters), func(name string) bool { return name == home })...)
	// What the clusters have said of two revisions does not change.
	failed := func(r *inquiry[*steer.Diff]) bool { return r.err != nil && time.Since(r.began) > retryTime }
	c := v.steering.diffs.start(v, o, failed, func(ctx context.Context, s Steerer) (*steer.Diff, error) { return s.Diff(ctx, o) })
	if !c.await(v) {
		shown.Reading = true
		return shown
	}
	shown.Diff = c.value
	if c.err != nil {
		shown.Problem = "The diff cannot be read in full: " + c.err.Error()
	}
	return shown
}

// review is what an approval would let through: its wave, and those after it up to the next gate.
type review struct {
	Waves []string
	// Compared is nil if all is new. Reported has the parts that it lacks, as their clusters have reported them.
	Compared *diffView
	Reported listing[*change]
}

// review is nil unless the visitor may read or give the approval that the rollout waits for.
func (page *fleetView) review(v *visit) *review {
	if page.Step != "approval" || page.Taken || !page.May.Read {
		return nil
	}
	r := &review{}
	for _, w := range page.Stages[max(0, slices.IndexFunc(page.Stages, func(w fleetWave) bool { return w.Name == page.Wave })):] {
		if len(r.Waves) > 0 && w.Approval && w.ApprovedBy == "" {
			break
		}
		r.Waves = append(r.Waves, w.Name)
	}
	parts := slices.DeleteFunc(slices.Clone(page.parts), func(p overview.FleetPart) bool {
		return p.LeftOut || p.Quiet || !slices.Contains(r.Waves, p.Wave)
	})
	// Only a cluster that has run the release before has two revisions of it.
	isComparable := func(p overview.FleetPart) bool { return p.Here != nil && p.Here.Deployed > 0 }
	var clusters []string
	for _, p := range parts {
		if isComparable(p) {
			clusters = append(clusters, p.Here.Cluster)
		}
	}
	if len(clusters) > 0 {
		o := page.order("diff")
		o.From, o.Wave = page.Revision, page.Wave
		r.Compared = v.diff(o, slices.Compact(slices.Sorted(slices.Values(clusters))))
	}
	parts = slices.DeleteFunc(parts, func(p overview.FleetPart) bool { return isComparable(p) && r.Compared.answersFor(p.Here) })
	r.Reported = changesOf(v, parts, func(p overview.FleetPart) change { return clusterChange(v, page.FleetRevision, p) })
	return r
}

// diffPageView is the page of a diff between any two revisions.
type diffPageView struct {
	steer.Order
	Back     string
	Compared *diffView
	// Absent names the clusters that are not in sight.
	Absent []string
}

func diffPageOf(v *visit, o steer.Order, back string, absent []string) (*diffPageView, error) {
	o.From, _ = strconv.Atoi(v.Get("from"))
	o.To, _ = strconv.Atoi(v.Get("to"))
	if o.From < 1 || o.To < 0 {
		return nil, web.Refusal(http.StatusBadRequest, "The values of `from` and `to` must be the numbers of revisions.")
	} else if err := v.permit(o); err != nil {
		return nil, err
	}
	return &diffPageView{o, back, v.diff(o, o.Clusters), absent}, nil
}

func diffPage(find finder) func(*visit) (any, error) {
	return func(v *visit) (any, error) {
		found, err := find(v, v.Get("cluster"), v.Get("namespace"), v.Get("name"))
		if err != nil {
			return nil, err
		}
		return diffPageOf(v, found.order("diff"), found.Home.RolloutLink(), found.absent)
	}
}

func releaseDiffPage(v *visit) (any, error) {
	o, err := releaseOrder(v, "diff", v.Get)
	if err != nil {
		return nil, err
	}
	return diffPageOf(v, o, link.Release(o.Clusters[0], o.Namespace, o.Name), nil)
}
