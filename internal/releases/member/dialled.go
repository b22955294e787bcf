package member

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// Dial returns the share of a cluster that this process reaches, and sends no request. A stack's shares have one count of locks.
func Dial(cluster *kube.Cluster, config *rest.Config, scope Scope, locks *atomic.Int64) Share {
	if !scope.Stack {
		return &fleetShare{cluster: cluster, config: config}
	}
	stack := cluster.Stack(scope.Name, scope.Cluster, scope.Options, locks)
	return stackShare{stack, stack.Home(), config}
}

type stackShare struct {
	*kube.Stack
	home   *kube.StackHome
	config *rest.Config
}

func (s stackShare) Config() *rest.Config { return s.config }
func (s stackShare) Home() Home           { return s.home }

func (s stackShare) Add(d Definition) (Member, error) {
	m, err := s.Stack.Add(d.Name, d.Owner, d.Options)
	if err != nil {
		return nil, err
	}
	m.Outside, m.Joined = d.Outside, d.Joined
	return dialled{m}, nil
}

// A fleet's member learns for itself who its cluster is.
type fleetShare struct {
	cluster *kube.Cluster
	config  *rest.Config
	member  Member
}

func (*fleetShare) Open(context.Context) *releases.Ledger           { return &releases.Ledger{} }
func (*fleetShare) ID() string                                      { return "" }
func (*fleetShare) KnownAs(string)                                  {}
func (s *fleetShare) Config() *rest.Config                          { return s.config }
func (s *fleetShare) Home() Home                                    { return s.member }
func (*fleetShare) Reconcile(context.Context) ([]kube.Claim, error) { return nil, nil }

func (s *fleetShare) Add(d Definition) (Member, error) {
	rel, err := s.cluster.Release(d.Owner.Namespace, d.Owner.Release, d.Options)
	if err != nil {
		return nil, err
	}
	s.member = dialled{rel.AsMember(d.Name)}
	return s.member, nil
}

type dialled struct{ *kube.Member }

func (m dialled) Assign(t Task) {
	m.Needs, m.Preview, m.RedactFleet = t.Needs, t.Preview, t.Redact
	if t.Requires != nil {
		m.Requires = t.Requires
	}
	switch t.Action {
	case Apply:
		in := t.input()
		if in.Skipped != nil && t.Skipped != nil && t.Skipped.Saved != nil {
			saved := func(ctx context.Context) (manifest.Rendered, error) { return m.Unsealed(ctx, t.Skipped.Saved) }
			in.Skipped = &record.Skipped{Sources: slices.Insert(slices.Clone(in.Skipped.Sources), 0, saved)}
		}
		m.ToApply(in)
	case ApplySaved:
		m.ToApplySaved(t.Saved)
	case ApplyPart:
		m.ToApplyPart(t.Saved)
	case Reapply:
		m.ToReapply(t.Saved)
	case RollBack:
		m.ToRollBack(t.Revision, t.Parts)
	case ReturnTo:
		m.ToReturnTo(t.Revision)
	case Uninstall:
		m.Atomic = true
		m.ToUninstall()
	case Remove:
		m.ToRemove(t.KeepHistory)
	case Keep:
		m.ToKeep(t.Watch)
	}
}

func (m dialled) Record() Record {
	latest := m.Latest()
	if latest == nil {
		return Record{Mended: m.Mended()}
	}
	return Record{Release: kube.Summary(latest), Installed: latest.Installed(), Unfinished: latest.Unfinished(),
		Journaled: latest.Journal != nil, Written: latest.Journal != nil && len(latest.Journal.Entries) > 0,
		Mended: m.Mended(), Objects: len(latest.Owns)}
}

func (m dialled) Shown(ctx context.Context) *release.Release { return m.Member.Shown(ctx, m.Latest()) }

func (m dialled) Save(ctx context.Context) (*kube.SavedPlan, error) { return m.SavePart(ctx) }
