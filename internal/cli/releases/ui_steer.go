package releases

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lockstep-fleet/lockstep/internal/cli/command"
	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view"
	"github.com/lockstep-fleet/lockstep/internal/console"
	"github.com/lockstep-fleet/lockstep/internal/k8s/freeze"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// steerer gives deploy the orders of `lockstep ui --steer`.
type steerer struct {
	app *commands
	// ctx is the process's, since the work outlasts a request.
	ctx   context.Context
	flags changeFlags
	// work is shared by the orders under way, and taken whole to wait for them.
	work sync.RWMutex
}

// wait is for the end of the process, and lets no more work start.
func (s *steerer) wait() { s.work.Lock() }

// deployment reads the kubeconfig and the file anew, since either may have changed.
func (s *steerer) deployment(ctx context.Context, o console.Order) (*deploy.Deployment, error) {
	kubeconfig, err := s.app.Cluster.ReadKubeconfig()
	if err != nil {
		return nil, err
	}
	file, err := s.file(ctx, kubeconfig, o)
	if err != nil {
		return nil, err
	}
	var d *deploy.Deployment
	if o.Stack {
		d, err = s.app.onStack(kubeconfig, file, &s.flags)
	} else {
		d, err = s.app.onFleet(kubeconfig, file, o.Namespace, o.Name, &s.flags)
	}
	if err != nil {
		return nil, err
	}
	d.Rollout.Park, d.Rollout.Shown, d.Options.Atomic = true, o.Shown, o.Verb == "rollback"
	return d, nil
}

// file is the console's own if that is for what the order steers, and otherwise one with the clusters that the page has.
func (s *steerer) file(ctx context.Context, kubeconfig *api.Config, o console.Order) (*stackfile.File, error) {
	if !o.Stack && s.app.Cluster.Fleet != "" {
		return s.app.ReadFleet(kubeconfig)
	} else if o.Stack && s.app.stack.path != "" && !o.Freezes() {
		file, err := s.app.uiFile(ctx, kubeconfig)
		if err != nil || file.Stack.Name == o.Name && file.Stack.Namespace == o.Namespace {
			return file, err
		}
	}
	file, err := command.FleetOf(o.Clusters, kubeconfig)
	if err == nil && o.Stack {
		// The ledger names the members.
		file.Stack = &stackfile.Stack{Name: o.Name, Namespace: o.Namespace}
	}
	return file, err
}

// lacksFile reports a stack whose releases' timeouts and other settings are unknown. To go on without them could undo a sound change.
func lacksFile(d *deploy.Deployment) bool { return d.Stack != nil && d.File.Path == "" }

// Steer implements [console.Steerer].
func (s *steerer) Steer(ctx context.Context, o console.Order) (taken console.Taken, _ error) {
	d, err := s.deployment(ctx, o)
	if err != nil {
		return taken, err
	}
	var ordered *deploy.Outcome
	rest := d.CarryOn
	switch o.Verb {
	case "pause":
		_, err = d.Pause(ctx)
		return taken, err
	case "retry":
		_, err = d.Retry(ctx, o.Commit)
		return taken, err
	case "freeze", "unfreeze":
		return taken, freezeAll(ctx, d, o)
	case "approve":
		ordered, err = d.Approve(ctx, deploy.Approval{Wave: o.Wave})
	case "resume":
		ordered, err = d.Unpause(ctx)
	case "abort":
		rest = func(ctx context.Context) (*deploy.Outcome, error) { return d.Abort(ctx, o.Reason) }
	default:
		var rollback deploy.Rollback
		rollback, err = wholeRollback(ctx, d)
		rollback.Reviewed = &deploy.Review{Digest: o.Plan, Delete: o.Delete}
		rest = func(ctx context.Context) (*deploy.Outcome, error) { return d.Apply(ctx, rollback) }
	}
	if err != nil {
		return taken, err
	}
	followed := ordered != nil && followerRuns(ctx, d, ordered.Revision)
	if ordered != nil {
		taken.Parked = whyParked(ctx, d, ordered.Revision, followed)
	}
	if o.Verb == "abort" || !lacksFile(d) && !followed {
		taken.Rest = func() error { return s.run(d, rest) }
	}
	return taken, nil
}

// followerRuns reports a revision that is best left to its follower, which has the commit's own file and checks.
func followerRuns(ctx context.Context, d *deploy.Deployment, revision *releases.Revision) bool {
	if revision == nil || !revision.Followed {
		return false
	}
	follower, _ := d.Follower().Read(ctx)
	return follower != nil && follower.Leader != ""
}

func wholeRollback(ctx context.Context, d *deploy.Deployment) (deploy.Rollback, error) {
	if lacksFile(d) {
		return deploy.Rollback{}, errors.New("a rollback needs the timeouts in the stack's file; run `lockstep ui --steer --stack FILE`")
	}
	return d.WholeRollback(ctx)
}

// freezeAll freezes or unfreezes the clusters that the page has named, and no others that the file lists.
func freezeAll(ctx context.Context, d *deploy.Deployment, o console.Order) error {
	if err := freeze.CheckReason(o.Reason); err != nil && o.Verb == "freeze" {
		return err
	}
	failures := make([]error, len(d.Clusters))
	var work errgroup.Group
	work.SetLimit(rollout.DefaultParallel)
	for i, c := range d.Clusters {
		work.Go(func() (err error) {
			if o.Verb == "freeze" {
				err = c.Freeze(ctx, o.Reason, command.Actor())
			} else {
				_, err = c.Unfreeze(ctx)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", c.Name, err)
			}
			return nil
		})
	}
	_ = work.Wait()
	return errors.Join(failures...)
}

// run logs the work of an order, and keeps the process alive for it.
func (s *steerer) run(d *deploy.Deployment, work func(context.Context) (*deploy.Outcome, error)) error {
	s.work.RLock()
	defer s.work.RUnlock()
	log := term.NewPlainWriter(os.Stderr)
	printer := view.Printer{Env: &command.Env{Out: log, Log: log, Cluster: s.app.Cluster}, Deployment: d, HideNotes: true, Yes: true}
	err := context.Cause(s.ctx)
	if err == nil {
		err = printer.Change(s.ctx, work)
	}
	if err != nil {
		log.Line(term.Red, "%s %s/%s: %v", map[bool]string{false: "Release", true: "Stack"}[d.Stack != nil], d.Namespace, d.Name, err)
	}
	return err
}

// whyParked says why a rollout will not go on after an order, if it will not.
func whyParked(ctx context.Context, d *deploy.Deployment, revision *releases.Revision, followed bool) string {
	if revision == nil || revision.Rollout == nil {
		return ""
	} else if step := revision.Rollout.Next(time.Now()); step.Waits() {
		return "It " + step.Text
	} else if !revision.Rollout.Parked || followed {
		return ""
	} else if lacksFile(d) {
		return "Only a process that has the stack's file can carry it on: one that still waits for it, or a resume"
	}
	if err := d.CanCarryOn(ctx); err != nil {
		return fmt.Sprint("Only a process that still waits for it can carry it on, and not this one: ", err)
	}
	return ""
}

// PlanRollback implements [console.Steerer].
func (s *steerer) PlanRollback(ctx context.Context, o console.Order) (*console.RollbackPlan, error) {
	d, err := s.deployment(ctx, o)
	if err != nil {
		return nil, err
	}
	rollback, err := wholeRollback(ctx, d)
	if err != nil {
		return nil, err
	}
	plan, err := d.Plan(ctx, rollback)
	if err != nil {
		return nil, err
	}
	shown := &console.RollbackPlan{Revision: rollback.To, Digest: plan.Digest()}
	if o.Stack {
		plan.Members = slices.DeleteFunc(plan.Members, func(m deploy.MemberPlan) bool { return m.Plan.Quiet })
	}
	for group, clusters := range view.Alike(plan.Members, rollbackGroup) {
		group.Clusters = clusters
		shown.Groups = append(shown.Groups, group)
	}
	slices.SortStableFunc(shown.Groups, func(a, b *console.RollbackGroup) int { return b.Alone - a.Alone })
	return shown, nil
}

func rollbackGroup(m deploy.MemberPlan) (string, *console.RollbackGroup) {
	var changes strings.Builder
	view.Changes(term.NewPlainWriter(&changes), m.Plan, false)
	group := &console.RollbackGroup{Changes: changes.String(), Warnings: m.Plan.Warnings, Alone: m.Alone}
	for _, ref := range m.Plan.Deletes() {
		group.Deletes = append(group.Deletes, ref.String())
	}
	return m.Name, group
}
