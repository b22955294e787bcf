package releases

import "slices"

// WaiveGates is for a draft that applies the last commit's source again. It takes the approval off each wave in which, and after
// which, only targets that are new or behind have news, and each gets what has passed that wave: what the last commit left for
// it, a Git commit that was approved there, or what a cluster of its own wave runs. Other changes, as by a label, keep the gate.
func (r *Revision) WaiveGates(current *Revision) {
	if current == nil {
		return
	}
	level, ordered := map[string]bool{}, map[string]Part{}
	for _, p := range current.Parts {
		level[p.ClusterName()], ordered[p.Name] = p.LeftOut == "", p
	}
	type content struct{ wave, release, digest string }
	running, place := map[content]bool{}, map[string]int{}
	for _, p := range r.Parts {
		if p.Quiet && p.LeftOut == "" && p.Role == "" && level[p.ClusterName()] && ordered[p.Name].Wave == p.Wave {
			running[content{p.Wave, p.Release, p.Digest}] = p.Digest != ""
			running[content{p.Wave, p.Release, p.Wanted}] = p.Wanted != ""
		}
	}
	for i, wave := range r.Rollout.Waves {
		place[wave.Name] = i
	}
	for i, wave := range r.Rollout.Waves {
		given := slices.IndexFunc(current.Approvals, func(a Approval) bool { return a.Wave == wave.Name && current.Commit.ID == r.Commit.ID })
		guarded := func(p Part) bool {
			asOrdered := p.Wanted == ordered[p.Name].Wanted
			switch {
			case place[p.Wave] < i, p.LeftOut == "" && p.Quiet && !p.Role.Leaves(), p.LeftOut != "" && asOrdered:
				return false
			case p.Wanted == "" || level[p.ClusterName()]:
				return true
			}
			return !asOrdered && given < 0 && !running[content{p.Wave, p.Release, p.Digest}] && !running[content{p.Wave, p.Release, p.Wanted}]
		}
		if wave.Approval && slices.ContainsFunc(r.Parts, guarded) {
			continue
		}
		r.Rollout.Waves[i].Approval = false
		if given >= 0 {
			// The next new target looks only at this revision.
			r.Approvals = append(r.Approvals, current.Approvals[given])
		}
	}
}
