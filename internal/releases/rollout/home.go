package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/release"
)

// maxSwaps bounds the retries of a ledger that others keep changing.
const maxSwaps = 50

// errSame ends an edit of the ledger that has nothing to change.
var errSame = errors.New("no change")

func (r *run) ledger() *releases.Ledger {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// keep remembers a ledger, which must not change from now on.
func (r *run) keep(l *releases.Ledger) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.Serial >= r.latest.Serial {
		r.latest = l
	}
}

// load returns the latest ledger, with what workers have reported.
func (r *run) load(ctx context.Context) (*releases.Ledger, error) {
	known := r.ledger()
	l, err := r.home.Home().Load(ctx, known)
	if err != nil || l == known {
		return l, err
	}
	return l.With(r.Reports), nil
}

func (r *run) reload(ctx context.Context) error {
	l, err := r.load(ctx)
	if err != nil {
		return fmt.Errorf("read the fleet's record at its home, %s: %w", r.home.Name(), err)
	}
	r.keep(l)
	return nil
}

// update applies edit to the latest ledger. It may be called again on a ledger
// that holds its own work, whose reply was lost. It is never interrupted.
func (r *run) update(ctx context.Context, edit func(*releases.Ledger) error) error {
	ctx = context.WithoutCancel(ctx)
	for attempt := 0; ; attempt++ {
		l, err := r.load(ctx)
		if err == nil {
			r.keep(l)
			l = l.Clone()
			if err = edit(l); errors.Is(err, errSame) {
				return nil
			} else if err != nil {
				return err
			}
			l.Serial++
			err = r.home.Home().Swap(ctx, l)
		}
		if err == nil {
			r.keep(l)
			return nil
		} else if !errors.Is(err, releases.ErrConflict) || attempt == maxSwaps {
			if errors.Is(err, releases.ErrUnavailable) {
				r.lose(r.home, err)
			}
			return &homeError{r.home.Name(), err}
		}
	}
}

// lastChange returns the latest change that a member still awaits or, if there
// is none, that one was enlisted in.
func (r *run) lastChange() (last *release.FleetChange, awaited bool) {
	for _, m := range r.present() {
		state := m.State()
		if state.Change == nil {
			continue
		}
		r.floor = max(r.floor, state.Change.Revision)
		if last == nil || state.Undecided() && !awaited || state.Undecided() == awaited && state.Change.Revision > last.Revision {
			last, awaited = state.Change, state.Undecided()
		}
	}
	return last, awaited
}

// findHome reads the ledger. The members' own word on who keeps it counts for
// more than their order, which only a new change may use to move the home.
func (r *run) findHome(ctx context.Context, moving bool) error {
	if err := r.look(ctx, r.all); err != nil {
		return err
	}
	if r.home.lost != nil {
		return r.askMembers(ctx, moving, r.homeLost())
	}
	return r.askMembers(ctx, moving, r.reload(ctx))
}

func (r *run) homeLost() error {
	return fmt.Errorf("the home, %s, cannot be left out: %w", r.home.Name(), r.home.lost)
}

// askMembers compares the members' word with the ledger of the first, which err
// says could not be read.
func (r *run) askMembers(ctx context.Context, moving bool, err error) error {
	last, awaited := r.lastChange()
	if r.Stack != nil && err == nil && !moving && !awaited && r.ledger().Pending() != nil {
		// Another home may be further on, but this rollout holds up every change here until it ends.
		return nil
	}
	if r.Stack != nil && err == nil && r.Stack.Seen.Compare(r.ledger()) > 0 && r.Stack.Keeper != r.home.Name() {
		keeper := r.homes[slices.IndexFunc(r.homes, func(m *member) bool { return m.Name() == r.Stack.Keeper })]
		if !awaited || last.Home == keeper.State().ID {
			return r.homeIs(ctx, keeper, moving, awaited)
		}
	}
	if last == nil || err != nil && moving {
		return err
	}
	newer := r.ledger().Find(last.ID) != nil || r.ledger().Number() > last.Revision
	named := r.homesWith(last.Home)
	switch {
	case err == nil && (last.Home == r.home.State().ID || newer && (!awaited || len(named) == 0)):
		return nil
	case len(named) == 0 && moving && !awaited:
		return nil
	case len(named) == 0:
		return errors.Join(err, &UnknownError{Change: *last, Reason: "was not named, or does not answer"})
	}
	return r.homeIs(ctx, named[0], moving, awaited)
}

// homeIs turns to the present home or, for a change that moves it, reads the ledger that is to be continued.
func (r *run) homeIs(ctx context.Context, present *member, moving, awaited bool) (err error) {
	if !moving {
		r.home, r.latest = present, &releases.Ledger{}
		return r.reload(ctx)
	}
	if r.former, err = present.Home().Load(ctx, nil); err != nil {
		return fmt.Errorf("read the fleet's record at its present home, %s: %w", present.Name(), err)
	}
	r.former = r.former.With(r.Reports)
	if awaited || slices.ContainsFunc(r.former.Revisions, (*releases.Revision).Owed) || r.former.Pending() != nil {
		return fmt.Errorf("the home cannot move from %s to %s while a change is undecided or owed; keep %[1]s as the home, or recover first",
			present.Name(), r.home.Name())
	}
	return nil
}
