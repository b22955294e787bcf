package read

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// requests bounds those that the reading of one release has open.
	requests = 8
	// maxNamed bounds a list of objects or clusters in a release's summary.
	maxNamed = 20
)

var byGravity = []inventory.Health{inventory.Healthy, inventory.Unverified, inventory.Unknown, inventory.Progressing, inventory.Stuck,
	inventory.Missing, inventory.Failed}

func (t *Tracker) read(ctx context.Context, name deploy.RecordName, diffs bool) entry {
	before := t.entry(name)
	e := entry{readAt: t.options.Now(), past: before.past, ledger: before.ledger}
	if name.Stack {
		e.stack, e.fault = t.stackDetail(ctx, name.OwnedBy, &e)
	} else {
		e.detail, e.fault = t.detail(ctx, name.OwnedBy, &e, diffs)
	}
	return e
}

func (t *Tracker) detail(ctx context.Context, name release.OwnedBy, e *entry, diffs bool) (*inventory.ReleaseDetail, error) {
	deployment := deploy.Deployment{Name: name.Release, Namespace: name.Namespace, Clusters: []*deploy.Cluster{t.cluster.Renewed()},
		Options: deploy.Options{Concurrency: requests}}
	rel, err := deployment.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	running, err := rel.Running(ctx)
	if err != nil || rel.Latest == nil {
		return nil, err
	}
	latest := rel.Latest
	d := &inventory.ReleaseDetail{Release: summarize(latest, running), Objects: []inventory.Object{}}
	for _, earlier := range rel.History {
		if earlier.Revision == latest.Deployed && Source(earlier) != d.Release.Source {
			d.Release.DeployedSource = Source(earlier)
		}
		if latest.Undecided() && earlier.Status == release.StatusOvertaken && earlier.Revision == latest.Revision-1 {
			d.Release.Overtook = earlier.Revision
		}
	}
	if latest.Status == release.StatusUninstalled {
		d.History = revisions(rel.History, "the release is uninstalled")
		return fit(d), nil
	} else if t.options.ForHub && d.Release.Unit != "" {
		return unitDetail(ctx, rel, d)
	}
	if e.past, err = readPast(ctx, rel, e.past, diffs); err != nil {
		return nil, err
	}
	d.History = slices.Clone(e.past.revisions)
	d.Release.Message = e.past.redactor.Text(d.Release.Message)
	if err := addRollout(ctx, rel, d, e.past.redactor, t.options.Now()); client.IsClusterWide(ctx, err) {
		return nil, err
	} else if err != nil {
		d.Warnings = append(d.Warnings, "its fleet's rollout is unknown: "+err.Error())
	}
	if err := addHealth(ctx, rel, d, e.past.redactor.Text); client.IsClusterWide(ctx, err) {
		return nil, err
	} else if err != nil {
		d.Release.Health, d.Release.Message = inventory.Unknown, cmp.Or(d.Release.Message, e.past.redactor.Text(err.Error()))
	}
	// A change that is under way would show as drift.
	if !latest.Unfinished() && latest.Installed() {
		if err := addDrift(ctx, rel, d, e.past.redactor); client.IsClusterWide(ctx, err) {
			return nil, err
		} else if err != nil {
			d.Warnings = append(d.Warnings, "drift is unknown: "+e.past.redactor.Text(err.Error()))
		}
	}
	return fit(d), nil
}

// unitDetail has verdicts, but no cause or reason, since those may quote the unit's data.
func unitDetail(ctx context.Context, rel *deploy.Inspection, d *inventory.ReleaseDetail) (*inventory.ReleaseDetail, error) {
	d.History, d.Release.Message = revisions(rel.History, "the unit's own revisions have it"), ""
	for i := range d.History {
		d.History[i].Cause = ""
	}
	if err := addHealth(ctx, rel, d, func(string) string { return "" }); client.IsClusterWide(ctx, err) {
		return nil, err
	} else if err != nil {
		d.Release.Health, d.Objects = inventory.Unknown, recordedObjects(rel.Latest)
	}
	d.Warnings = nil
	return fit(d), nil
}

func summarize(r *release.Release, running bool) inventory.Release {
	s := inventory.Release{Namespace: r.Namespace, Name: r.Name, Revision: r.Revision, Status: string(r.Status), Reverted: r.Reverted,
		Deployed: r.Deployed, Updated: cmp.Or(r.FinishedAt, r.StartedAt).UTC(), Source: Source(*r), Message: r.Cause, Running: running,
		AbortedBy: r.AbortedBy, Fleet: fleetOf(r), Created: created(r)}
	if r.Source.Type == "unit" {
		s.Unit = r.Source.Location
	}
	if !running {
		s.Owed = debt(r)
	}
	return s
}

func debt(r *release.Release) inventory.Debt {
	switch {
	case !r.Unfinished():
		return ""
	case r.Undecided():
		return inventory.OwesDecision
	case r.Journal == nil:
		return inventory.OwesPrune
	case r.Cause != "":
		return inventory.OwesRevert
	}
	return inventory.OwesRecovery
}

// Source says what a revision was made from: a chart with its version, or else a path.
func Source(r release.Release) string {
	text := r.Source.Location
	if r.Manifest.Name != "" {
		text = r.Manifest.Name + " " + r.Manifest.Version
	}
	if r.Source.GitCommit != "" {
		text += fmt.Sprintf(" @%.8s", r.Source.GitCommit)
	}
	if r.Source.GitDirty {
		text += "+edits"
	}
	return text
}

func objectOf(ref release.OwnerRef) inventory.Object {
	return inventory.Object{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

func refOf(o inventory.Object) release.OwnerRef {
	return release.OwnerRef{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

func recordedObjects(r *release.Release) []inventory.Object {
	objects := []inventory.Object{}
	for _, h := range r.Owns {
		if h.State == release.Owned || h.State == release.Unsure {
			objects = append(objects, objectOf(h.Ref))
		}
	}
	slices.SortFunc(objects, func(a, b inventory.Object) int { return refOf(a).Compare(refOf(b)) })
	return objects
}

func addHealth(ctx context.Context, rel *deploy.Inspection, d *inventory.ReleaseDetail, hide func(string) string) error {
	status, err := rel.Status(ctx)
	if err != nil {
		return err
	}
	worst, why := inventory.Healthy, ""
	for _, found := range status.Objects {
		o := objectOf(found.Ref)
		o.Health, o.Reason, o.NoWait = inventory.Health(found.State), clip(hide(found.Message), maxLine), found.NoWait
		if !o.NoWait && slices.Index(byGravity, o.Health) > slices.Index(byGravity, worst) {
			worst, why = o.Health, fmt.Sprintf("%s: %s", found.Ref, cmp.Or(o.Reason, string(o.Health)))
		}
		d.Objects = append(d.Objects, o)
	}
	if d.Release.Message == "" {
		d.Release.Message = why
	} else {
		d.Release.HealthMessage = clip(why, maxLine)
	}
	d.Release.Health = worst
	d.Warnings = append(d.Warnings, status.Warnings...)
	return nil
}
