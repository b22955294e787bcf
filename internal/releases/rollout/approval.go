package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Authenticator is a [Member] that can say who its caller is.
type Authenticator interface {
	User(ctx context.Context) (string, error)
}

func (r *run) user(ctx context.Context) (string, error) {
	home, ok := r.home.Member.(Authenticator)
	if !ok {
		return "", fmt.Errorf("the home, %s, cannot say who you are", r.home.Name())
	}
	user, err := home.User(ctx)
	if err != nil {
		return "", fmt.Errorf("the home, %s, does not say who you are: %w", r.home.Name(), err)
	}
	return user, nil
}

// identifyAuthor asks the home only for a change that has an approval, and needs
// the answer only if the author may not give it.
func (r *run) identifyAuthor(ctx context.Context, waves []releases.Wave) error {
	if r.author != "" || !slices.ContainsFunc(waves, func(w releases.Wave) bool { return w.Approval }) {
		return nil
	}
	var err error
	r.author, err = r.user(ctx)
	if i := slices.IndexFunc(waves, func(w releases.Wave) bool { return w.PreventSelfApproval }); err != nil && i >= 0 {
		return fmt.Errorf("wave %s has preventSelfApproval, but %w", waves[i].Name, err)
	}
	return nil
}

// Approve lets a wave start. Without a name it is the wave that the rollout has
// reached, so that approving twice does not open the next gate as well.
func (c *Coordinator) Approve(ctx context.Context, name string) (*releases.Result, error) {
	return c.ApproveChosen(ctx, func(*releases.Ledger) (string, error) { return name, nil })
}

// ApproveChosen is Approve for the wave that choose names, given a ledger with a pending
// revision. No other revision is approved, however long choose takes.
func (c *Coordinator) ApproveChosen(ctx context.Context, choose func(*releases.Ledger) (wave string, _ error)) (*releases.Result, error) {
	r := c.start()
	if err := r.findPending(ctx); err != nil {
		return r.finish(err)
	}
	name, err := choose(r.ledger())
	if err != nil {
		return r.finish(err)
	}
	user, unidentified := r.user(ctx)
	return r.finish(r.editPending(ctx, func(revision *releases.Revision) error {
		wave, err := revision.Rollout.Gate(name)
		if err != nil {
			return err
		}
		name, r.result.Approved = wave.Name, wave.Name
		switch {
		case wave.ApprovedBy != "":
			return errSame
		case wave.PreventSelfApproval && unidentified != nil:
			return fmt.Errorf("wave %s needs an approver other than the author, but %w", name, unidentified)
		}
		return revision.Approve(releases.Approval{Wave: name, Actor: r.Actor, User: user}, r.home.Name())
	}))
}
