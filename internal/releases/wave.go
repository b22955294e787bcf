package releases

import (
	"time"

	"github.com/lockstep-fleet/lockstep/internal/window"
)

// Wave is a group of members that change together.
type Wave struct {
	Name string        `json:"name"`
	Soak time.Duration `json:"soakNanoseconds,omitempty"`
	// MaxParallel bounds the members that change at once.
	MaxParallel int             `json:"maxParallel,omitempty"`
	Window      window.Schedule `json:"window,omitempty"`
	// Lag is how many of its clusters the change may go on without, if they are unavailable.
	Lag        int    `json:"lag,omitempty"`
	Approval   bool   `json:"approval,omitempty"`
	ApprovedBy string `json:"approvedBy,omitempty"`
	// Because says why it needs an approval, if the file has not asked for one.
	Because string `json:"because,omitempty"`
	// PreventSelfApproval refuses the approval of the revision's User.
	PreventSelfApproval bool `json:"preventSelfApproval,omitempty"`
	// Checks has only names, which anyone may read. See [KeptChecks].
	Checks []string `json:"checks,omitempty"`
}

// Proves reports a wave that the change must pass before it goes on.
func (w Wave) Proves() bool { return w.Soak > 0 || len(w.Checks) > 0 }

// Ungated returns a wave that keeps the pace, and waits for nothing.
func (w Wave) Ungated() Wave { return Wave{Name: w.Name, MaxParallel: w.MaxParallel, Lag: w.Lag} }

// Pace is what a hub's API and a cluster's reports say of a wave, beside its name.
type Pace struct {
	SoakSeconds         int             `json:"soakSeconds,omitzero"`
	MaxParallel         int             `json:"maxParallel,omitzero"`
	Lag                 int             `json:"lag,omitzero"`
	Approval            bool            `json:"approval,omitzero"`
	PreventSelfApproval bool            `json:"preventSelfApproval,omitzero"`
	Window              window.Schedule `json:"window,omitempty"`
}

// Pace rounds the soak down.
func (w Wave) Pace() Pace {
	return Pace{int(w.Soak.Seconds()), w.MaxParallel, w.Lag, w.Approval, w.PreventSelfApproval, w.Window}
}

// Wave returns one of this pace.
func (p Pace) Wave(name string) Wave {
	return Wave{Name: name, Soak: time.Duration(p.SoakSeconds) * time.Second, MaxParallel: p.MaxParallel, Lag: p.Lag,
		Approval: p.Approval, PreventSelfApproval: p.PreventSelfApproval, Window: p.Window}
}
