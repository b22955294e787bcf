// Package notify tells Slack, Teams and a signed webhook what a follower has done. Each destination has a
// bounded queue in memory, so none can hold up a rollout, or another destination.
//
// It may import follow and drift.
package notify

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

const (
	maxQueued = 100
	// A failure is tried again until the message is this old.
	maxAge = time.Hour
	// driftWindow makes one message of the objects that drift together.
	driftWindow = 2 * time.Second
)

var backoff = retry.Backoff{First: time.Second, Max: 5 * time.Minute}

// An Outcome is what has become of one try, or of a message that gets no more.
type Outcome string

// The outcomes.
const (
	Sent    Outcome = "sent"
	Retried Outcome = "retried"
	Dropped Outcome = "dropped"
)

// A Notifier is safe for concurrent use, and only Close blocks.
type Notifier struct {
	log    *slog.Logger
	count  func(Kind, Outcome)
	queues []queue

	// closing ends the pauses between tries, and abandon the tries too.
	closing chan struct{}
	abandon context.CancelFunc
	senders sync.WaitGroup

	mu      sync.Mutex
	drifted *message
}

type queue struct {
	Destination
	messages chan *message
}

// Start returns a notifier that tells count of each outcome.
func Start(destinations []Destination, log *slog.Logger, count func(Kind, Outcome)) *Notifier {
	ctx, abandon := context.WithCancel(context.Background())
	n := &Notifier{log: log, count: count, closing: make(chan struct{}), abandon: abandon}
	for _, d := range destinations {
		q := queue{d, make(chan *message, maxQueued)}
		n.queues = append(n.queues, q)
		n.senders.Go(func() { n.drain(ctx, q) })
	}
	return n
}

// Commit tells of an event, if people need to know of it.
func (n *Notifier) Commit(e follow.Event) {
	if m := ofCommit(e); m != nil {
		n.enqueue(m)
	}
}

// Drift tells of a report, together with those that soon follow it.
func (n *Notifier) Drift(r drift.Report) {
	if r.State == drift.Found || r.State == drift.Gone {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.drifted == nil {
		n.drifted = newMessage(typeDrift, data{Stack: r.Stack})
		time.AfterFunc(driftWindow, n.flushDrift)
	}
	n.drifted.Data.add(r)
}

func (n *Notifier) flushDrift() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.drifted != nil {
		n.enqueue(n.drifted)
	}
	n.drifted = nil
}

// Close sends what it can within the time given.
func (n *Notifier) Close(within time.Duration) {
	defer n.abandon()
	n.flushDrift()
	close(n.closing)
	defer time.AfterFunc(within, n.abandon).Stop()
	n.senders.Wait()
}

// enqueue drops the oldest of a full queue, since the latest says how the stack stands.
func (n *Notifier) enqueue(m *message) {
	for _, q := range n.queues {
		for queued := false; !queued; {
			select {
			case q.messages <- m:
				queued = true
			default:
				select {
				case oldest := <-q.messages:
					n.drop(q, oldest, "the queue is full")
				default:
				}
			}
		}
	}
}

func (n *Notifier) drop(q queue, m *message, cause any) {
	n.log.Warn("a notification is lost", "to", q.Kind, "type", m.Type, "cause", cause)
	n.count(q.Kind, Dropped)
}

func (n *Notifier) drain(ctx context.Context, q queue) {
	for {
		select {
		case m := <-q.messages:
			n.deliver(ctx, q, m)
		case <-n.closing:
			if len(q.messages) == 0 {
				return
			}
		}
	}
}

func (n *Notifier) deliver(ctx context.Context, q queue, m *message) {
	closing := n.closing
	for failures := 1; ; failures++ {
		failure := q.send(ctx, m)
		if failure == nil {
			n.count(q.Kind, Sent)
			return
		}
		pause := max(backoff.Pause(failures), failure.retryAfter)
		if failure.final || ctx.Err() != nil || pause > maxAge-time.Since(m.Timestamp) {
			n.drop(q, m, failure.cause)
			return
		}
		n.log.Warn("a notification will be tried again", "to", q.Kind, "type", m.Type, "cause", failure.cause, "in", pause)
		n.count(q.Kind, Retried)
		if failure.retryAfter > 0 {
			_ = retry.Sleep(ctx, pause)
			continue
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		case <-closing:
			closing = nil
		}
	}
}
