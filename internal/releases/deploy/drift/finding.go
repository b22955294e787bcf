package drift

import (
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/kube/planner"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

const (
	// An object is fought over once it has had freeRepairs in a row, none of which has lasted for fightWindow.
	freeRepairs = 5
	fightWindow = 2 * time.Minute
	// A fight is over when a repair has lasted for minCalm, and calmFactor times as long as any before it.
	minCalm    = 5 * time.Second
	calmFactor = 3
	// quietFailures are not reported, as a Namespace or a CRD may be just about to come back.
	quietFailures = 3
	// deletionGrace is how long an object may take to go, before that is reported.
	deletionGrace = 30 * time.Second
	// maxPoll is the longest between looks at a drifted object that no watch shows.
	maxPoll = 30 * time.Second
)

var (
	fightPause   = retry.Backoff{First: time.Second, Max: 5 * time.Minute}
	failurePause = retry.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Minute}
)

// A finding is the state machine of one object. Each method returns the state to report, or none.
type finding struct {
	// told is the last state that was reported, and cause its cause. last is how the object was last seen to differ.
	told  State
	cause string
	last  planner.Deviation

	// since is the first sign of the present drift, and zero if there is none.
	since time.Time
	// due is when the object next needs a look. It is not repaired before.
	due      time.Time
	failures int

	// repairs counts those in a row, the last at repaired. lasted is the longest that one of them has.
	repairs  int
	repaired time.Time
	lasted   time.Duration
}

func (f *finding) tell(state State, cause string) State {
	// A failure's words may differ with each try.
	if state == f.told && (cause == f.cause || state == Failed) {
		return ""
	}
	f.told, f.cause = state, cause
	return state
}

func (f *finding) open() bool { return f.told != "" && Report{State: f.told}.Open() }

// drifted takes a sighting, whose first sign came at sign.
func (f *finding) drifted(d planner.Deviation, sign, now time.Time) State {
	if f.since.IsZero() {
		f.since = sign
		if now.Sub(f.repaired) > fightWindow && f.told != Fight {
			f.repairs, f.lasted = 0, 0
		} else {
			f.lasted = max(f.lasted, min(now.Sub(f.repaired), fightWindow))
		}
	} else if f.last.Blocked == "" && d.Blocked == "" {
		f.last = d
		return ""
	}
	f.last, f.due = d, time.Time{}
	switch {
	case d.Terminating && now.Sub(f.since) < deletionGrace:
		f.due = f.since.Add(deletionGrace)
		return ""
	case d.Blocked != "":
		if d.Unstamped {
			f.due = now.Add(min(max(now.Sub(f.since)/2, time.Second), maxPoll))
		}
		return f.tell(Reported, d.Blocked)
	case f.repairs >= freeRepairs:
		f.due = now.Add(fightPause.Pause(f.repairs - freeRepairs + 1))
		return f.tell(Fight, "it drifts again after each repair; stop what changes it, or have the release ignore those fields")
	case f.told == Failed:
		return ""
	}
	return f.tell(Found, "")
}

// needsRepair reports drift whose turn has come.
func (f *finding) needsRepair(now time.Time) bool {
	return !f.since.IsZero() && f.last.Blocked == "" && !now.Before(f.due)
}

func (f *finding) failed(cause string, now time.Time) State {
	f.failures++
	f.due = now.Add(failurePause.Pause(f.failures))
	if f.failures <= quietFailures {
		return ""
	}
	return f.tell(Failed, cause)
}

func (f *finding) wasRepaired(now time.Time) State {
	f.repairs, f.repaired = f.repairs+1, now
	if f.end(now) {
		return f.tell(Repaired, "")
	}
	return ""
}

// matches takes the sight of an object that is as it should be.
func (f *finding) matches(now time.Time) State {
	if !f.since.IsZero() && !f.end(now) || now.Before(f.due) && f.told == Fight {
		return ""
	}
	f.due, f.failures = time.Time{}, 0
	if !f.open() {
		return ""
	}
	return f.tell(Gone, "")
}

// end closes the present drift, and reports whether that is the end of it. A fight's must first prove to last.
func (f *finding) end(now time.Time) bool {
	f.since, f.due, f.failures = time.Time{}, time.Time{}, 0
	if f.told == Fight {
		f.due = now.Add(max(minCalm, calmFactor*f.lasted))
	}
	return f.told != Fight
}

// spent reports a finding that has nothing left to remember.
func (f *finding) spent(now time.Time) bool {
	return !f.open() && f.since.IsZero() && f.due.IsZero() && now.Sub(f.repaired) > fightWindow
}
