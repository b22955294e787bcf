package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
)

// keeper returns what has the ledger, which is used beside the members' steps.
func (s *session) keeper() (member.Home, error) {
	s.whole.RLock()
	defer s.whole.RUnlock()
	if s.local == nil || !s.local.scope.Stack && len(s.served) == 0 {
		return nil, errOrder
	}
	return s.local.share.Home(), nil
}

func (s *session) load(ctx context.Context, known string) (stored, error) {
	h, err := s.keeper()
	if err != nil {
		return stored{}, err
	}
	ledger, err := h.Home().Load(ctx, s.ledger.get().Ledger)
	if err != nil {
		return stored{}, err
	} else if known != "" && sentVersion(ledger) == known {
		return stored{Version: known}, nil
	}
	return s.sent(ctx, ledger), nil
}

// sentVersion hides the UID in a ledger's version, which is the key of its digests, and may be that of a saved plan.
func sentVersion(ledger *releases.Ledger) string {
	uid, rest, _ := strings.Cut(ledger.Version, " ")
	if uid == "" {
		return ledger.Version
	}
	return fmt.Sprintf("%x %s", sha256.Sum256([]byte(uid)), rest)
}

// sent gives a ledger as the caller may have it. One who cannot plan gets no digest that would confirm a guess at a secret,
// no cause as an earlier Lockstep has stored it, and no definition of a check.
func (s *session) sent(ctx context.Context, ledger *releases.Ledger) stored {
	s.ledger.keep(stored{Version: ledger.Version, Ledger: ledger})
	out := stored{Version: sentVersion(ledger), Ledger: ledger, Damage: rpc.ErrorOf(s.local.share.Home().LedgerDamage())}
	if s.Intent.Verb.Access() >= releases.AccessPlan {
		out.Checks = ledger.Checks()
		return out
	}
	out.Ledger = ledger.Clone()
	uid, _, _ := strings.Cut(ledger.Version, " ")
	for _, r := range out.Ledger.Revisions {
		for i, p := range r.Parts {
			r.Parts[i].Digest, r.Parts[i].Wanted = record.KeyedDigest(uid, p.Digest), ""
		}
		if r.Cause != "" && !s.local.scope.Stack {
			r.Cause = s.served[0].hideCause(ctx, r)
		}
	}
	return out
}

func (m *served) hideCause(ctx context.Context, r *releases.Revision) string {
	m.turn.Lock()
	defer m.turn.Unlock()
	if p := r.ByID()[m.State().ID]; p != nil {
		m.Recall(ctx, p.Revision)
	}
	return m.Redact(r.Cause)
}

// swap makes an approval itself, in the caller's name, so that the right to approve is neither bypassed nor more than that.
func (s *session) swap(ctx context.Context, in stored) (version string, _ error) {
	h, err := s.keeper()
	if err != nil || in.Ledger == nil || slices.Contains(in.Ledger.Revisions, nil) {
		return "", errOrder
	}
	before, err := h.Home().Load(ctx, s.ledger.get().Ledger)
	if err != nil {
		return "", err
	} else if sentVersion(before) != in.Version {
		return "", releases.ErrConflict
	}
	next := in.Ledger
	next.SetChecks(in.Checks)
	switch approval, approves := newApproval(before.Pending(), next.Pending()); {
	case approves && !s.Caller.MayApprove:
		return "", errors.New("an approval needs the right release.approve on the home's target")
	case approves:
		next, approval.User = before.Clone(), userOf(s.Caller)
		next.Serial++
		if err := next.Pending().Approve(approval, h.Name()); err != nil {
			return "", err
		}
	case s.Intent.Verb.Access() < releases.AccessSteer:
		return "", errors.New("the hub has admitted this session only to approve")
	}
	next.Version = before.Version
	if err := h.Home().Swap(ctx, next); err != nil {
		return "", err
	}
	s.ledger.keep(stored{Version: next.Version, Ledger: next})
	return sentVersion(next), nil
}

// newApproval finds a gate that is shut in a pending revision, and open in what is to replace it. Either may be nil.
func newApproval(before, after *releases.Revision) (releases.Approval, bool) {
	if before == nil || after == nil || before.ID != after.ID || after.Rollout == nil {
		return releases.Approval{}, false
	}
	for i, wave := range after.Rollout.Waves[:min(len(after.Rollout.Waves), len(before.Rollout.Waves))] {
		if was := before.Rollout.Waves[i]; was.Approval && was.ApprovedBy == "" && wave.ApprovedBy != "" {
			return releases.Approval{Wave: was.Name, Actor: wave.ApprovedBy}, true
		}
	}
	return releases.Approval{}, false
}
