package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/lockstep-fleet/lockstep/internal/console/link"
	"github.com/lockstep-fleet/lockstep/internal/console/overview"
	"github.com/lockstep-fleet/lockstep/internal/console/steer"
	"github.com/lockstep-fleet/lockstep/internal/console/web"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
)

var errNoRelease = web.Refusal(http.StatusBadRequest, "The address needs a cluster, a namespace and a name.")

type releaseView struct {
	*inventory.ReleaseDetail
	Site  *overview.Instance
	Shown listing[inventory.Object]
	// Chosen is the revision whose diff is shown.
	Chosen *inventory.Revision
	// Membership is nil unless the release is in a stack, or may be.
	Membership *membership
	// May is empty for a unit's release, and Job is nil unless the visitor may change it.
	May rights
	Job *job
}

// aloneIn is an order about one cluster's own history of a release.
func aloneIn(cluster string, r *inventory.Release) steer.Order {
	return steer.Order{Namespace: r.Namespace, Name: r.Name, Alone: true, Clusters: []string{cluster}, Shown: strconv.Itoa(r.Revision)}
}

// At is the address of a page about the release, such as "diff".
func (page *releaseView) At(name string, pairs ...any) string {
	return link.With(link.Page("release", name),
		append([]any{"cluster", page.Site.Cluster, "namespace", page.Site.Namespace, "name", page.Site.Name}, pairs...)...)
}

// Idle reports a release that the visitor may change, and that nothing else is changing.
func (page *releaseView) Idle() bool {
	return page.May.Change && page.Job.Busy == 0 && !page.Site.Running && page.Site.Owed != inventory.OwesDecision
}

// Health is not green for an object that has drifted, or in a cluster that is out of sight.
func (page *releaseView) Health(o inventory.Object) overview.Badge {
	return overview.HealthBadge(o.Health).Muted(o.Drift != nil || overview.Doubt(page.View) != "")
}

// Outcome is not green for the revision of a release that is amiss.
func (page *releaseView) Outcome(r inventory.Revision) overview.Badge {
	return overview.RevisionBadge(r).Muted(page.Site.Badge().Tone >= overview.Warn)
}

func releasePage(v *visit) (any, error) {
	cluster, namespace, name := v.Get("cluster"), v.Get("namespace"), v.Get("name")
	if cluster == "" || namespace == "" || name == "" {
		return nil, errNoRelease
	}
	detail, err := v.release(cluster, namespace, name)
	if err != nil {
		return nil, err
	}
	weight := func(o inventory.Object) int { return 2*int(overview.HealthBadge(o.Health).Tone) + min(len(o.Drift), 1) }
	objects := slices.SortedStableFunc(slices.Values(detail.Objects), func(a, b inventory.Object) int { return weight(b) - weight(a) })
	page := releaseView{ReleaseDetail: &detail, Shown: listingOf(v, objects)}
	// Only the other clusters can say where its fleet has failed, or that a stack has it.
	clusters, err := v.clusters()
	if err != nil {
		return nil, err
	}
	own := func(r inventory.Release) bool { return r.Key() == detail.Release.Key() }
	all := overview.NewDirectory(withDetail(clusters, cluster, detail.View, func(list *inventory.Releases) {
		list.Items = append(slices.DeleteFunc(slices.Clone(list.Items), own), detail.Release)
	}))
	here := func(s *overview.Instance) bool { return s.Cluster == cluster && own(*s.Release) }
	page.Site = all.Releases[slices.IndexFunc(all.Releases, here)]
	if detail.Release.Unit == "" {
		page.May, page.Job = v.rightsOn([]string{cluster}), v.jobOf(aloneIn(cluster, &detail.Release))
	}
	page.Membership = membershipOf(v, all, page.Site, detail.History)
	if i := slices.IndexFunc(detail.History, func(r inventory.Revision) bool { return v.allows("revision", strconv.Itoa(r.Number)) }); i >= 0 {
		page.Chosen = &detail.History[i]
	}
	return &page, nil
}

// withDetail has one cluster's list agree with a detail, which may be newer. Pages share the lists, so edit is given a copy.
func withDetail(clusters []inventory.Cluster, cluster string, view inventory.View, edit func(*inventory.Releases)) []inventory.Cluster {
	clusters = slices.Clone(clusters)
	i := slices.IndexFunc(clusters, func(c inventory.Cluster) bool { return c.Name == cluster })
	if i < 0 {
		i, clusters = len(clusters), append(clusters, inventory.Cluster{Name: cluster})
	}
	list := *cmp.Or(clusters[i].Releases, &inventory.Releases{})
	list.View, clusters[i].Releases = view, &list
	edit(&list)
	return clusters
}
