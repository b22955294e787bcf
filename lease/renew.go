package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/retry"
)

// wallCheck is how soon a machine that has slept notices.
const wallCheck = 250 * time.Millisecond

// patience bounds one request, so that there is time to try another hub.
func (k *Keeper) patience() time.Duration {
	return min(max(k.slack()/2, 250*time.Millisecond), maxPatience)
}

// expiring ends the context if it is time, and else returns how long is left.
func (t *Tenure) expiring(s Standing) time.Duration {
	left := s.left() - t.keeper.margin()
	if s.Pin != 0 {
		return wallCheck
	} else if left <= 0 && s.Err != nil {
		t.end(fmt.Errorf("%w: %w", ErrExpiring, s.Err))
	} else if left <= 0 {
		t.end(ErrExpiring)
	}
	return left
}

// watchDeadline makes no request, so that nothing can hold it up.
func (t *Tenure) watchDeadline() {
	for t.work.Err() == nil {
		standing, changed := t.Standing()
		select {
		case <-time.After(min(t.expiring(standing), wallCheck)):
		case <-changed:
		case <-t.work.Done():
		}
	}
}

// watchHub hears of a handoff or a pin sooner than the next heartbeat would. It is
// only a hint: the keeper believes nothing but the answers to its renewals.
func (t *Tenure) watchHub(life context.Context) {
	k := t.keeper
	for life.Err() == nil {
		_ = k.Client.Watch(life, k.Namespace, k.Name, func(now Lease) {
			standing, _ := t.Standing()
			if was := standing.Lease; now.Holder != was.Holder || now.FencingToken != was.FencingToken || now.HandoffTo != was.HandoffTo ||
				now.Pin != was.Pin {
				t.renewNow()
			}
		})
		_ = retry.Sleep(life, time.Second)
	}
}

func (t *Tenure) renewEachHeartbeat(life context.Context, last time.Time, recorded int32) {
	k := t.keeper
	timer := time.NewTimer(k.heartbeat() - min(time.Since(last), k.heartbeat()))
	defer timer.Stop()
	var confirm RenewRequest
	for {
		select {
		case <-life.Done():
			return
		case <-timer.C:
		case <-t.hurry:
		}
		sent := time.Now()
		standing := t.renew(life, sent, confirm)
		if standing.Lost {
			t.stop()
			return
		} else if standing.Err != nil {
			timer.Reset(min(retryPause, k.heartbeat()))
			continue
		}
		timer.Reset(k.heartbeat() - time.Since(sent))
		due := confirmationOf(standing.Lease)
		if asked := due != (RenewRequest{}); (asked || standing.Pin != recorded) && t.record(life, standing) {
			recorded = standing.Pin
			if asked && due != confirm {
				confirm = due
				t.renewNow()
			}
		}
	}
}

// confirmationOf is what the hub waits to hear from the holder, if anything.
func confirmationOf(l Lease) RenewRequest {
	switch l.Pin {
	case PinRequested:
		return RenewRequest{Pinned: l.PinID}
	case PinLifting:
		return RenewRequest{Unpinned: l.PinID}
	default:
		return RenewRequest{}
	}
}

func (t *Tenure) record(life context.Context, standing Standing) bool {
	if t.keeper.Record == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(life, t.keeper.patience())
	defer cancel()
	return t.keeper.Record(ctx, standing) == nil
}

// renew makes one request, with the confirmations that are due.
func (t *Tenure) renew(life context.Context, sent time.Time, request RenewRequest) Standing {
	k := t.keeper
	t.mu.Lock()
	request.Holder, request.TTLSeconds, request.Ready = k.Holder, k.seconds(), t.ready
	request.FencingToken, request.Session = t.standing.Token, t.standing.Session
	before := t.standing
	t.mu.Unlock()
	ctx, cancel := context.WithTimeout(life, k.patience())
	grant, err := k.Client.Renew(ctx, k.Namespace, k.Name, request)
	if grant.FailedOver && (before.Pin != 0 || before.left() > 0) {
		request.Unbroken = true
		grant, err = k.Client.Renew(ctx, k.Namespace, k.Name, request)
	}
	cancel()

	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.standing
	s.Err = err
	switch {
	case err != nil:
	case !grant.Acquired:
		s.Lost, s.Lease, s.Pin, s.Deadline = true, grant.Lease, 0, sent
		t.end(fmt.Errorf("%w: %s", ErrLost, grant.Reason))
	default:
		s.Lease, s.Deadline, s.Pin = grant.Lease, k.deadline(sent), 0
		if grant.Pin == PinRequested || grant.Pin == Pinned {
			s.Pin = grant.PinID
		}
		if grant.HandoffTo != "" && !k.ManualHandoff {
			t.end(fmt.Errorf("%w to %s", ErrHandoff, grant.HandoffTo))
		}
	}
	close(t.changed)
	t.changed = make(chan struct{})
	return *s
}
