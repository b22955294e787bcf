package remote

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
)

// ledger is a target's as it was last read or written, so that it crosses the hub only when it has changed.
type ledger struct {
	mu   sync.Mutex
	last stored
}

func (l *ledger) get() stored {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

func (l *ledger) keep(s stored) {
	if s.Ledger != nil {
		s.Ledger.Version = s.Version
	}
	if s.Ledger != nil && s.Checks != nil {
		s.Ledger.SetChecks(s.Checks)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = s
}

// keeper implements [releases.Home] for a target.
type keeper struct{ *share }

// changing reports a home that this process has locked.
func (k keeper) changing() bool { return k.Home().(*proxy).lockedOn.Load() != nil }

func (k keeper) Load(ctx context.Context, known *releases.Ledger) (ledger *releases.Ledger, _ error) {
	err := k.call(ctx, k.changing(), func(client *rpc.Client) error {
		k.home.keepLock(ctx, client)
		last := k.ledger.get()
		now, err := callLoad.Do(ctx, client, last.Version)
		if err != nil {
			return err
		}
		if now.Ledger == nil {
			now.Ledger = last.Ledger
		} else {
			k.ledger.keep(now)
		}
		ledger = now.Ledger
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case ledger == nil:
		return nil, errors.New("its worker has sent no ledger")
	case known != nil && known.Version == ledger.Version && known.Version != "":
		return known, nil
	}
	return ledger, nil
}

// Swap may meet its own first try, as a conflict.
func (k keeper) Swap(ctx context.Context, ledger *releases.Ledger) error {
	return k.call(ctx, k.changing(), func(client *rpc.Client) error {
		version, err := callSwap.Do(ctx, client, stored{Version: ledger.Version, Ledger: ledger, Checks: ledger.Checks()})
		if err == nil {
			k.ledger.keep(stored{Version: cmp.Or(version, ledger.Version), Ledger: ledger})
		}
		return err
	})
}
