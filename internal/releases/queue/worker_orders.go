package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

var orderPause = retry.Backoff{First: 500 * time.Millisecond, Max: 30 * time.Second, Jitter: rand.Int64N}

// turn keeps a topic's orders and its connections apart.
type turn struct {
	// gate is held to run orders, or to admit a connection. It guards deferred, the last order that has to be repeated.
	gate     chan struct{}
	deferred string
	// due is rung for the goroutine that attends to the orders.
	due chan struct{}

	// The tenure's lock guards the rest. idle is closed when the last of the open connections leaves.
	users, open int
	idle        chan struct{}
	attended    bool
}

// use needs the lock, and so does unuse.
func (t *tenure) use(topic Topic) *turn {
	if t.turns[topic] == nil {
		t.turns[topic] = &turn{gate: make(chan struct{}, 1), due: make(chan struct{}, 1)}
	}
	t.turns[topic].users++
	return t.turns[topic]
}

func (t *tenure) unuse(topic Topic) {
	t.turns[topic].users--
	if t.turns[topic].users == 0 {
		delete(t.turns, topic)
	}
}

// await takes the gate once no connection is open, or once mayJoin says that they need not end first.
func (t *tenure) await(u *turn, mayJoin func() bool) (alone bool, _ error) {
	for life := t.link.life; ; {
		select {
		case u.gate <- struct{}{}:
		case <-life.Done():
			return false, context.Cause(life)
		}
		t.mu.Lock()
		open, idle := u.open, u.idle
		t.mu.Unlock()
		if open == 0 || mayJoin() {
			return open == 0, nil
		}
		<-u.gate
		select {
		case <-idle:
		case <-life.Done():
			return false, context.Cause(life)
		}
	}
}

// enter admits a connection after the orders that are due. It does not wait for one that has been tried and must be
// repeated, since the connection may be what frees the lock, or overrides the freeze.
func (t *tenure) enter(topic Topic) (leave func(), _ error) {
	t.mu.Lock()
	u := t.use(topic)
	t.mu.Unlock()
	alone, err := t.await(u, func() bool {
		claim, err := t.claim(topic)
		return err == nil && (len(claim.Orders) == 0 || claim.last() == u.deferred)
	})
	if err == nil {
		defer func() { <-u.gate }()
		if alone {
			err = t.runOrders(topic, u)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.unuse(topic)
		return nil, err
	}
	if u.open == 0 {
		u.idle = make(chan struct{})
	}
	u.open++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		u.open--
		if u.open == 0 {
			close(u.idle)
		}
		t.unuse(topic)
	}, nil
}

// attend sees to it that a topic's orders run.
func (t *tenure) attend(topic Topic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.use(topic)
	if u.attended {
		signal(u.due)
		t.unuse(topic)
		return
	}
	u.attended = true
	t.work.Go(func() {
		for again := true; again; {
			t.repeatOrders(topic, u)
			t.mu.Lock()
			select {
			case <-u.due:
			default:
				again, u.attended = false, false
				t.unuse(topic)
			}
			t.mu.Unlock()
		}
	})
}

func (t *tenure) repeatOrders(topic Topic, u *turn) {
	life := t.link.life
	for failures := 1; life.Err() == nil; failures++ {
		if _, err := t.await(u, func() bool { return false }); err != nil {
			return
		}
		err := t.runOrders(topic, u)
		done := err == nil && u.deferred == ""
		<-u.gate
		if done {
			return
		} else if err != nil && life.Err() == nil {
			t.log.Warn("cannot get orders from the hub; trying again", "target", topic.Target, "subject", topic.Subject, "error", err)
		}
		select {
		case <-time.After(orderPause.Pause(failures)):
		case <-u.due:
		case <-life.Done():
		}
	}
}

func (c *Claim) last() string { return c.Orders[len(c.Orders)-1].ID }

func (t *tenure) post(path string, in, out any) error {
	return ask(t.link.life, MaxOrder, hubclient.Refused, func(ctx context.Context) error {
		return t.worker.Hub.Do(ctx, http.MethodPost, t.path(path), in, out)
	})
}

func (t *tenure) claim(topic Topic) (*Claim, error) {
	var claim Claim
	return &claim, t.post("/claim", topic, &claim)
}

// runOrders needs the gate. It goes on until none is due, or one is deferred.
func (t *tenure) runOrders(topic Topic, u *turn) error {
	for life := t.link.life; ; {
		claim, err := t.claim(topic)
		if err != nil {
			return err
		} else if len(claim.Orders) == 0 {
			u.deferred = ""
			return nil
		}
		log := t.log.With("target", topic.Target, "subject", topic.Subject, "kind", claim.Kind)
		if !topic.Records && u.deferred != claim.last() {
			log.Info("an order has begun", "by", claim.Caller.Name)
		}
		outcome := Outcome{Topic: topic}
		err = guarded(func() (err error) {
			outcome.Report, err = t.carryOut(life, topic, claim)
			return err
		})
		switch {
		case life.Err() != nil:
			return context.Cause(life)
		case releases.Defers(err):
			if u.deferred != claim.last() {
				log.Info("an order has to wait", "because", err)
			}
			u.deferred = claim.last()
			return nil
		case len(outcome.Report) > MaxReport:
			err = errors.Join(err, fmt.Errorf("its report has %d bytes, and the limit is %d MiB", len(outcome.Report), MaxReport>>20))
			outcome.Report = nil
		}
		if err != nil {
			log.Warn("an order has failed", "error", err)
			outcome.Error = cmp.Or(fmt.Sprintf("%.4000s", err), "it has failed")
		} else if !topic.Records {
			log.Info("an order is done")
		}
		for _, o := range claim.Orders {
			outcome.IDs = append(outcome.IDs, o.ID)
		}
		if err := t.post("/outcome", outcome, nil); err != nil {
			return err
		}
	}
}

func (t *tenure) carryOut(ctx context.Context, topic Topic, claim *Claim) (json.RawMessage, error) {
	agent, err := t.agent(topic.Target)
	if err != nil {
		return nil, fmt.Errorf("worker %s: %w", t.worker.Name, err)
	}
	var bodies []json.RawMessage
	var reports []releases.TargetReport
	for _, o := range claim.Orders {
		bodies, reports = append(bodies, o.Body), append(reports, releases.TargetReport{Target: o.From, Report: o.Body})
	}
	switch claim.Kind {
	case KindTold:
		return agent.Obey(ctx, topic.Subject, bodies[0], claim.Caller)
	case KindCatchUp:
		return agent.CatchUp(ctx, topic.Subject, bodies, claim.Caller, t.blob)
	case KindRecord:
		return nil, agent.Record(ctx, topic.Subject, reports)
	}
	return nil, fmt.Errorf("worker %s is too old for an order of kind %.40q; upgrade it", t.worker.Name, claim.Kind)
}
