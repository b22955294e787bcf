package remote

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/release"
)

// tenure is a coordinator's spell with a member's lock. The lock goes with the connection, and is then taken again.
// Others may have had it in between, so the member must still await the same change, and nothing may be presumed.
type tenure struct {
	// lockedOn is the client whose worker took the lock.
	lockedOn atomic.Pointer[rpc.Client]
	// broken is set once the lock has been taken again.
	broken bool
	// awaits is the change that the member held when it was locked, or has been enlisted in since.
	awaits string
	// retaking keeps a home's polls from taking a lock that is being freed.
	retaking sync.Mutex
}

var errLockLost = rpc.Unavailable(errors.New("its worker was cut off, and has lost the release's lock"))

func (m *proxy) Lock(ctx context.Context) error {
	return m.call(ctx, false, func(client *rpc.Client) error {
		if _, err := send(ctx, m, client, stepLock, none{}); err != nil {
			return err
		}
		m.lockedOn.Store(client)
		m.broken, m.awaits = false, awaited(m.State())
		return nil
	})
}

func awaited(s releases.State) string {
	if s.Undecided() {
		return s.Change.ID
	}
	return ""
}

func (m *proxy) Unlock(hurry bool) {
	// A worker that is slower than this frees the lock when the connection ends.
	const most = 20 * time.Second
	m.retaking.Lock()
	defer m.retaking.Unlock()
	if client := m.lockedOn.Swap(nil); client != nil {
		defer time.AfterFunc(most, client.Close).Stop()
		_, _ = send(context.Background(), m, client, stepUnlock, hurry)
	}
}

// keepLock tries once to take again the lock of a stack's home, which is only what tells others that the coordinator lives.
func (m *proxy) keepLock(ctx context.Context, client *rpc.Client) {
	m.retaking.Lock()
	defer m.retaking.Unlock()
	if before := m.lockedOn.Load(); before != nil && before != client {
		if _, err := send(ctx, m, client, stepLock, none{}); err == nil {
			m.lockedOn.Store(client)
		}
	}
}

// underLock runs do with the lock, if the member was locked, and only while it awaits no other change than that.
func (m *proxy) underLock(ctx context.Context, change string, do func(*rpc.Client) error) error {
	return m.call(ctx, m.lockedOn.Load() != nil, func(client *rpc.Client) error {
		if before := m.lockedOn.Load(); before != nil && before != client {
			if err := m.retake(ctx, client); err != nil {
				return err
			}
		}
		if now := awaited(m.State()); m.broken && now != "" && now != change {
			return errLockLost
		}
		return do(client)
	})
}

// retake waits for the lock of the worker's last process to expire.
func (m *proxy) retake(ctx context.Context, client *rpc.Client) error {
	for start := time.Now(); ; {
		_, err := send(ctx, m, client, stepLock, none{})
		switch {
		case err == nil:
			m.lockedOn.Store(client)
			m.broken = true
			return nil
		case !errors.Is(err, releases.ErrLocked):
			return err
		case time.Since(start) > m.options.LockExpiry(len(m.members))+m.patience:
			return errLockLost
		}
		if err := retry.Sleep(ctx, redialPause); err != nil {
			return err
		}
	}
}

// Enlist is never repeated, since the plan has gone with the connection.
func (m *proxy) Enlist(ctx context.Context, change release.FleetChange) error {
	client := m.lockedOn.Load()
	if client == nil || client != m.plannedOn.Load() {
		return errLockLost
	}
	m.awaits = change.ID
	_, err := send(ctx, m, client, stepEnlist, change)
	return err
}

func (m *proxy) Stage(ctx context.Context) error {
	return m.underLock(ctx, m.awaits, func(client *rpc.Client) error {
		if m.broken && awaited(m.State()) != m.awaits {
			return errLockLost
		}
		_, err := send(ctx, m, client, stepStage, none{})
		return err
	})
}

func (m *proxy) Settle(ctx context.Context, verdict releases.Verdict) error {
	err := m.underLock(ctx, awaited(m.State()), func(client *rpc.Client) error {
		if m.broken && verdict.Presumed {
			return errLockLost
		}
		_, err := send(ctx, m, client, stepSettle, verdict)
		return err
	})
	if !m.State().Undecided() {
		m.awaits = ""
	}
	return err
}
