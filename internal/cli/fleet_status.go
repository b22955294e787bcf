package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/fleet"
	"github.com/lockstep-fleet/lockstep/internal/kube"
	"github.com/lockstep-fleet/lockstep/release"
)

// fleetStatus is how a release stands on a fleet.
type fleetStatus struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Home      string `json:"home"`
	// Latest is the highest fleet revision, and Committed the number of the last commit.
	Latest    *fleet.Revision `json:"latest,omitempty"`
	Committed int             `json:"committed,omitempty"`
	// Next is set while Latest is pending, and Running while a process works on it.
	Next    *fleet.Step  `json:"next,omitempty"`
	Running bool         `json:"running"`
	Owed    []fleet.Debt `json:"owed,omitempty"`
	// Attention is what --exit-code reports.
	Attention bool            `json:"needsAttention"`
	Healthy   bool            `json:"healthy"`
	Clusters  []clusterStatus `json:"clusters"`
	Departed  []string        `json:"departed,omitempty"`
	failure
}

type clusterStatus struct {
	Context string `json:"context"`
	Wave    string `json:"wave"`
	State   string `json:"state"`
	// FleetRevision is the last commit that the cluster had a part in.
	FleetRevision int          `json:"fleetRevision,omitempty"`
	Status        *kube.Status `json:"status,omitempty"`
	Error         string       `json:"error,omitempty"`
}

// onAnswering runs do for each member that the look has reached, and returns the
// errors of all, by index.
func (fl *fleetRelease) onAnswering(result *fleet.Result, do func(i int, m *kube.Member) error) []error {
	lost, errs := map[string]error{}, make([]error, len(fl.members))
	for _, f := range result.Lost {
		lost[f.Cluster] = f.Err
	}
	var group errgroup.Group
	group.SetLimit(fleet.DefaultParallel)
	for i, m := range fl.members {
		if errs[i] = lost[m.Name()]; errs[i] == nil {
			group.Go(func() error {
				errs[i] = do(i, m)
				return nil
			})
		}
	}
	_ = group.Wait()
	return errs
}

func (a *app) fleetStatus(ctx context.Context, name string, exitCode bool) error {
	fl, err := a.openFleet(name, &changeFlags{})
	if err != nil {
		return err
	}
	// Without the home, the others still have something to show.
	result, err := fl.coordinator.Look(ctx)
	if _, twins := errors.AsType[*fleet.TwinsError](err); twins {
		return fl.located(err)
	}
	status := &fleetStatus{Release: name, Namespace: fl.namespace, Home: result.Home, Healthy: true, Departed: result.Departed}
	if err == nil {
		result, err = fl.judge(ctx, status, result, exitCode)
	}
	fl.ledger = result.Ledger
	fl.fillClusters(ctx, status, result, err == nil)
	if err == nil && status.Latest == nil && !slices.ContainsFunc(status.Clusters, func(c clusterStatus) bool { return c.State != stateAbsent }) {
		return fmt.Errorf("%w: there is no %s in namespace %s of any of these clusters", release.ErrNotFound, name, fl.namespace)
	}
	if status.failure = failureOf(err); a.json() {
		a.printJSON(status)
	} else {
		fl.printStatus(status, result)
	}
	if err == nil && exitCode && status.Attention {
		return errDifferent
	}
	return err
}

// waitsInGoodOrder reports whether one cluster's undecided change is known to need
// nobody, which only its home can say.
func (a *app) waitsInGoodOrder(ctx context.Context, name string) bool {
	fl, err := a.openFleet(name, &changeFlags{})
	if err != nil {
		return false
	}
	var status fleetStatus
	result, err := fl.coordinator.Look(ctx)
	if err == nil {
		_, err = fl.judge(ctx, &status, result, true)
	}
	return err == nil && !status.Attention
}

// judge tells a rollout that is at work from one that needs someone. What is owed
// for a moment, between a decision and its acknowledgement, must not page.
func (fl *fleetRelease) judge(ctx context.Context, status *fleetStatus, result *fleet.Result, certain bool) (_ *fleet.Result, err error) {
	unsettled := func(l *fleet.Ledger) bool {
		return l.Pending() != nil && !l.Pending().Rollout.Parked || len(l.Debts()) > 0
	}
	if before := result.Ledger; unsettled(before) {
		home := fl.members[slices.IndexFunc(fl.members, func(m *kube.Member) bool { return m.Name() == result.Home })]
		if status.Running, err = home.Running(ctx, certain); err == nil && certain {
			result, err = fl.coordinator.Look(ctx)
			status.Running = status.Running || result.Ledger.Serial != before.Serial && unsettled(result.Ledger)
		}
	}
	ledger := result.Ledger
	status.Latest, status.Owed = ledger.Last(), ledger.Debts()
	if current := ledger.Current(); current != nil {
		status.Committed = current.Number
	}
	status.Attention = unsettled(ledger) && !status.Running ||
		slices.ContainsFunc(status.Owed, func(d fleet.Debt) bool { return d.Revision != status.Latest.Number })
	if pending := ledger.Pending(); pending != nil {
		status.Next = new(pending.Rollout.Next(time.Now()))
		status.Attention = status.Attention || status.Next.Kind == fleet.StepHalted
	}
	return result, err
}

const (
	stateAbsent = "not installed"
	stateHeld   = "held"
)

func (fl *fleetRelease) fillClusters(ctx context.Context, status *fleetStatus, result *fleet.Result, homeAnswers bool) {
	status.Clusters = make([]clusterStatus, len(fl.members))
	errs := fl.onAnswering(result, func(i int, m *kube.Member) (err error) {
		if m.Latest() != nil {
			status.Clusters[i].Status, err = m.Status(ctx)
		}
		return err
	})
	// A cluster that does not answer is known only by its name.
	commits, parts, debts := map[string]int{}, map[string]fleet.Part{}, map[string]fleet.Debt{}
	for _, revision := range result.Ledger.Revisions {
		for _, p := range revision.Parts {
			if revision.Status == fleet.StatusCommitted && p.LeftOut == "" {
				commits[p.ID], commits[p.Name], parts[p.ID] = revision.Number, revision.Number, p
			}
		}
	}
	for _, debt := range status.Owed {
		debts[debt.ID], debts[debt.Cluster] = debt, debt
	}
	waves := fl.change("").WaveOf
	for i, m := range fl.members {
		c, key := &status.Clusters[i], cmp.Or(m.State().ID, m.Name())
		c.Context, c.Wave, c.FleetRevision = m.Name(), waves[m.Name()], commits[key]
		latest, state := m.Latest(), m.State()
		// Its own record may know of a commit that went with another home.
		if state.Phase == fleet.Committed {
			c.FleetRevision = max(c.FleetRevision, state.Change.Revision)
		}
		switch debt, owes := debts[key]; {
		case owes:
			c.State = "owes its " + debt.Owes
		case c.FleetRevision < status.Committed && !state.Undecided():
			c.State = "behind"
		case errs[i] != nil:
			c.State = "unknown"
		case state.Phase == fleet.Staged:
			c.State = "in place, undecided"
		case state.Undecided() && len(latest.Journal.Entries) > 0:
			c.State = "partly in place"
		case state.Undecided():
			c.State = "waiting"
		case state.Unfinished:
			c.State, status.Attention = "unfinished", status.Attention || c.Status.LockedBy == ""
		case !latest.Installed():
			c.State = stateAbsent
		case held(m):
			c.State, status.Attention = stateHeld, true
		case !homeAnswers || status.Committed == 0:
			c.State = "deployed"
		case latest.Deployed != parts[key].Revision:
			c.State = "changed alone"
		default:
			c.State = "current"
		}
		if errs[i] != nil {
			c.Error = errs[i].Error()
		}
		status.Healthy = status.Healthy && c.Status != nil && c.Status.Healthy
	}
}
