package queue

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

const (
	// maxPause is well under the time that a restarted hub waits for a session.
	maxPause = 2 * time.Second
	// A request has askTimeout, and a second for each slowestRate bytes of its body.
	askTimeout  = 20 * time.Second
	slowestRate = 32 << 10
	// ackDelay is how long an acknowledgement waits for a batch to go with.
	ackDelay = time.Second
)

// link is one end's use of its mailbox, for all of its connections.
type link struct {
	hub *hubclient.Client
	// path is that of the mailbox, and ends where a query's next parameter can go.
	path string
	// life has a cause that is [releases.ErrUnavailable].
	life context.Context
	// fatal reports an error after which asking again is of no use.
	fatal func(error) bool
	// heard is when the stream last had a message, in nanoseconds since began.
	heard atomic.Int64
	began time.Time
	wake  chan struct{}
	// These are the sender's alone.
	batches, acknowledged int64

	mu     sync.Mutex
	conns  map[string]*conn
	outbox []Message
	// received is the last position. ackDue is set from its change until a timer has woken the sender.
	received int64
	ackDue   bool
	epoch    *int64
	// finishing makes the sender return once the outbox is empty.
	finishing bool
}

func newLink(life context.Context, hub *hubclient.Client, path string, fatal func(error) bool) *link {
	return &link{hub: hub, path: path, life: life, fatal: fatal, began: time.Now(), wake: make(chan struct{}, 1), conns: map[string]*conn{}}
}

// connect needs the lock.
func (l *link) connect(id string) *conn {
	c := &conn{link: l, id: id, arrived: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancelCause(l.life)
	l.conns[id] = c
	return c
}

// queue needs the lock.
func (l *link) queue(m Message) {
	l.outbox = append(l.outbox, m)
	signal(l.wake)
}

func (l *link) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finishing = true
	signal(l.wake)
}

// ask repeats a request of some size until it succeeds, fails for good, or ctx ends.
func ask(ctx context.Context, size int, fatal func(error) bool, request func(context.Context) error) error {
	for pause := (hubclient.Backoff{Max: maxPause}); ; {
		attempt, cancel := context.WithTimeout(ctx, askTimeout+time.Duration(size/slowestRate)*time.Second)
		err := request(attempt)
		cancel()
		if err == nil || fatal(err) {
			return err
		}
		pause.Wait(ctx, err)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// send posts batches until the link ends or has finished, or one fails for good. It may be called again after that.
func (l *link) send() error {
	for {
		select {
		case <-l.wake:
		case <-l.life.Done():
			return context.Cause(l.life)
		}
		body, received, finishing := l.nextBatch()
		if len(body) == 0 && finishing {
			return nil
		} else if len(body) == 0 && received == l.acknowledged {
			continue
		}
		l.batches, l.acknowledged = l.batches+1, received
		path := fmt.Sprint(l.path, "batch=", l.batches, "&received=", received)
		err := ask(l.life, len(body), l.fatal, func(ctx context.Context) error {
			return l.hub.Do(ctx, http.MethodPost, path, hubclient.Bytes(body), nil)
		})
		if err != nil {
			return err
		}
	}
}

func (l *link) nextBatch() (body []byte, received int64, finishing bool) {
	l.mu.Lock()
	count, size := 0, 0
	for count < min(len(l.outbox), MaxBatchMessages) && size+l.outbox[count].size() <= MaxBatch {
		size += l.outbox[count].size()
		count++
	}
	batch := l.outbox[:count]
	l.outbox, received, finishing = l.outbox[count:], l.received, l.finishing
	select {
	case <-l.wake:
	default:
	}
	if len(l.outbox) > 0 || finishing {
		signal(l.wake)
	}
	l.mu.Unlock()
	body = make([]byte, 0, size)
	for _, m := range batch {
		body = m.Append(body)
	}
	clear(batch)
	return body, received, finishing
}

// listen reads the mailbox until the link ends, or the hub refuses for good. other gets what is not for a connection
// that exists, under the lock.
func (l *link) listen(other func(Message)) error {
	for pause := (hubclient.Backoff{Max: maxPause}); l.life.Err() == nil; {
		// Only this goroutine writes received.
		err := l.hub.Download(l.life, fmt.Sprint(l.path, "received=", l.received), func(body io.Reader) error {
			for in := bufio.NewReader(body); ; pause.Reset() {
				m, err := ReadMessage(in, releases.MaxFrame)
				if err != nil {
					return err
				}
				l.heard.Store(int64(time.Since(l.began)))
				l.take(m, other)
			}
		})
		if l.fatal(err) {
			return err
		}
		pause.Wait(l.life, err)
	}
	return context.Cause(l.life)
}

func (l *link) silence() time.Duration { return time.Since(l.began) - time.Duration(l.heard.Load()) }

func (l *link) take(m Message, other func(Message)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.Kind == Epoch {
		if l.epoch != nil && *l.epoch < m.Position {
			for _, c := range l.conns {
				c.drop("the hub's database has failed over, and may have lost messages")
			}
		}
		if l.epoch == nil || *l.epoch < m.Position {
			l.epoch = &m.Position
		}
		return
	}
	if m.Position > l.received {
		l.received = m.Position
		l.acknowledgeSoon()
	}
	if c := l.conns[m.Conn]; c != nil && (m.Kind == Part || m.Kind == Frame || m.Kind == Close) {
		c.take(m)
	} else {
		other(m)
	}
}

// acknowledgeSoon needs the lock.
func (l *link) acknowledgeSoon() {
	if l.ackDue {
		return
	}
	l.ackDue = true
	time.AfterFunc(ackDelay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ackDue = false
		signal(l.wake)
	})
}
