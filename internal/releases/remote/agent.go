package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/pack"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
)

// Agent implements [releases.Agent] for one cluster.
type Agent struct {
	// Dial returns a share of the cluster, with nothing remembered from an earlier one.
	Dial func(member.Scope) (member.Share, error)
	// Abandon and PlanKey are as in [kube.Options].
	Abandon <-chan struct{}
	PlanKey kube.UserKey
	// Allowed is what checks may use of the worker's machine.
	Allowed probe.Allowed
	// Extend, if set, adds calls to each connection.
	Extend func(*rpc.Server, Visit)

	// reports has the latest, by a reportKey.
	reports sync.Map
}

// Visit is one connection, as the hub describes it.
type Visit struct {
	Intent releases.Intent
	Caller releases.Caller
	Blobs  releases.Blobs
}

// Options are those that the worker runs a coordinator's settings with.
func (a *Agent) Options(s Settings) kube.Options {
	o := s.Options()
	o.Abandon, o.UserKey = a.Abandon, a.PlanKey
	return o
}

// Serve implements [releases.Agent].
func (a *Agent) Serve(ctx context.Context, conn releases.Conn, intent releases.Intent, caller releases.Caller, blobs releases.Blobs) {
	s := &session{agent: a, Visit: Visit{intent, caller, blobs}, server: rpc.NewServer(conn, intent.Verb.Access())}
	s.handle()
	if a.Extend != nil {
		a.Extend(s.server, s.Visit)
	}
	s.server.Serve(sops.Renew(ctx))
	conn.Close()
	s.close()
}

// maxMembers is the most releases that a stack's file and its ledger can have between them.
const maxMembers = 2000

// local is a share that the worker dials, with its members.
type local struct {
	agent   *Agent
	scope   scope
	share   member.Share
	members []member.Member
	sources *pack.Unpacker
}

// open also returns the ledger that a stack has there.
func (a *Agent) open(ctx context.Context, s scope, subject string) (*local, *releases.Ledger, error) {
	if s.subject() != subject {
		return nil, nil, fmt.Errorf("the hub has admitted %q, and not %q", subject, s.subject())
	}
	share, err := a.Dial(member.Scope{Cluster: s.Cluster, Name: s.Name, Stack: s.Stack, Options: a.Options(s.Settings)})
	if err != nil {
		return nil, nil, err
	}
	ledger := share.Open(ctx)
	if s.Stack && share.ID() == "" {
		if err := share.Home().Look(ctx); err != nil {
			return nil, nil, err
		}
	}
	return &local{agent: a, scope: s, share: share}, ledger, nil
}

// add takes all the members at once. progress may be nil.
func (l *local) add(knownAs string, members []definition, progress func(member int) kube.Progress) error {
	own := l.share.ID()
	switch {
	case len(l.members) > 0 || len(members) > maxMembers || !l.scope.Stack && (len(members) != 1 || members[0].Owner != l.scope.Name):
		return errors.New("these are not the members of that deployment")
	case knownAs != "" && knownAs != own && !kube.IsAddress(knownAs) && !kube.IsAddress(own) && l.scope.Stack:
		return errors.New("it is not the cluster that the stack's ledger knows by this name")
	case knownAs != "":
		l.share.KnownAs(knownAs)
	}
	for i, d := range members {
		o := l.agent.Options(d.Settings)
		if d.Settings.Progress && progress != nil {
			o.Progress = progress(i)
		}
		m, err := l.share.Add(member.Definition{Name: d.Name, Owner: d.Owner, Options: o, Outside: d.Outside, Joined: d.Joined})
		if err != nil {
			return err
		}
		l.members = append(l.members, m)
	}
	return nil
}

var savedActions = []member.Action{member.ApplySaved, member.ApplyPart, member.Reapply}

// assign reads the tasks' sources. A fault of one is left for its member's plan.
func (l *local) assign(ctx context.Context, tasks []member.Task, blobs releases.Blobs, warn func(string)) error {
	if len(tasks) != len(l.members) || l.sources != nil {
		return errors.New("these are not the tasks of those members")
	}
	const atOnce = 8
	l.sources = pack.NewUnpacker(blobs, warn)
	var loads errgroup.Group
	loads.SetLimit(atOnce)
	redact := member.Memoized(l.redact)
	for i, t := range tasks {
		if t.Action == member.Apply && t.Source == nil || slices.Contains(savedActions, t.Action) && t.Saved == nil {
			return errors.New("a task has nothing to apply")
		}
		t.Redact = redact
		loads.Go(func() error {
			if t.Action == member.Apply {
				t.Input = l.load(ctx, t)
			}
			l.members[i].Assign(t)
			return nil
		})
	}
	return loads.Wait()
}

func (l *local) load(ctx context.Context, t member.Task) *record.Input {
	in, err := l.sources.Load(ctx, *t.Source, l.share.Config())
	if err != nil {
		return member.Failing(err)
	}
	input := &record.Input{Rendered: in, Description: t.Description}
	if t.Skipped != nil {
		input.Skipped = &record.Skipped{Over: t.Skipped.Over}
		for _, source := range t.Skipped.Sources {
			input.Skipped.Sources = append(input.Skipped.Sources, func(ctx context.Context) (manifest.Rendered, error) {
				return l.sources.Load(ctx, source, l.share.Config())
			})
		}
	}
	return input
}

func (l *local) redact(text string) string {
	for _, m := range l.members {
		text = m.Redact(text)
	}
	return text
}

func (l *local) close() {
	if l != nil && l.sources != nil {
		l.sources.Close()
	}
}
