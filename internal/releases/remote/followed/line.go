// Package followed is what a stack's follower needs of a home that is a target: its Lease, and its ledger. A [Line] is the
// follower's end, and [Handle] the worker's. No call names an object: the hub's word on the stack decides which they are.
//
// It may import remote, and what that may.
package followed

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/release"
)

type (
	none = struct{}

	claim struct{ Before, After *coordinationv1.LeaseSpec }

	note struct {
		Key, Text string
		// Holder is the replica that writes, and Serial orders its notes.
		Holder string
		Serial int64
	}

	// stored has no Ledger for a caller who has that version.
	stored struct {
		Version string
		Ledger  *releases.Ledger `json:",omitempty"`
	}
)

var (
	callLease       = rpc.Call[none, []byte]{Name: "follow.lease", Access: releases.AccessRead}
	callWatchLease  = rpc.Call[none, none]{Name: "follow.watchLease", Access: releases.AccessRead}
	callLedger      = rpc.Call[string, stored]{Name: "follow.ledger", Access: releases.AccessRead}
	callWatchLedger = rpc.Call[none, none]{Name: "follow.watchLedger", Access: releases.AccessRead}
	callFrozen      = rpc.Call[none, bool]{Name: "follow.frozen", Access: releases.AccessRead}
	callClaim       = rpc.Call[claim, none]{Name: "follow.claim", Access: releases.AccessSteer}
	// callAnnotate reports whether there is a Lease.
	callAnnotate = rpc.Call[note, bool]{Name: "follow.annotate", Access: releases.AccessSteer}
)

// Subject is that of a stack's sessions.
func Subject(stack release.OwnedBy) string { return member.Scope{Name: stack, Stack: true}.Subject() }

// Line implements [following.Relay]. It is safe for concurrent use.
type Line struct {
	Queue  releases.Queue
	Target string
	Stack  release.OwnedBy
	// Replica is a follower's identity. With it the line keeps one session, until it is closed. Without, each call has its own.
	Replica string

	serial atomic.Int64
	last   atomic.Pointer[releases.Ledger]

	mu     sync.Mutex
	op     *remote.Operation
	client *rpc.Client
}

// Close ends the session. A later call begins another.
func (l *Line) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.op.Close()
	l.op, l.client = nil, nil
}

func (l *Line) begin(ctx context.Context, verb releases.Verb) *remote.Operation {
	return remote.Begin(ctx, l.Queue, releases.Intent{Verb: verb, Subject: Subject(l.Stack), Targets: []string{l.Target}})
}

// connect returns a connection, and what ends its use. One that takes notices is its caller's own.
func (l *Line) connect(ctx context.Context, verb releases.Verb, notice func(json.RawMessage)) (*rpc.Client, func(), error) {
	hear := func(_ string, body json.RawMessage) {
		if notice != nil {
			notice(body)
		}
	}
	if l.Replica == "" {
		op := l.begin(ctx, verb)
		client, err := op.Dial(ctx, l.Target, hear)
		return client, op.Close, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return nil, func() {}, context.Cause(ctx)
	} else if notice == nil && l.client != nil && l.client.Err() == nil {
		return l.client, func() {}, nil
	} else if l.op == nil {
		l.op = l.begin(ctx, releases.VerbFollow)
	}
	client, err := l.op.Dial(ctx, l.Target, hear)
	switch {
	case err != nil && !errors.Is(err, releases.ErrUnavailable) && ctx.Err() == nil:
		// A session keeps the refusal that it began with, though the right may be given since.
		l.op.Close()
		l.op = nil
	case err == nil && notice != nil:
		return client, client.Close, nil
	case err == nil:
		l.client = client
	}
	return client, func() {}, err
}

// do does not wait for a call that ctx has ended, or a leader that is cut off would outlast its Lease. The worker sees to it
// that such a call does no harm if it arrives late.
func do[In, Out any](
	ctx context.Context, l *Line, verb releases.Verb, call rpc.Call[In, Out], in In, notice func(json.RawMessage),
) (nothing Out, _ error) {
	var out Out
	done := make(chan error, 1)
	go func() {
		client, end, err := l.connect(ctx, verb, notice)
		if err == nil {
			out, err = call.Do(ctx, client, in)
		}
		end()
		done <- err
	}()
	select {
	case err := <-done:
		return out, err
	case <-ctx.Done():
		return nothing, context.Cause(ctx)
	}
}

// Get implements [following.Relay].
func (l *Line) Get(ctx context.Context) ([]byte, error) {
	return do(ctx, l, releases.VerbRead, callLease, none{}, nil)
}

// Watch implements [following.Relay].
func (l *Line) Watch(ctx context.Context, seen func(raw []byte)) error {
	_, err := do(ctx, l, releases.VerbRead, callWatchLease, none{}, func(body json.RawMessage) {
		if ctx.Err() == nil {
			seen(body)
		}
	})
	return err
}

// Annotate implements [following.Relay]. One who is no replica can only ask for a retry.
func (l *Line) Annotate(ctx context.Context, key, text string) error {
	found, err := do(ctx, l, releases.VerbRetry, callAnnotate, note{key, text, l.Replica, l.serial.Add(1)}, nil)
	if err == nil && !found {
		return following.ErrNotFollowed
	}
	return err
}

// Claim implements [following.Relay].
func (l *Line) Claim(ctx context.Context, before, after *coordinationv1.LeaseSpec) error {
	_, err := do(ctx, l, releases.VerbFollow, callClaim, claim{before, after}, nil)
	return err
}

// Ledger returns the stack's, without its digests. It crosses the hub only if it has changed.
func (l *Line) Ledger(ctx context.Context) (*releases.Ledger, error) {
	last, known := l.last.Load(), ""
	if last != nil {
		known = last.Version
	}
	now, err := do(ctx, l, releases.VerbRead, callLedger, known, nil)
	switch {
	case err != nil:
		return nil, err
	case now.Ledger != nil:
		now.Ledger.Version = now.Version
		l.last.Store(now.Ledger)
		return now.Ledger, nil
	case last == nil:
		return nil, errors.New("its worker has sent no ledger")
	}
	return last, nil
}

// WatchLedger calls changed whenever the ledger may have, until ctx or the connection ends.
func (l *Line) WatchLedger(ctx context.Context, changed func()) error {
	_, err := do(ctx, l, releases.VerbRead, callWatchLedger, none{}, func(json.RawMessage) { changed() })
	return err
}

// Frozen reports whether the target has a freeze. It need not be the home.
func (l *Line) Frozen(ctx context.Context) (bool, error) {
	return do(ctx, l, releases.VerbRead, callFrozen, none{}, nil)
}

// Reported lays over a ledger what the workers have done that it still waits for. It asks the hub only if there are such, and
// asks no worker. If the hub is away, they only stay behind.
func Reported(
	ctx context.Context, queue releases.Queue, stack release.OwnedBy, ledger *releases.Ledger, dialled map[string]bool,
) *releases.Ledger {
	intent, named := releases.Intent{Verb: releases.VerbRead, Subject: Subject(stack)}, map[string]bool{}
	await := func(cluster string) {
		if !dialled[cluster] && !named[cluster] {
			named[cluster], intent.Targets = true, append(intent.Targets, cluster)
		}
	}
	for _, debt := range ledger.Debts() {
		await(debt.Cluster)
	}
	if current := ledger.Current(); current != nil {
		for _, p := range current.Parts {
			if p.LeftOut != "" {
				await(p.ClusterName())
			}
		}
	}
	if len(intent.Targets) == 0 {
		return ledger
	}
	op := remote.Begin(ctx, queue, intent)
	defer op.Close()
	return ledger.With(op.Reports())
}
