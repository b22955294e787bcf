package releases

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// Approval records who let a wave start. It outlasts the rollout.
type Approval struct {
	Wave string `json:"wave"`
	// Actor is what the giver calls themselves, and User what the home knows them as, if it says.
	Actor string    `json:"actor"`
	User  string    `json:"user,omitempty"`
	At    time.Time `json:"at"`
}

// Gate returns the wave to come that has this name and needs an approval or,
// without a name, the one that the rollout has reached.
func (r *Rollout) Gate(name string) (*Wave, error) {
	if slices.ContainsFunc(r.Waves[:r.Passed], func(w Wave) bool { return w.Name == name }) {
		return nil, fmt.Errorf("wave %s has passed already", name)
	}
	ahead := r.WavesToCome()
	var gated []string
	for i, wave := range ahead {
		if wave.Approval && (wave.Name == name || name == "" && i == 0) {
			return &ahead[i], nil
		} else if wave.Approval {
			gated = append(gated, wave.Name)
		}
	}
	if len(gated) == 0 {
		return nil, errors.New("no wave that is still to come needs an approval")
	} else if name == "" {
		return nil, remedy.Errorf("the rollout has not reached an approval; to give one in advance, %s", remedy.GiveWave.With(gated[0]))
	}
	return nil, fmt.Errorf("%.80q is not a wave that needs an approval; those to come are %s", name, strings.Join(gated, ", "))
}

// EarlierRevision returns a revision that the actor may have read in place of the pending one, or
// nil. That is one since the last commit that a hotfix overtook, or that was aborted while it waited
// for an approval; or that commit, if others approved it. The pending one's author knows of it, unless
// an overtaken one has the same name for its author: jobs that share a name overtake each other unawares.
func (l *Ledger) EarlierRevision(actor string) *Revision {
	pending := l.Pending()
	for _, r := range slices.Backward(l.Revisions) {
		switch {
		case r.Status == StatusCommitted:
			if n := len(r.Approvals); n > 0 && r.Approvals[n-1].Actor != actor && actor != pending.Actor {
				return r
			}
			return nil
		case r.Status == StatusOvertaken && (actor != pending.Actor || actor == r.Actor),
			r.Status == StatusAborted && r.Unapproved != "" && actor != pending.Actor:
			return r
		}
	}
	return nil
}

// EarlierGate returns a wave that the actor may have read of in place of the one that the rollout
// has reached, or nil. Whoever approved the last gate, and then ran the rollout to this one, knows.
func (r *Rollout) EarlierGate(actor string) *Wave {
	for i, wave := range slices.Backward(r.Waves[:r.Passed]) {
		if wave.Approval && wave.ApprovedBy == actor && r.Runner == actor {
			return nil
		} else if wave.Approval {
			return &r.Waves[i]
		}
	}
	return nil
}

// Approve opens a gate of the pending revision, now. Home is what knows the approver as that user.
func (r *Revision) Approve(a Approval, home string) error {
	wave, err := r.Rollout.Gate(a.Wave)
	if err != nil {
		return err
	} else if wave.PreventSelfApproval && a.User == r.User {
		return fmt.Errorf("wave %s needs an approver other than the author, and %s knows you as %s, who started %s; "+
			"have someone approve it with their own credentials", wave.Name, home, a.User, r.Title())
	}
	a.At = time.Now().UTC()
	wave.ApprovedBy, r.Approvals = a.Actor, append(r.Approvals, a)
	return nil
}
