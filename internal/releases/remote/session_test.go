package remote

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
)

// ledgerOnly is a share with nothing but a ledger.
type ledgerOnly struct {
	member.Share
	home homeOnly
}

func (s ledgerOnly) Home() member.Home { return s.home }

type homeOnly struct{ releases.Member }

func (homeOnly) User(context.Context) (string, error)        { return "", errors.ErrUnsupported }
func (homeOnly) Running(context.Context, bool) (bool, error) { return false, nil }
func (homeOnly) LedgerDamage() error                         { return nil }

// The command line never sends these, but a coordinator is anyone's program.
func TestTheRightToApproveIsNeitherMoreNorLessThanThat(t *testing.T) {
	approve := func(l *releases.Ledger) { l.Pending().Rollout.Waves[0].ApprovedBy = "grace" }
	commit := func(l *releases.Ledger) { l.Pending().Decide(releases.StatusCommitted, "") }
	for _, c := range []struct {
		name       string
		verb       releases.Verb
		person     string
		mayApprove bool
		edit       func(*releases.Ledger)
		want       string
	}{
		{"an approval", releases.VerbApprove, "grace", true, approve, "pending [hub:grace] digest"},
		{"a commit", releases.VerbApprove, "grace", true, commit, "only to approve"},
		{"a commit by a planner", releases.VerbPlan, "grace", true, commit, "only to approve"},
		{"more with an approval", releases.VerbApprove, "grace", true, func(l *releases.Ledger) {
			approve(l)
			l.Pending().Parts[0].Digest = "forged"
		}, "pending [hub:grace] digest"},
		{"the author's approval", releases.VerbApprove, "ada", true, approve, "other than the author"},
		{"an approval without the right", releases.VerbApply, "grace", false, approve, "release.approve"},
		{"a commit with the right", releases.VerbApply, "grace", false, commit, "committed [] digest"},
	} {
		before := &releases.Ledger{Revisions: []*releases.Revision{{ID: "one", Status: releases.StatusPending, User: "hub:ada",
			Parts:   []releases.Part{{Digest: "digest"}},
			Rollout: &releases.Rollout{Waves: []releases.Wave{{Name: "prod", Approval: true, PreventSelfApproval: true}}}}}}
		home := homeOnly{rollout.StandIn("home", before)}
		s := &session{local: &local{scope: scope{Stack: true}, share: ledgerOnly{home: home}},
			Visit: Visit{Intent: releases.Intent{Verb: c.verb}, Caller: releases.Caller{Person: c.person, MayApprove: c.mayApprove}}}
		if shown := s.sent(t.Context(), before).Ledger.Last().Parts[0].Digest; (shown == "digest") == (c.verb == releases.VerbApprove) {
			t.Errorf("%s: it is shown the digest %s", c.name, shown)
		}
		next := before.Clone()
		next.Serial++
		c.edit(next)
		_, err := s.swap(t.Context(), stored{Ledger: next})
		after, _ := home.Home().Load(t.Context(), nil)
		var users []string
		for _, a := range after.Last().Approvals {
			users = append(users, a.User)
		}
		got := fmt.Sprint(after.Last().Status, " ", users, " ", after.Last().Parts[0].Digest)
		if err != nil && after == before {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestOnlyWhoMayPlanIsSentALedgersChecks(t *testing.T) {
	ledger := &releases.Ledger{Revisions: []*releases.Revision{
		{Status: releases.StatusPending, Rollout: &releases.Rollout{Checks: releases.KeptChecks("credential")}}}}
	for verb, want := range map[releases.Verb]bool{
		releases.VerbRead: false, releases.VerbDiff: false, releases.VerbApprove: false, releases.VerbPlan: true, releases.VerbPause: true,
	} {
		share := ledgerOnly{home: homeOnly{rollout.StandIn("home", ledger)}}
		s := &session{local: &local{scope: scope{Stack: true}, share: share}, Visit: Visit{Intent: releases.Intent{Verb: verb}}}
		text, err := json.Marshal(s.sent(t.Context(), ledger))
		if err != nil || strings.Contains(string(text), base64.StdEncoding.EncodeToString(ledger.Checks())) != want {
			t.Errorf("a session to %s is sent %s (%v)", verb, text, err)
		}
	}
}

func TestAnOrderOfANewerProtocolIsRefusedByName(t *testing.T) {
	order := fmt.Appendf(nil, `{"protocol": %d, "members": 7}`, Protocol+1)
	_, err := new(Agent).Obey(t.Context(), "stack n/platform", order, releases.Caller{})
	if want := fmt.Sprint("protocol ", Protocol+1); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
