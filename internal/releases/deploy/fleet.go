package deploy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/checks"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// fleet is the members of a deployment, and their coordinator, for the length of one call.
type fleet struct {
	*Deployment
	// file is never nil. The members are in the order of its clusters, and so are their places.
	file    *stackfile.File
	members []*slot
	places  []Member
	// byName has the members' indexes, and homes what would keep the ledger in each cluster.
	byName map[string]int
	homes  map[string]member.Home
	// shares are in the order of the clusters, and hub is nil unless one is a target.
	shares     []member.Share
	hub        *remote.Operation
	departures remote.Departures
	packer     *pack.Packer
	// untold is set if the hub has missed a decision.
	untold bool
	// stack is nil for the fleet of one release.
	stack       *stack
	warnings    []string
	coordinator *rollout.Coordinator
	checks      checks.Fleet
	// mustExist makes it an error that there is nothing to do.
	mustExist bool
}

// A slot is a member, with what a change tells it.
type slot struct {
	member.Member
	task member.Task
	pace releases.Settings
	// outside marks a release that a stack's ledger does not count as a member, and remote one that a worker reaches.
	outside, remote bool
}

// fleet sends no request, but to the hub, and to learn who a stack's members are. The caller closes it.
func (d *Deployment) fleet(ctx context.Context, verb releases.Verb, detail string) (*fleet, error) {
	// One of another name would be in no wave, and so never be changed.
	named := func(listed stackfile.Cluster, c *Cluster) bool { return listed.Context == c.Name }
	if len(d.Clusters) == 0 || d.File != nil && !slices.EqualFunc(d.File.Clusters, d.Clusters, named) {
		return nil, errors.New("a deployment needs a cluster, and one of the same name for each of its file's")
	}
	f := &fleet{Deployment: d, file: d.File, byName: map[string]int{}, homes: map[string]member.Home{}, coordinator: &rollout.Coordinator{
		ID: strings.ToLower(rand.Text()[:12]), Actor: d.Options.Actor, Stay: !d.Rollout.Park, Shown: d.Rollout.Shown,
	}}
	f.checks = checks.Fleet{Name: d.Name, Namespace: d.Namespace, Members: map[string][]member.Member{}, Env: d.Rollout.CheckEnv}
	f.openShares(ctx, releases.Intent{Verb: verb, Detail: detail})
	open := f.openFleet
	if d.Stack != nil {
		open = f.openStack
	}
	if err := open(ctx); err != nil {
		f.close()
		return nil, err
	}
	f.coordinator.Checks = f.checks.FromFile(f.file)
	if d.Observe != nil {
		f.coordinator.Observe = f.observe
	}
	return f, nil
}

// close is safe on nil.
func (f *fleet) close() {
	if f != nil {
		f.hub.Close()
	}
}

func (f *fleet) openFleet(context.Context) error {
	var clusters []stackfile.Cluster
	for i, c := range f.Clusters {
		if err := f.add(i, f.member(i), member.Definition{Options: f.optionsAt(i)}); err != nil {
			return err
		}
		clusters, f.homes[c.Name] = append(clusters, stackfile.Cluster{Context: c.Name}), f.shares[i].Home()
	}
	if f.file == nil {
		f.file = stackfile.OneWave(clusters)
	}
	f.coordinator.LockWait = f.Options.LockWait(1)
	return nil
}

func (f *fleet) add(cluster int, place Member, d member.Definition) error {
	d.Name, d.Owner = place.Name, release.OwnedBy{Namespace: place.Namespace, Release: place.Release}
	m, err := f.shares[cluster].Add(d)
	if err != nil {
		return err
	}
	f.byName[place.Name], f.checks.Members[place.Cluster] = len(f.members), append(f.checks.Members[place.Cluster], m)
	f.members = append(f.members, &slot{Member: m, pace: d.Pace(), outside: d.Outside, remote: f.Clusters[cluster].IsTarget()})
	f.places, f.coordinator.Members = append(f.places, place), append(f.coordinator.Members, m)
	return nil
}

// look opens the fleet, and reads its ledger and records. Without the home, the others have been read
// all the same, so a fleet may come with an error. The caller closes it.
func (d *Deployment) look(ctx context.Context, verb releases.Verb) (*fleet, *releases.Result, error) {
	f, err := d.fleet(ctx, verb, "")
	if err != nil {
		return nil, nil, err
	}
	result, err := f.coordinator.Look(ctx)
	if _, twins := errors.AsType[*rollout.TwinsError](err); twins {
		f.close()
		return nil, nil, f.located(err)
	}
	return f, result, err
}

// roster tells whether a member of the ledger is among these. One that does not answer is known only by its name.
func (f *fleet) roster() (has func(id, name string) bool) {
	ids := map[string]bool{}
	for _, m := range f.members {
		ids[m.State().ID] = true
	}
	return func(id, name string) bool {
		_, named := f.byName[name]
		return ids[id] || named
	}
}

func (f *fleet) observe(e rollout.Event) {
	event := Event{Event: e}
	if e.Revision != nil {
		event.States = make(map[string]releases.State, len(f.members))
		for _, m := range f.members {
			event.States[m.Name()] = m.State()
		}
		event.Members = f.places
	}
	if e.Kind == rollout.EventStaged {
		// This event comes from the goroutine that works on the member, so its plan is at rest.
		if plan := f.members[f.byName[e.Cluster]].Planned(); plan != nil {
			event.Tally = plan.Tally()
		}
	}
	f.Observe(event)
}

// located adds the file and line to an error of the coordinator that has them, and words its remedies.
func (f *fleet) located(err error) error {
	if twins, ok := errors.AsType[*rollout.TwinsError](err); ok {
		second := slices.IndexFunc(f.Clusters, func(c *Cluster) bool { return c.Name == twins.Second })
		return f.file.Fault(f.file.Clusters[second], twins.Error())
	}
	return f.Options.Wording.Error(err)
}

func (f *fleet) notFound() error {
	if f.stack != nil {
		what := "nothing"
		if f.stack.only != nil {
			what = "none of those"
		}
		return fmt.Errorf("%w: stack %s has %s installed, by its ledger in namespace %s", release.ErrNotFound, f.Name, what, f.Namespace)
	}
	return fmt.Errorf("%w: there is no %s in namespace %s of any of these clusters", release.ErrNotFound, f.Name, f.Namespace)
}

// onAnswering runs do for each member that the look has reached, and returns the errors of all, by index.
func (f *fleet) onAnswering(result *releases.Result, do func(i int, m *slot) error) []error {
	lost, errs := byCluster(result.Lost), make([]error, len(f.members))
	var group errgroup.Group
	group.SetLimit(rollout.DefaultParallel)
	for i, m := range f.members {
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

// failures joins the members' errors, which are given by index.
func (f *fleet) failures(errs []error) error {
	var failures releases.Failures
	for i, err := range errs {
		if err != nil {
			failures = append(failures, releases.Failure{Cluster: f.members[i].Name(), Err: err})
		}
	}
	return failures.OrNil()
}

func byCluster(failures releases.Failures) map[string]error {
	errs := map[string]error{}
	for _, failure := range failures {
		errs[failure.Cluster] = failure.Err
	}
	return errs
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
