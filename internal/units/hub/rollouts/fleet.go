package rollouts

import (
	"context"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// site stands for a target in a step of a wave in which it has no unit.
type site struct {
	idle
	home         *home
	target, wave string
}

func (s *site) Name() string          { return "target " + s.target + " in " + s.wave }
func (s *site) State() releases.State { return releases.State{ID: s.Name()} }
func (s *site) Home() releases.Home   { return s.home }

func (s *site) Plan(ctx context.Context) (releases.Proposal, error) {
	return releases.Proposal{Quiet: true}, s.home.reach(ctx, s.target)
}

// fleet gives the rollout as the coordinator knows one. revision is nil until it has been planned.
func (h *home) fleet(parts []*Part, revision *releases.Revision) (Fleet, releases.Change) {
	r := h.rollout
	fleet := Fleet{Actor: r.Actor, Members: []releases.Member{h}, Checks: map[string][]releases.Check{}}
	change := releases.Change{Name: r.Name, Description: "rollout", Tolerate: r.Tolerate, Hold: r.Hold,
		WaveOf: map[string]string{}, ClusterOf: map[string]string{}}
	byWave := map[string][]*Part{}
	for _, p := range parts {
		byWave[p.Wave] = append(byWave[p.Wave], p)
	}
	// An operation is on a unit, so one of each target's carries the checks.
	carriers := map[string]*member{}
	for _, w := range r.Waves {
		join := func(m releases.Member, target string) {
			fleet.Members, change.WaveOf[m.Name()], change.ClusterOf[m.Name()] = append(fleet.Members, m), w.Name, target
			if len(w.Checks) > 0 {
				carriers[target].checks = probe.Checking{Checks: w.Checks, Vars: probe.Vars{"release": r.Name, "wave": w.whole(), "context": target}}
			}
		}
		for _, p := range byWave[w.Name] {
			m := newMember(h, p, revision)
			if first := carriers[p.Target]; first == nil || first.part.Load().To == 0 && first.checks.Checks == nil {
				carriers[p.Target] = m
			}
			join(m, p.Target)
		}
		for _, target := range w.Idle {
			join(&site{home: h, target: target, wave: w.Name}, target)
		}
		for _, check := range w.Checks {
			fleet.Checks[w.Name] = append(fleet.Checks[w.Name], releases.Check{
				Name: check.Name, Interval: time.Duration(check.IntervalMillis) * time.Millisecond, FailureLimit: check.FailureLimit,
				Key: func(target string) string { return target },
				Run: func(ctx context.Context, target string) error { return carriers[target].probe(ctx, check) },
			})
		}
		change.Waves = append(change.Waves, w.Wave())
	}
	if r.WaveFile != "" {
		fleet.ClusterOf = change.ClusterOf
	}
	return fleet, change
}
