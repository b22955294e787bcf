package read

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/release"
)

// addRollout adds nothing in a cluster that is not the fleet's home.
func addRollout(ctx context.Context, rel *deploy.Inspection, d *inventory.ReleaseDetail, redactor *redact.Redactor, now time.Time) error {
	ledger, err := rel.Ledger(ctx)
	if err != nil {
		return err
	}
	last := ledger.Last()
	if last == nil || outlived(last, rel) {
		return nil
	}
	debts := slices.DeleteFunc(ledger.Debts(), func(debt releases.Debt) bool { return debt.Revision != last.Number })
	r, owed := rolloutOf(ledger, debts, now)
	if needsProcess(r) {
		// The home's lock is held even if it has nothing to change.
		r.Running = rel.Locked(ctx)
	}
	if last.Rollout != nil || r.Owing > 0 {
		r.Contexts = contextsOf(last)
	}
	r.Behind = prose.First(deploy.Behind(ledger.Current()), maxNamed)
	r.Cause = clip(redactor.Text(r.Cause), maxLine)
	d.Release.Rollout, d.Waves = r, wavesOf(last, owed)
	return nil
}

// outlived reports the last revision of a ledger that has stopped, since the home has moved or a stack has taken the release over.
func outlived(last *releases.Revision, rel *deploy.Inspection) bool {
	if own := rel.Latest.Fleet; own != nil && own.Stack == "" {
		return own.Revision > last.Number
	}
	return last.Rollout == nil && slices.ContainsFunc(rel.History, func(r release.Release) bool {
		return r.Fleet != nil && r.Fleet.Stack != "" && !r.StartedAt.Before(last.StartedAt)
	})
}

// rolloutOf describes a ledger's last revision, with its cause as it is stored. It also says what each member owes, by ID.
func rolloutOf(ledger *releases.Ledger, debts []releases.Debt, now time.Time) (*inventory.FleetRevision, map[string]string) {
	last := ledger.Last()
	r := &inventory.FleetRevision{ID: last.ID, Revision: last.Number, Status: last.Status, Description: clip(last.Description, maxLine),
		Actor: last.Actor, StartedAt: last.StartedAt.UTC(), FinishedAt: last.FinishedAt.UTC(), Cause: last.Cause,
		AbortedBy: last.AbortedBy, Approvals: last.Approvals, Followed: last.Followed, Commit: commitOf(last.Commit)}
	owed, owing, clusters := map[string]string{}, map[string]bool{}, map[string]bool{}
	if last.Rollout != nil {
		step := last.Rollout.Next(now)
		r.Step, r.Wave, r.Waits, r.Cause = step.Kind, step.Wave, step.Text, last.Rollout.Halted
		r.Parked, r.Frozen, debts = last.Rollout.Parked, step.Kind == releases.StepHalted && last.Rollout.Frozen, nil
	} else if current := ledger.Current(); current != nil {
		r.Current, r.Previous = current.Number, cmp.Or(ledger.Previous(), &releases.Revision{}).Number
	}
	for _, debt := range debts {
		owed[debt.ID], owing[debt.Cluster] = debt.Owes, true
	}
	for _, p := range last.Parts {
		clusters[p.ClusterName()] = true
		if p.Target && len(r.Targets) < maxNamed && !slices.Contains(r.Targets, p.ClusterName()) {
			r.Targets = append(r.Targets, p.ClusterName())
		}
		if p.Failed && len(r.Failed) < maxNamed {
			r.Failed = append(r.Failed, partOf(p, owed))
		}
	}
	r.Clusters, r.Owing = len(clusters), len(owing)
	return r, owed
}

// needsProcess reports a rollout that is in trouble unless a process is at work on it.
func needsProcess(r *inventory.FleetRevision) bool { return r.Step != "" && !r.Parked || r.Owing > 0 }

func contextsOf(revision *releases.Revision) (names []string) {
	const fitALine = 8
	checked := func(w releases.Wave) bool { return len(w.Checks) > 0 }
	if r := revision.Rollout; len(revision.Parts) > fitALine || r != nil && slices.ContainsFunc(r.WavesToCome(), checked) {
		return nil
	}
	for _, p := range revision.Parts {
		names = append(names, p.Name)
	}
	return names
}

func wavesOf(revision *releases.Revision, debts map[string]string) (waves []inventory.WaveProgress) {
	if rollout := revision.Rollout; rollout != nil {
		unkept := deploy.UnkeptChecks(rollout)
		for i, w := range rollout.Waves {
			waves = append(waves, inventory.WaveProgress{Name: w.Name, Pace: w.Pace(), Passed: i < rollout.Passed, ApprovedBy: w.ApprovedBy,
				Checks: w.Checks, Unkept: unkept[w.Name]})
		}
	} else if revision.Setup != nil {
		for _, w := range revision.Setup.Waves {
			waves = append(waves, inventory.WaveProgress{Name: w.Name})
		}
	}
	for _, p := range revision.Parts {
		i := slices.IndexFunc(waves, func(w inventory.WaveProgress) bool { return w.Name == p.Wave })
		if i < 0 {
			i, waves = len(waves), append(waves, inventory.WaveProgress{Name: p.Wave})
		}
		if p.Release == "" {
			waves[i].Parts = append(waves[i].Parts, partOf(p, debts))
		}
	}
	return waves
}

func partOf(p releases.Part, debts map[string]string) inventory.Part {
	return inventory.Part{Cluster: p.ClusterName(), Member: memberOf(p.ClusterID()), Release: p.Release, Quiet: p.Quiet,
		LeftOut: p.LeftOut != "", Failed: p.Failed, Revision: p.Revision, Owes: debts[p.ID]}
}

// memberOf keeps a cluster's identity, which may be its address, out of a report.
func memberOf(id string) string {
	if id == "" {
		return ""
	}
	return inventory.Digest(id)
}

func fleetOf(r *release.Release) *inventory.Fleet {
	change := r.Fleet
	if change == nil {
		return nil
	}
	f := &inventory.Fleet{Rollout: change.Rollout, Begun: r.Undecided() && r.Journal != nil && len(r.Journal.Entries) > 0,
		Staged: r.Undecided() && r.Staged != nil}
	if change.Rollout == "" {
		own := releases.Part{ID: change.Member}
		if change.Stack != "" {
			own.Release = r.Namespace + "/" + r.Name
		}
		f.ID, f.Revision, f.Home, f.Stack, f.Member = change.ID, change.Revision, change.HomeName, change.Stack, memberOf(own.ClusterID())
	}
	return f
}

// created names the objects that an undecided revision has made.
func created(r *release.Release) (names []string) {
	if !r.Undecided() || r.Journal == nil {
		return nil
	}
	for _, entry := range r.Journal.Entries {
		if len(entry.PreImage) == 0 && entry.Action == release.ActionCreate {
			names = append(names, entry.Ref.String())
		}
	}
	slices.Sort(names)
	return prose.First(names, maxNamed)
}
