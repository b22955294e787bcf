package overview

import (
	"cmp"

	"github.com/lockstep-fleet/lockstep/internal/inventory"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// FleetPart is a cluster in a fleet's rollout, or one of its releases in a stack's.
type FleetPart struct {
	inventory.Part
	Wave  string
	Badge Badge
	// Here is the part's cluster, if the console shows it.
	Here *Instance
	// Why is a release's trouble, or why its state may be out of date.
	Why string
	// Done is set if it has the revision, whatever has become of that.
	Done bool
}

// Held reports a cluster in which an aborted change has stayed.
func (p FleetPart) Held() bool {
	return p.Here != nil && p.Here.Status == "failed" && !p.Here.Reverted && p.Here.Owed == "" && p.Here.Fleet != nil
}

// Judge lets what the cluster says of itself now outweigh what the rollout has done there.
func (p *FleetPart) Judge(r *inventory.FleetRevision, w inventory.WaveProgress) {
	p.Badge = p.stage(r, w)
	p.Done = p.Badge.Tone == Good
	if p.Here == nil {
		p.Badge = p.Badge.Muted(true)
		return
	}
	live := p.Here.liveAlerts()
	if len(live) > 0 {
		p.Why = live[0].Why
	} else if p.Here.Begun() && !p.Done {
		p.Why = p.Here.Message
	}
	if p.Badge.Tone < Bad {
		p.Badge = Worst(live, p.Badge)
	}
	why := Doubt(p.Here.View)
	p.Badge, p.Why = p.Badge.Doubted(why), cmp.Or(why, p.Why)
}

func (p *FleetPart) stage(r *inventory.FleetRevision, w inventory.WaveProgress) Badge {
	own := inventory.Fleet{}
	if p.Here != nil && p.Here.Fleet != nil && p.Here.Fleet.ID == r.ID {
		own = *p.Here.Fleet
	}
	state := releases.PartFacts{Status: r.Status, Running: r.Running, Owes: p.Owes, Failed: p.Failed, LeftOut: p.LeftOut, Quiet: p.Quiet,
		Held: own.ID != "" && p.Held(), Begun: own.Begun, Staged: w.Passed || own.Staged}.State()
	switch {
	case p.Owes != "" || p.Failed || p.LeftOut:
	case r.Step == "" && p.Here != nil && p.Here.Fleet == nil && p.Revision > 0 && p.Here.Deployed > p.Revision:
		return Badge{idle, "changed alone"}
	case state == releases.PartWaiting && p.Here == nil && w.Name == r.Wave && r.Step != releases.StepApproval:
		return Badge{idle, "out of sight"}
	}
	return PartBadge(state)
}

var partTones = map[releases.PartState]Tone{
	releases.PartWaiting: idle, releases.PartReverted: idle, releases.PartOvertaken: idle,
	releases.PartApplying: Busy, releases.PartCommitting: Busy, releases.PartReverting: Busy,
	releases.PartBegun: Warn, releases.PartLeftOut: Warn, releases.PartBehind: Warn,
	releases.PartFailed: Bad, releases.PartOwesCommit: Bad, releases.PartOwesRevert: Bad, releases.PartHeld: Bad,
}

// PartBadge is for a cluster, a stack's release and a unit alike.
func PartBadge(state releases.PartState) Badge { return Badge{partTones[state], string(state)} }

// IsHome also knows the home by a second context of the same cluster.
func (p FleetPart) IsHome(home *Instance) bool {
	return home.Fleet != nil && p.Member != "" && p.Member == home.Fleet.Member
}

// Place names the part, with the console's name for its cluster if it has one.
func (p FleetPart) Place() string {
	cluster := p.Cluster
	if p.Here != nil {
		cluster = p.Here.Cluster
	}
	if p.Release != "" {
		return p.Release + " in " + cluster
	}
	return cluster
}
