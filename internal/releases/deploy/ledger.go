package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/checks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
)

// Fleet is what the home's ledger says at the end of a call. Like all that is returned, it is fit to be shown.
type Fleet struct {
	Home string
	// Committed is the last commit and Pending the undecided revision, if there are such.
	Committed, Pending *releases.Revision
	Owed               []releases.Debt
	// OwedElsewhere is set if a cluster in debt is not among the deployment's.
	OwedElsewhere bool
	// Unrecorded is set when the home has missed what is said here.
	Unrecorded bool
	// Told names the targets that are away, and whose workers will settle or catch up by themselves.
	Told []string
	// Departed names the members of the last commit that the fleet no longer has.
	Departed []string
	// NamedBy is how the author of the last change named the fleet, and Larger is set if that had more clusters.
	NamedBy string
	Larger  bool
	// Undecided is set while that change is pending.
	Undecided bool
	// Warnings concern no one member.
	Warnings []string
}

func (f *fleet) standing(ctx context.Context, result *releases.Result) *Fleet {
	ledger := result.Ledger
	s := &Fleet{Home: result.Home, Committed: f.shown(ctx, result, ledger.Current()), Pending: f.shown(ctx, result, ledger.Pending()),
		Owed: ledger.Debts(), Unrecorded: result.Unrecorded, Departed: result.Departed}
	has := f.roster()
	s.OwedElsewhere = slices.ContainsFunc(s.Owed, func(debt releases.Debt) bool { return !has(debt.ID, debt.Cluster) })
	s.Warnings, s.Told = slices.Clone(f.warnings), f.told(result)
	if f.stack != nil {
		if home := f.departedHome(); home != "" {
			s.Departed = append(s.Departed, home)
			s.Warnings = append(s.Warnings, "the stack's history is at its former home, "+home+", which is no longer among its clusters, so a "+
				"change starts afresh, and knows of no release to uninstall; to keep the history, list that cluster again, and first "+
				"apply a change with another as the home")
		}
		if damage := f.homes[cmp.Or(result.Home, f.Clusters[0].Name)].LedgerDamage(); damage != nil {
			s.Warnings = append(s.Warnings, damage.Error()+"; the stack's history starts afresh, and knows of no release to uninstall")
		}
		return s
	}
	if change := f.members[0].State().Change; change != nil {
		if r := ledger.Find(change.ID); r != nil {
			s.NamedBy, s.Larger, s.Undecided = change.NamedBy, len(r.Parts) > len(f.members), r.Rollout != nil
		}
	}
	return s
}

// shown returns a copy of a fleet revision as it may be printed, or nil for nil. Its digests are
// keyed, and its cause, which an earlier Lockstep stored as it came, has no member's secret.
func (f *fleet) shown(ctx context.Context, result *releases.Result, revision *releases.Revision) *releases.Revision {
	if revision == nil {
		return nil
	}
	r := *revision
	r.Parts, r.Setup = slices.Clone(r.Parts), nil
	uid, _, _ := strings.Cut(result.Ledger.Version, " ")
	own := map[string]int{}
	for i, p := range r.Parts {
		r.Parts[i].Digest, r.Parts[i].Wanted, own[p.ID] = record.KeyedDigest(uid, p.Digest), "", p.Revision
		r.Parts[i].Settings = 0
	}
	cause := &r.Cause
	if r.Rollout != nil {
		r.Rollout = new(*r.Rollout)
		r.Rollout.Checks, cause = nil, &r.Rollout.Halted
	}
	// No earlier Lockstep has written a stack's.
	if *cause == "" || f.stack != nil {
		return &r
	}
	f.onAnswering(result, func(_ int, m *slot) error {
		m.Recall(ctx, own[m.State().ID])
		return nil
	})
	*cause = f.redact(*cause)
	return &r
}

// redact hides the secrets that any member has come across.
func (f *fleet) redact(text string) string {
	for _, m := range f.members {
		text = m.Redact(text)
	}
	return text
}

func (f *fleet) numbered(ledger *releases.Ledger, number int) (*releases.Revision, error) {
	if revision := ledger.Numbered(number); revision != nil {
		return revision, nil
	}
	return nil, f.errorf("%s %d in its history; see %s", f.lacks(""), number, f.history())
}

// Behind names the clusters that a revision, which may be nil, has left out.
func Behind(revision *releases.Revision) (names []string) {
	for i := 0; revision != nil && i < len(revision.Parts); i++ {
		if p := revision.Parts[i]; p.LeftOut != "" && !slices.Contains(names, p.ClusterName()) {
			names = append(names, p.ClusterName())
		}
	}
	return names
}

// UnkeptChecks is [checks.Unkept].
func UnkeptChecks(r *releases.Rollout) map[string]map[string]string { return checks.Unkept(r) }
