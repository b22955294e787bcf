package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/home"
	"github.com/lockstep-fleet/lockstep/release"
)

// A stack's ledger goes by its name and namespace. Under others it would know of no rollout, approval, hold or member,
// so a follower stays with its stack for as long as that is in use, and refuses the commits that rename it.

// maxEdits is how many versions of the stack's file a follower that has just started looks through for an earlier name.
const maxEdits = 20

func renames(from, to *deploy.Deployment) bool { return venueOf(from).stack != venueOf(to).stack }

func errRenamed(from, to *deploy.Deployment) error {
	return fmt.Errorf("it renames the stack %s to %s, which would leave its history, approvals and holds behind; put the name and the "+
		"namespace back. To rename it on purpose, first commit `disown: true` for each release under the old name",
		venueOf(from).stack, venueOf(to).stack)
}

// inUse goes by the last commit's clusters, as one that has departed keeps its members for good.
func inUse(ledger *releases.Ledger) bool {
	current, members := ledger.Current(), ledger.Members()
	return ledger.Pending() != nil ||
		current != nil && slices.ContainsFunc(current.Parts, func(p releases.Part) bool { return members[p.ID].ID != "" })
}

// mayLeave asks all the clusters only if the home agrees, since the file may name a home that has yet to get the ledger.
func mayLeave(ctx context.Context, s *stack) bool {
	ledger, err := home.Ledger(ctx, s.Deployment)
	if err == nil && !inUse(ledger) {
		ledger, err = s.Renewed().Ledger(ctx)
	}
	return err == nil && !inUse(ledger)
}

// examine reports whether a stack is in use, and whether its follower's Lease is that of this branch and file.
func (f *Follower) examine(ctx context.Context, d *deploy.Deployment) (used, own bool, _ error) {
	if d.Line != nil {
		defer d.Line.Close()
	}
	ledger, err := home.Ledger(ctx, d)
	if err != nil || !inUse(ledger) {
		return false, false, err
	}
	found, err := d.Follower().Read(ctx)
	return true, found != nil && found.Repository == f.Mirror.String() && found.Path == f.Path, err
}

// firstStack returns the one for a follower to start with. That is the latest, unless a commit has renamed it.
func (f *Follower) firstStack(ctx context.Context, latest *stack) (*stack, error) {
	// Its own failure shows in the election.
	used, own, _ := f.examine(ctx, latest.Deployment)
	if own {
		return latest, nil
	}
	edits, err := f.Mirror.Edits(ctx, latest.commit.ID, f.Path, maxEdits)
	if err != nil {
		return nil, err
	}
	asked := map[release.OwnedBy]bool{venueOf(latest.Deployment).stack: true}
	for _, commit := range edits {
		d, err := f.open(ctx, commit.ID, false)
		if err != nil || asked[venueOf(d).stack] {
			continue
		}
		asked[venueOf(d).stack] = true
		_, own, err := f.examine(ctx, d)
		if own {
			return &stack{d, commit}, nil
		}
		// A stack that the follower may not read was never its own.
		barred := client.IsForbidden(err) || venueOf(d).target && !unreachable(err)
		if err != nil && !barred && !used {
			return nil, fmt.Errorf("commit %s calls the stack %s, and whether that is still in use is unknown; "+
				"if its home is gone for good, apply the stack once yourself: %w", commit.Short(), venueOf(d).stack, err)
		}
	}
	return latest, ctx.Err()
}
