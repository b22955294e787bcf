package remote

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
)

// Operation is one call's use of the hub. It is safe for concurrent use, once its shares are made.
type Operation struct {
	queue  releases.Queue
	intent releases.Intent
	shares []*share
	// first is the session that the operation began with, or nil if the hub was away.
	first releases.Session

	mu      sync.Mutex
	session releases.Session
	failure recent
	closed  bool
	// held has the changes whose catch-ups this operation has left at the hub.
	held []string
}

// Begin leaves a failure for each target to report, since the other clusters may do without the hub.
func Begin(ctx context.Context, queue releases.Queue, intent releases.Intent) *Operation {
	o := &Operation{queue: queue, intent: intent}
	o.first, _ = o.current(ctx)
	return o
}

// current begins a session again if the last has ended, as it does while a rollout waits for days.
func (o *Operation) current(ctx context.Context) (releases.Session, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.session != nil && (o.closed || o.session.Err() == nil) {
		return o.session, nil
	} else if err := o.failure.get(); err != nil {
		return nil, err
	}
	start := time.Now()
	session, err := o.queue.Begin(ctx, o.intent)
	if err != nil {
		return nil, o.failure.set(err, start)
	}
	o.session = session
	return session, nil
}

// Dial connects to a target's worker. The caller closes the client.
func (o *Operation) Dial(ctx context.Context, target string, notice func(name string, body json.RawMessage)) (*rpc.Client, error) {
	session, err := o.current(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := session.Dial(ctx, target, Protocol)
	if err != nil {
		return nil, err
	}
	return rpc.NewClient(conn, notice), nil
}

// Store gives the hub the blobs of the sources that the tasks name.
func (o *Operation) Store(ctx context.Context, blobs map[string][]byte) error {
	if len(blobs) == 0 {
		return nil
	}
	session, err := o.current(ctx)
	if err != nil {
		return err
	}
	return session.Store(ctx, blobs)
}

// Share returns a target's, and sends no request.
func (o *Operation) Share(s member.Scope) member.Share {
	own := &share{op: o, scope: scope{s.Cluster, s.Name, s.Stack, SettingsOf(s.Options)}, patience: s.Options.RetryTime()}
	own.home = &proxy{share: own, index: home, definition: definition{Name: s.Cluster}}
	o.shares = append(o.shares, own)
	return own
}

// Reports has what the workers had done by themselves when the operation began, or its shares were opened.
func (o *Operation) Reports() (reports []releases.Report) {
	for i := 0; o.first != nil && i < len(o.intent.Targets); i++ {
		for _, text := range o.first.Reports(o.intent.Targets[i]) {
			reports = appendReport(reports, o.intent.Targets[i], text)
		}
	}
	for _, s := range o.shares {
		for _, text := range s.reports {
			reports = appendReport(reports, s.scope.Cluster, text)
		}
	}
	return reports
}

// appendReport passes over one that cannot be read. Its cluster then only stays behind in the ledger.
func appendReport(reports []releases.Report, target string, text json.RawMessage) []releases.Report {
	report := releases.Report{Cluster: target}
	if json.Unmarshal(text, &report) != nil {
		return reports
	}
	return append(reports, report)
}

// Close frees whatever the workers still hold. It is safe on nil.
func (o *Operation) Close() {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.session != nil {
		o.session.Close()
	}
}
