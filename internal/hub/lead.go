package hub

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/webhooks"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
	queuehub "github.com/lockstep-fleet/lockstep/internal/releases/queue/hub"
	seathub "github.com/lockstep-fleet/lockstep/internal/seats/hub"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/follow"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workers"
)

const (
	leadLease = "lead"
	leadTTL   = 5 * time.Second
	leadTick  = time.Second
	sweepGap  = time.Hour
)

// leader does what nobody asks for. Of the hubs on one database, the one that holds a
// lease does so. The lease only spares them a contest: the catalog's term is the fence.
type leader struct {
	*catalog.Catalog
	leases   *leasehub.Service
	workers  *workers.Service
	rollouts *rollouts.Service
	follow   *follow.Service
	webhooks *webhooks.Service
	seats    *seathub.Service
	queue    *queuehub.Service
	log      *slog.Logger
}

func (l *leader) run(ctx context.Context) {
	_ = l.Until(ctx, catalog.BellLead, leadTick, func() (bool, error) {
		if l.wanted(ctx) && l.claim(ctx) {
			l.note(ctx, l.lead(ctx))
		}
		return false, nil
	})
}

// wanted keeps a hub that serves only leases from any work of its own.
func (l *leader) wanted(ctx context.Context) (used bool) {
	_ = l.DB.Read.QueryRowContext(ctx,
		`SELECT EXISTS (SELECT 1 FROM spaces) OR EXISTS (SELECT 1 FROM workers) OR EXISTS (SELECT 1 FROM webhooks)
		OR EXISTS (SELECT 1 FROM organizations)`).Scan(&used)
	return used
}

func (l *leader) claim(ctx context.Context) bool {
	if !l.DB.Shared {
		return true
	}
	held, _ := l.leases.Claim(ctx, leadLease, leadTTL)
	return held
}

func (l *leader) note(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !catalog.Refusal(err) && !errors.Is(err, catalog.ErrDeposed) {
		l.log.Warn("a duty has failed, and will be tried again", "error", err)
	}
}

func (l *leader) lead(ctx context.Context) error {
	term, err := l.BeginTerm(ctx)
	if err != nil {
		return err
	}
	term, end := context.WithCancel(term)
	runner := &rollouts.Runner{Service: l.rollouts, Log: l.log}
	var duties sync.WaitGroup
	defer runner.Wait()
	defer duties.Wait()
	defer end()
	every := func(bell string, gap time.Duration, do func(context.Context) error) {
		duties.Go(func() {
			_ = l.Until(term, bell, gap, func() (bool, error) {
				l.note(term, do(term))
				return false, nil
			})
		})
	}
	// apart runs each piece of slow work by itself, and never two with one key.
	apart := func(due func(context.Context) (map[string]func() error, error)) func(context.Context) error {
		var busy sync.Map
		return func(ctx context.Context) error {
			work, err := due(ctx)
			for key, do := range work {
				if _, taken := busy.LoadOrStore(key, true); !taken {
					duties.Go(func() {
						defer busy.Delete(key)
						l.note(ctx, do())
					})
				}
			}
			return err
		}
	}
	every(catalog.BellLead, leadTick, runner.Tick)
	every(catalog.BellDeliveries, leadTick, apart(l.webhooks.Due))
	every("", leadTick, apart(l.follow.Due))
	every("", leadTick, l.workers.Reap)
	every("", leadTick, l.queue.Reaper())
	every("", leadTick, l.workers.WatchDrift)
	every("", leadTick, l.seats.Reap)
	every("", leadTick, l.seats.Tick)
	every("", leadTick, l.seats.Sweep)
	every("", sweepGap, l.workers.Sweep)
	return l.Until(term, "", leadTick, func() (bool, error) { return !l.claim(term), l.CheckTerm(term) })
}
