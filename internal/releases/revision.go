package releases

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Status is the decision on a revision.
type Status string

// The statuses. An overtaken revision is one that a hotfix has aborted.
const (
	StatusPending   Status = "pending"
	StatusCommitted Status = "committed"
	StatusAborted   Status = "aborted"
	StatusOvertaken Status = "overtaken"
)

// Revision is one change to the fleet.
type Revision struct {
	Number      int                     `json:"revision"`
	ID          string                  `json:"id"`
	Status      Status                  `json:"status"`
	Operation   release.Operation       `json:"operation,omitempty"`
	RollbackTo  int                     `json:"rollbackTo,omitempty"`
	Description string                  `json:"description"`
	Actor       string                  `json:"actor"`
	Source      release.ReleaseSource   `json:"source,omitzero"`
	Package     release.RunesetManifest `json:"package,omitzero"`
	StartedAt   time.Time               `json:"startedAt"`
	FinishedAt  time.Time               `json:"finishedAt,omitzero"`
	// Name is set for a rollout of a hub's units, whose ledger has no other revision.
	Name string `json:"name,omitempty"`
	// Followed marks a stack's revision that its follower has made. Commit is that one's, or that of the one which a rollback restores.
	Followed bool           `json:"followed,omitempty"`
	Commit   release.Commit `json:"commit,omitzero"`
	// User is what the home knows the actor as. It is asked only if a wave needs an approval.
	User      string     `json:"user,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	// Cause says why it was aborted, and AbortedBy who ordered that, unless it had failed.
	// Unapproved is the wave whose approval it then lacked.
	Cause      string `json:"cause,omitempty"`
	AbortedBy  string `json:"abortedBy,omitempty"`
	Unapproved string `json:"unapproved,omitempty"`
	// Inconclusive marks an abort that says nothing of the change: its process stopped, or a cluster was out of reach.
	Inconclusive bool   `json:"inconclusive,omitempty"`
	Parts        []Part `json:"clusters"`
	// Graph is set for a stack, and has the releases of all the parts.
	Graph Graph `json:"releases,omitempty"`
	// Unlisted is set if the stack's file names no cluster, so that a command on it must.
	Unlisted bool `json:"unlisted,omitempty"`
	// Setup is nil in a revision of an earlier Lockstep.
	Setup *Setup `json:"setup,omitempty"`
	// Rollout is set while the revision is pending.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Part is one member's share in a revision.
type Part struct {
	// ID is empty for a member that could not be reached.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	Wave string `json:"wave,omitempty"`
	// Revision is the member's own, and Digest covers its objects.
	Revision int    `json:"revision,omitempty"`
	Digest   string `json:"digest,omitempty"`
	Quiet    bool   `json:"quiet,omitempty"`
	// LeftOut says why the change goes on without the member. For it alone,
	// that is a decision to abort.
	LeftOut string `json:"leftOut,omitempty"`
	// Owes is set until the member is known to have settled.
	Owes bool `json:"owes,omitempty"`
	// Failed marks a member whose failure has halted or aborted the revision.
	Failed bool `json:"failed,omitempty"`
	// Settings is an index into those of the revision's Setup.
	Settings int `json:"settings,omitempty"`

	// Target is set if a worker reaches the member. Wanted is then a digest of what it was last told to run, whether or not the
	// worker was there. Stranded is set if there was nothing to tell it.
	Target   bool   `json:"target,omitempty"`
	Wanted   string `json:"wanted,omitempty"`
	Stranded bool   `json:"stranded,omitempty"`

	// The rest is set only in a stack. Release is NAMESPACE/NAME.
	Cluster string `json:"cluster,omitempty"`
	Release string `json:"release,omitempty"`
	Role    Role   `json:"role,omitempty"`
	// A quiet member's health counts if it is Awaited, because one that changes needs it, or
	// if it is Watched, because it needs one that changes and was healthy before.
	Awaited bool `json:"awaited,omitempty"`
	Watched bool `json:"watched,omitempty"`
	// Outside marks a member that was not the stack's before. If it is left out, it does not join.
	Outside bool `json:"outside,omitempty"`
	// Behind marks a kept member that an earlier revision has left out.
	Behind bool `json:"behind,omitempty"`
	// Joined is the revision that the member ran when it came into the stack, or 0 if the stack has installed it.
	Joined int `json:"joined,omitempty"`
}

// Rollout is how far a pending revision has come, and what it has been told.
type Rollout struct {
	// Owner is the run that may commit, and Runner the actor behind it.
	Owner  string `json:"owner"`
	Runner string `json:"runner"`
	Waves  []Wave `json:"waves"`
	// Checks defines those that the waves name.
	Checks KeptChecks `json:"-"`
	// Passed counts the waves that are staged and have soaked.
	Passed   int `json:"passed"`
	Tolerate int `json:"tolerate,omitempty"`
	// SoakEnds is only for display.
	SoakEnds time.Time `json:"soakEnds,omitzero"`
	// Hold halts the rollout at a failure, in place of an abort.
	Hold bool `json:"hold,omitempty"`

	// Parked is set while no process runs the rollout, and none has died at it.
	Parked bool `json:"parked,omitempty"`
	// Halted is the failure that it has stopped at, and Frozen is set if that was only a freeze.
	Halted   string `json:"halted,omitempty"`
	Frozen   bool   `json:"frozen,omitempty"`
	PausedBy string `json:"pausedBy,omitempty"`
	// Yield makes a pause interrupt the members under way, for a hotfix.
	Yield bool `json:"yield,omitempty"`
}

// WavesToCome are those that have not passed.
func (r *Rollout) WavesToCome() []Wave { return r.Waves[min(max(r.Passed, 0), len(r.Waves)):] }

// Title gives "fleet revision 4" or "stack revision 4".
func (r *Revision) Title() string {
	if r.Name != "" {
		return "rollout " + r.Name
	} else if len(r.Graph) > 0 {
		return fmt.Sprint("stack revision ", r.Number)
	}
	return fmt.Sprint("fleet revision ", r.Number)
}

// ByID indexes the parts of a revision, which may be nil.
func (r *Revision) ByID() map[string]*Part {
	parts := map[string]*Part{}
	for i := 0; r != nil && i < len(r.Parts); i++ {
		if r.Parts[i].ID != "" {
			parts[r.Parts[i].ID] = &r.Parts[i]
		}
	}
	return parts
}

// Owed reports whether some member has yet to settle.
func (r *Revision) Owed() bool {
	return slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Owes })
}

// Decide ends a pending revision.
func (r *Revision) Decide(status Status, cause string) {
	if wave, err := r.Rollout.Gate(""); err == nil && wave.ApprovedBy == "" {
		r.Unapproved = wave.Name
	}
	r.Status, r.Cause, r.Rollout, r.FinishedAt = status, Brief(cause), nil, time.Now().UTC()
}

// MarkFailed marks the members that an error names, and no others.
func (r *Revision) MarkFailed(failure error) {
	failed := map[string]bool{}
	for _, name := range FailedMembers(failure) {
		failed[name] = true
	}
	for i := range r.Parts {
		r.Parts[i].Failed = failed[r.Parts[i].Name]
	}
}

// Tolerable says why the revision cannot go on without the members that it
// leaves out, if so.
func (r *Revision) Tolerable() error {
	clusters, without, remains := map[string]bool{}, map[string]map[string]bool{}, map[string]bool{}
	// A cluster whose units are in several waves counts in the first.
	counted := map[string]bool{}
	for _, p := range r.Parts {
		if r.Name == "" || p.Cluster != "" {
			clusters[p.ClusterName()] = true
		}
		if p.LeftOut == "" {
			remains[p.Wave] = true
			continue
		} else if counted[p.ClusterName()] {
			continue
		} else if without[p.Wave] == nil {
			without[p.Wave] = map[string]bool{}
		}
		without[p.Wave][p.ClusterName()], counted[p.ClusterName()] = true, true
	}
	waves, leftOut, beyond, over := r.Rollout.Waves, 0, 0, ""
	for _, own := range without {
		leftOut, beyond = leftOut+len(own), beyond+len(own)
	}
	for _, wave := range waves {
		lost := len(without[wave.Name])
		beyond -= min(lost, wave.Lag)
		if wave.Lag > 0 && lost > wave.Lag {
			over = fmt.Sprintf("wave %s lets %d of its clusters lag, and not %d; ", wave.Name, wave.Lag, lost)
		}
	}
	if beyond > r.Rollout.Tolerate {
		return remedy.Errorf("%sto go on without %d of the %d clusters takes %s", over, leftOut, len(clusters), remedy.Tolerate.With(beyond))
	}
	for _, wave := range waves[:len(waves)-1] {
		if wave.Proves() && !remains[wave.Name] {
			return fmt.Errorf("wave %s would have no cluster left to prove the change on", wave.Name)
		}
	}
	return nil
}

// maxCause bounds a failure's text in the ledger. Members keep their own.
const maxCause = 2000

// Brief makes a text short enough for the ledger.
func Brief(text string) string {
	if runes := []rune(text); len(runes) > maxCause {
		return string(runes[:maxCause]) + "…"
	}
	return text
}

var abortSentence = regexp.MustCompile(`^It was aborted by (.+?)(: |, without its home\.| before it had changed anything\.|\n|$)`)

// AborterIn gives the AbortedBy of what was stored or reported before that was a field, when only the cause said it.
func AborterIn(cause string) string {
	if found := abortSentence.FindStringSubmatch(cause); found != nil {
		return found[1]
	}
	return ""
}
