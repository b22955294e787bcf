package remote

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// redialPause is how long a failure to connect answers for all who ask.
const redialPause = 500 * time.Millisecond

// recent is such a failure. One that took long to come answers for as long again.
type recent struct {
	err   error
	until time.Time
}

func (r *recent) get() error {
	if time.Now().Before(r.until) {
		return r.err
	}
	return nil
}

func (r *recent) set(err error, start time.Time) error {
	r.err, r.until = err, time.Now().Add(max(time.Since(start), redialPause))
	return err
}

// share implements [member.Share] for a target.
type share struct {
	op    *Operation
	scope scope
	// patience is how long a step of a change waits for a worker that has gone.
	patience time.Duration
	id       string
	// unopened is the failure of Open.
	unopened error
	home     *proxy
	members  []*proxy
	ledger   ledger

	connecting sync.Mutex
	client     *rpc.Client
	failure    recent
	reports    []json.RawMessage
	// assigned is set once the members have their tasks. The other two say what the present client's worker has been told.
	assigned, hasMembers, hasTasks bool
}

func (s *share) Open(ctx context.Context) *releases.Ledger {
	s.connecting.Lock()
	defer s.connecting.Unlock()
	s.id, s.unopened = s.dial(ctx)
	if known := s.ledger.get().Ledger; known != nil {
		return known
	}
	return &releases.Ledger{}
}

func (s *share) Config() *rest.Config { return nil }
func (s *share) ID() string           { return s.id }
func (s *share) KnownAs(id string)    { s.id = id }

// clusterID is empty if the cluster has not answered. In a fleet, it is the member that learns it.
func (s *share) clusterID() string {
	if s.scope.Stack {
		return s.id
	}
	return s.members[0].State().ID
}

func (s *share) Home() member.Home {
	if s.scope.Stack {
		return s.home
	}
	return s.members[0]
}

func (s *share) Add(d member.Definition) (member.Member, error) {
	m := &proxy{share: s, index: len(s.members), options: d.Options,
		definition: definition{d.Name, d.Owner, SettingsOf(d.Options), d.Outside, d.Joined}}
	s.members = append(s.members, m)
	return m, nil
}

// dial returns the ID of a stack's cluster. It needs the lock.
func (s *share) dial(ctx context.Context) (string, error) {
	client, err := s.op.Dial(ctx, s.scope.Cluster, s.notice)
	if err != nil {
		return "", err
	}
	o, err := callOpen.Do(ctx, client, s.scope)
	if err == nil && o.ID != s.id && o.ID != "" && s.id != "" && !kube.IsAddress(o.ID) && !kube.IsAddress(s.id) {
		err = errors.New("it is not the cluster that the stack's ledger knows by this name")
	}
	if err != nil {
		client.Close()
		return "", err
	}
	s.ledger.keep(o.Ledger)
	s.reports = o.Reports
	s.client, s.hasMembers, s.hasTasks = client, false, false
	return o.ID, nil
}

// connect returns a client whose worker knows the members, and their tasks if they have any.
func (s *share) connect(ctx context.Context) (*rpc.Client, error) {
	s.connecting.Lock()
	defer s.connecting.Unlock()
	if s.unopened != nil && s.id == "" {
		// The members were chosen without knowing which cluster this is.
		return nil, s.unopened
	} else if s.client == nil || s.client.Err() != nil {
		start := time.Now()
		if err := s.failure.get(); err != nil {
			return nil, err
		} else if _, err := s.dial(ctx); err != nil && ctx.Err() != nil {
			return nil, err
		} else if err != nil {
			return nil, s.failure.set(err, start)
		}
	}
	if s.hasMembers && s.hasTasks == s.assigned {
		return s.client, nil
	}
	in := setUp{KnownAs: s.id}
	for _, m := range s.members {
		if !s.hasMembers {
			in.Members = append(in.Members, m.definition)
		}
		if s.assigned {
			in.Tasks = append(in.Tasks, m.task)
		}
	}
	views, err := callSetUp.Do(ctx, s.client, in)
	if err != nil {
		s.client.Close()
		return nil, err
	}
	s.hasMembers, s.hasTasks = true, s.assigned
	s.see(views)
	return s.client, nil
}

func (s *share) see(views []*view) {
	for i, v := range views[:min(len(views), len(s.members))] {
		s.members[i].see(v)
	}
}

// call connects, and runs do. If it is patient, it does so again while the worker is gone, for a while.
func (s *share) call(ctx context.Context, patient bool, do func(*rpc.Client) error) error {
	for gone := (time.Time{}); ; {
		client, err := s.connect(ctx)
		if err == nil {
			if err = do(client); client.Err() == nil {
				return err
			}
		}
		if gone.IsZero() {
			gone = time.Now()
		}
		if !patient || !errors.Is(err, releases.ErrUnavailable) || time.Since(gone) > s.patience || retry.Sleep(ctx, redialPause) != nil {
			return err
		}
	}
}

func (s *share) Reconcile(ctx context.Context) (claims []kube.Claim, err error) {
	planned := false
	for _, m := range s.members {
		planned = planned || m.Planned() != nil
	}
	if !planned || !s.scope.Stack {
		return nil, nil
	}
	err = s.call(ctx, false, func(client *rpc.Client) error {
		out, err := callReconcile.Do(ctx, client, none{})
		claims = out.Claims
		s.see(out.Views)
		return err
	})
	if errors.Is(err, releases.ErrUnavailable) {
		// Its plans have gone with its connection, so it can enlist none. The next step finds it lost.
		if _, again := s.connect(ctx); again != nil {
			return nil, nil //nolint:nilerr // See above.
		}
	}
	return claims, err
}

func (s *share) notice(_ string, body json.RawMessage) {
	var p progress
	if json.Unmarshal(body, &p) != nil || p.Member < 0 || p.Member >= len(s.members) || s.members[p.Member].options.Progress == nil {
		return
	}
	switch to := s.members[p.Member].options.Progress; {
	case p.Event != nil:
		to.Event(*p.Event)
	case p.Waiting != nil:
		to.Waiting(*p.Waiting, p.Text)
	default:
		to.Note(p.Text)
	}
}
