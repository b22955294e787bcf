package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
	"github.com/lockstep-fleet/lockstep/lease"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Tone is how much a state matters, from least to most.
type Tone int

const (
	Good Tone = iota
	idle
	Busy
	Warn
	Bad
)

func (t Tone) String() string { return [...]string{"good", "idle", "busy", "warn", "bad"}[t] }

// Badge is a state in a word or two. Its colour never says more than its text.
type Badge struct {
	Tone Tone
	Text string
}

func (t Tone) Badge(text string) Badge { return Badge{t, text} }

// Worst is b, unless an alert has a badge that is a warning and no less grave.
func Worst(alerts []Alert, b Badge) Badge {
	for _, a := range slices.Backward(alerts) {
		if a.Badge.Tone >= max(b.Tone, Warn) {
			b = a.Badge
		}
	}
	return b
}

// Doubted calls nothing sound that may be out of date.
func (b Badge) Doubted(why string) Badge {
	if why != "" && b.Tone < Warn {
		return Badge{Warn, "out of sight"}
	}
	return b
}

// Raised is at least a warning, for something that the first page has.
func (b Badge) Raised(needs bool) Badge {
	if needs {
		b.Tone = max(b.Tone, Warn)
	}
	return b
}

// Muted is not green, for what was sound once, beside something that is amiss now.
func (b Badge) Muted(amiss bool) Badge {
	if amiss && b.Tone == Good {
		b.Tone = idle
	}
	return b
}

// Matched is a warning just if the first page has it.
func (b Badge) Matched(needs bool) Badge {
	if !needs && b.Tone >= Warn {
		b.Tone = idle
	}
	return b.Raised(needs)
}

// Matches is the filter of states that several pages have. A warning means that the first page has it too.
func (b Badge) Matches(state string) bool {
	switch state {
	case "attention":
		return b.Tone >= Warn
	case "changing":
		return b.Tone == Busy
	case "well":
		return b.Tone == Good
	}
	return true
}

func operationFailed(o *catalog.Outcome) bool {
	return o != nil && (o.Status == worker.ActionStatusFailed || o.Status == worker.ActionStatusAborted)
}

func UnitBadge(u *catalog.Unit) Badge {
	switch state := u.State(); {
	case u.Rollout != "":
		return Badge{Busy, "in a rollout"}
	case u.Behind != nil:
		return Badge{Warn, state}
	case operationFailed(u.Last):
		return Badge{Bad, state}
	case u.Last != nil && !u.Last.Status.Final():
		return Badge{Busy, state}
	case state == "drifted" || state == "blocked":
		return Badge{Warn, state}
	case state == "live":
		return Badge{Good, state}
	default:
		return Badge{idle, state}
	}
}

// Operation is not green for a target that is out of sight.
func (d *Delivery) Operation(o *catalog.Operation) Badge {
	b := Badge{Busy, strings.ToLower(string(o.Status))}
	if operationFailed(&o.Outcome) {
		b.Tone = Bad
	} else if o.Status == worker.ActionStatusCompleted {
		b.Tone = Good
	} else if o.Status.Final() {
		b.Tone = idle
	}
	return b.Muted(d.Doubts[o.Target] != "")
}

func HealthBadge(h inventory.Health) Badge {
	tones := map[inventory.Health]Tone{
		inventory.Healthy: Good, inventory.Unverified: idle, inventory.Unknown: idle, inventory.Progressing: Busy,
		inventory.Stuck: Bad, inventory.Missing: Bad, inventory.Failed: Bad,
	}
	h = cmp.Or(h, inventory.Unknown)
	return Badge{tones[h], string(h)}
}

func RevisionBadge(r inventory.Revision) Badge {
	if r.Reverted {
		return Badge{Warn, "reverted"}
	} else if t, known := map[string]Tone{"deployed": Good, "failed": Bad, "pending": Busy}[r.Status]; known {
		return Badge{t, r.Status}
	}
	return Badge{idle, r.Status}
}

func (d *Delivery) RolloutBadge(r *rollouts.UnitRollout) Badge {
	undo := d.UndoneBy(r)
	switch text := r.Word(); {
	case undo != nil && undo.Status == rollouts.Committed:
		return Badge{idle, "rolled back"}
	case r.Awaits == releases.StepApproval:
		return Badge{Warn, "needs approval"}
	case r.Awaits == releases.StepHalted:
		return Badge{Bad, string(r.Awaits)}
	case r.Awaits != "":
		return Badge{Warn, string(r.Awaits)}
	case r.Status == rollouts.Committed:
		return Badge{Good, text}
	case r.Status == rollouts.Aborted && r.AbortedBy != "":
		return Badge{idle, text}
	case r.Status == rollouts.Aborted || r.Status == rollouts.Reverting:
		return Badge{Bad, text}
	default:
		return Badge{Busy, text}
	}
}

func FleetBadge(r *inventory.FleetRevision) Badge {
	switch step := (releases.Step{Kind: r.Step}); {
	case r.ID == "":
		return Badge{idle, "no revision yet"}
	case step.Kind == releases.StepApproval:
		return Badge{Warn, "needs approval"}
	case r.Frozen:
		return Badge{Warn, "frozen"}
	case step.Kind == releases.StepHalted:
		return Badge{Bad, string(r.Step)}
	case r.Step != "" && step.Waits():
		return Badge{Warn, string(r.Step)}
	case r.Running && r.Status == releases.StatusAborted:
		return Badge{Busy, "reverting"}
	case r.Running:
		return Badge{Busy, "running"}
	case r.Parked:
		return Badge{Warn, "can go on"}
	case r.Step != "":
		return Badge{Bad, "interrupted"}
	case r.Owing > 0:
		return Badge{Bad, string(r.Status) + ", not settled"}
	case r.Status == releases.StatusCommitted:
		return Badge{Good, string(r.Status)}
	case r.AbortedBy != "":
		return Badge{idle, string(r.Status)}
	}
	return Badge{Bad, string(r.Status)}
}

func LeaseBadge(l lease.Lease) Badge {
	switch {
	case l.HandoffTo != "":
		return Badge{Busy, "handing over"}
	case l.Holder == "":
		return Badge{idle, "free"}
	case l.Pin == lease.Pinned:
		return Badge{Good, "pinned"}
	case l.Pin != "":
		return Badge{Busy, "pin " + string(l.Pin)}
	}
	return Badge{Good, "held"}
}

func SeatBadge(s platform.SeatView) Badge {
	switch {
	case s.Retired:
		return Badge{idle, "retired"}
	case s.Retiring:
		return Badge{Busy, "retiring"}
	case s.Executing:
		return Badge{Busy, "working"}
	case s.Held:
		return Badge{idle, "stopped"}
	case s.Limited != "":
		return Badge{Warn, "at a limit"}
	case s.Probe.Error != "" && s.Probe.Revision == s.Revision:
		return Badge{Bad, "blocked"}
	case s.Running == "" && s.Work:
		return Badge{Busy, "waking"}
	case s.Running == "":
		return Badge{idle, "asleep"}
	}
	return Badge{Good, "awake"}
}

func MessageBadge(m platform.Message) Badge {
	return map[string]Badge{platform.MessagePending: {idle, "waiting"}, platform.MessageLeased: {Busy, "in a turn"},
		platform.MessageDone: {Good, "answered"}, platform.MessageDead: {Bad, "dead letter"}}[m.State]
}

// partsInBrief is how many of its units or clusters a wave shows beside the others.
const partsInBrief = 8

// Progress is how far a wave has come.
type Progress[T any] struct {
	Badge       Badge
	Done, Total int
	// First are the parts that matter most.
	First []T
}

// NewProgress sorts the parts, the gravest first. stateOf also says whether a part has the revision.
func NewProgress[T any](parts []T, stateOf func(T) (Badge, bool)) Progress[T] {
	badgeOf := func(part T) Badge {
		b, _ := stateOf(part)
		return b
	}
	slices.SortStableFunc(parts, func(a, b T) int { return int(badgeOf(b).Tone - badgeOf(a).Tone) })
	p := Progress[T]{Badge: Badge{idle, string(releases.PartQuiet)}, Total: len(parts), First: parts[:min(len(parts), partsInBrief)]}
	if len(parts) > 0 {
		p.Badge = badgeOf(parts[0])
	}
	for _, part := range parts {
		if _, done := stateOf(part); done {
			p.Done++
		}
	}
	return p
}
