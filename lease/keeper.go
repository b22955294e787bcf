package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/retry"
)

const (
	// retryPause spaces the tries at a hub that does not answer.
	retryPause = 200 * time.Millisecond
	// maxWait bounds one wait in the queue, and so how long a hub that hangs is
	// waited for.
	maxWait = 20 * time.Second
	// maxPatience is how long any other request is waited for, however long the TTL.
	maxPatience = 10 * time.Second
)

// Keeper acquires a lease and keeps it. Its fields must not change once it is used.
type Keeper struct {
	Client                  *Client
	Namespace, Name, Holder string
	// TTL is a whole number of seconds.
	TTL time.Duration
	// Heartbeat is the time between renewals. The default is a third of the TTL.
	Heartbeat time.Duration
	// Margin is how long the work takes to stop: a tenure's context ends that long
	// before the lease can. The default is a tenth of the TTL.
	Margin time.Duration
	// ManualHandoff keeps a tenure's context from ending at a handoff. The holder
	// then looks for one in the tenure's standing, and chooses when to stop.
	ManualHandoff bool

	// Waiting, if set, is told why the lease is not yet acquired: a lost grant, or
	// an error that is worth another try.
	Waiting func(Grant, error)
	// Record, if set, is called before a pin or its lifting is confirmed to the
	// hub, and stops that with an error. A holder that uses [Keeper.Resume] must
	// store the standing here, or it might resume on a pin that has gone. It is
	// also called after a pin was lifted by force.
	Record func(context.Context, Standing) error
}

func (k *Keeper) heartbeat() time.Duration { return cmp.Or(k.Heartbeat, k.TTL/3) }
func (k *Keeper) margin() time.Duration    { return cmp.Or(k.Margin, k.TTL/10) }
func (k *Keeper) seconds() int32           { return int32(k.TTL / time.Second) }

// deadline allows for a clock that runs one percent slower than the hub's.
func (k *Keeper) deadline(sent time.Time) time.Time { return sent.Add(k.TTL - k.TTL/100) }

// slack is the time that a renewal has before the context would end.
func (k *Keeper) slack() time.Duration { return k.TTL - k.TTL/100 - k.margin() - k.heartbeat() }

// Validate says what is wrong with the keeper's times, if anything.
func (k *Keeper) Validate() error {
	switch {
	case k.TTL < time.Second || k.TTL != time.Duration(k.seconds())*time.Second:
		return fmt.Errorf("the TTL is %s; it must be a whole number of seconds", k.TTL)
	case k.Heartbeat < 0 || k.Margin < 0 || k.slack() <= 0:
		return fmt.Errorf("a TTL of %s leaves no time to renew after a heartbeat of %s and %s to stop; raise it",
			k.TTL, k.heartbeat(), k.margin())
	}
	return nil
}

// Acquire waits in the queue until the lease is granted, ctx ends, or the hub
// refuses for good. ctx bounds only the wait.
func (k *Keeper) Acquire(ctx context.Context) (*Tenure, error) {
	if err := k.Validate(); err != nil {
		return nil, err
	}
	// The first request does not wait, so that Waiting hears at once who holds it.
	request := AcquireRequest{Holder: k.Holder, TTLSeconds: k.seconds(), Session: strings.ToLower(rand.Text())}
	for granted := false; ; {
		sent := time.Now()
		attempt, cancel := context.WithTimeout(ctx, time.Duration(request.WaitSeconds)*time.Second+min(max(k.slack(), time.Second), maxPatience))
		grant, err := k.Client.Acquire(attempt, k.Namespace, k.Name, request)
		cancel()
		refusal, refused := errors.AsType[*Error](err)
		switch took := time.Since(sent); {
		case ctx.Err() != nil:
			k.withdraw(ctx, request)
			return nil, context.Cause(ctx)
		case refused && !refusal.Temporary():
			return nil, err
		case grant.Acquired && (took < min(k.heartbeat(), k.slack())/2 || granted && took < k.slack()):
			return k.start(Standing{Token: grant.FencingToken, Session: request.Session, Deadline: k.deadline(sent), Lease: grant.Lease}, sent), nil
		case grant.Acquired:
			// Too much of the TTL may have gone in the wait. Asking again renews.
			granted, request.WaitSeconds = true, 0
			continue
		}
		if k.Waiting != nil {
			k.Waiting(grant, err)
		}
		if refused {
			_ = retry.Sleep(ctx, max(refusal.RetryAfter, retryPause))
		} else if err != nil || request.WaitSeconds > 0 && time.Since(sent) < retryPause {
			_ = retry.Sleep(ctx, retryPause)
		}
		granted, request.Ticket, request.WaitSeconds = false, cmp.Or(grant.Ticket, request.Ticket), 0
		if err == nil {
			request.WaitSeconds = int32(min(k.TTL, maxWait) / time.Second)
		}
	}
}

// withdraw frees a lease whose grant may have been on its way.
func (k *Keeper) withdraw(ctx context.Context, request AcquireRequest) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = k.Client.Release(ctx, k.Namespace, k.Name, ReleaseRequest{Holder: k.Holder, Session: request.Session})
}

// Resume carries on a tenure that an earlier process has stored. The stored
// deadline is trusted, by the wall clock, until the first renewal; a zero one, with
// no pin, has passed. The earlier process must not release it.
func (k *Keeper) Resume(stored Standing) (*Tenure, error) {
	if err := k.Validate(); err != nil {
		return nil, err
	}
	now := time.Now()
	stored.Deadline = now.Add(max(0, min(stored.Deadline.Sub(now), k.deadline(now).Sub(now))))
	return k.start(stored, time.Time{}), nil
}
