package rollouts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units"
)

const (
	maxWaves = 100
	maxSoak  = 7 * 86_400
	// MaxWaveFile bounds a file of waves, and maxWaveBytes what its aliases make of it.
	MaxWaveFile  = 32 << 10
	maxWaveBytes = 256 << 10
)

// Pacing says how a change is rolled out. Each commit of a branch has the same.
type Pacing struct {
	Waves    []WaveSpec `json:"waves,omitempty" doc:"The units that none of these takes go last."`
	WaveFile *WaveFile  `json:"waveFile,omitempty" doc:"In place of waves."`
	Tolerate int        `json:"tolerate,omitzero" doc:"How many targets whose workers are offline it may go on without."`
	Hold     bool       `json:"hold,omitzero" doc:"Halt at a failure, and undo nothing."`
}

// WaveFile has the keys waves, tolerate and atomic of a stack file. Its selectors match the labels of targets.
type WaveFile struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// WaveSpec is a [releases.Wave] as the API has it, with the choice of its units.
type WaveSpec struct {
	Name  string `json:"name"`
	Where string `json:"where,omitempty" doc:"Which of the units that no earlier wave has taken. By default, all."`
	releases.Pace
	Checks []probe.WaveCheck `json:"checks,omitempty" readOnly:"true" doc:"Only a waveFile gives these."`
	// Idle is for a step of a wave whose units are linked.
	Idle []string `json:"idle,omitempty" readOnly:"true" doc:"The targets that have no unit here, and count for the checks or the lag."`
}

// Wave is what the coordinator takes.
func (w WaveSpec) Wave() releases.Wave {
	wave := w.Pace.Wave(w.Name)
	for _, check := range w.Checks {
		wave.Checks = append(wave.Checks, check.Name)
	}
	return wave
}

// whole names the wave that a file has, of which this may be a step.
func (w WaveSpec) whole() string {
	name, _, _ := strings.Cut(w.Name, " ")
	return name
}

// Given is false if all is left to the defaults.
func (p Pacing) Given() bool {
	return len(p.Waves) > 0 || p.WaveFile != nil || p.Tolerate != 0 || p.Hold
}

// Validate finds the faults that do not depend on the units.
func (p Pacing) Validate() error {
	switch {
	case len(p.Waves) > maxWaves:
		return api.Invalid("waves", "may be at most %d", maxWaves)
	case p.Tolerate < 0 || p.Tolerate > maxUnits:
		return api.Invalid("tolerate", "must be from 0 to %d", maxUnits)
	case p.WaveFile != nil && len(p.Waves) > 0:
		return api.Invalid("waves", "cannot go with a waveFile; give one of them")
	case p.WaveFile != nil:
		_, err := p.parse(nil, true)
		return err
	}
	for i, w := range p.Waves {
		err := catalog.CheckLine("a wave's name", cmp.Or(w.Name, "\x00"), 253)
		for _, window := range w.Window {
			if fault := window.Validate(); fault != nil {
				err = api.Invalid("waves", "have a bad window: %.300v", fault)
			}
		}
		switch {
		case err != nil:
			return err
		case w.SoakSeconds < 0 || w.SoakSeconds > maxSoak || w.MaxParallel < 0 || w.Lag < 0 || w.Lag > maxUnits:
			return api.Invalid("waves", "may soak for up to %d seconds, let up to %d targets lag, and have no number below 0", maxSoak, maxUnits)
		case len(w.Checks)+len(w.Idle) > 0:
			return api.Invalid("waves", "take no checks; write those in a waveFile")
		case w.PreventSelfApproval && !w.Approval:
			return api.Invalid("waves", "have preventSelfApproval only with approval")
		case slices.ContainsFunc(p.Waves[:i], func(other WaveSpec) bool { return other.Name == w.Name }):
			return api.Invalid("waves", "have the name %q twice", w.Name)
		}
	}
	return checkSize(p.Waves)
}

// checkSize keeps the rollout's row small, which each step reads.
func checkSize(waves []WaveSpec) error {
	if len(catalog.Encode(waves)) > maxWaveBytes {
		return api.Invalid("waves", "may have %d KiB in all, with their checks", maxWaveBytes>>10)
	}
	return nil
}

// division is a [Pacing] with all its waves, which some units are divided among.
type division struct {
	Pacing
	// waveOf goes by the units' IDs and, from parse, by the targets' names.
	waveOf map[string]int
}

// parse reads the file for targets with these labels.
func (p Pacing) parse(labels map[string]map[string]string, sparse bool) (division, error) {
	d := division{p, map[string]int{}}
	if err := catalog.CheckLine("the waveFile's name", cmp.Or(p.WaveFile.Name, "\x00"), 1000); err != nil {
		return d, err
	} else if len(p.WaveFile.Text) > MaxWaveFile {
		return d, api.Invalid("waveFile", "may have %d KiB", MaxWaveFile>>10)
	}
	file, err := deploy.ParseWaves(p.WaveFile.Name, []byte(p.WaveFile.Text), labels, sparse)
	if err != nil {
		return d, api.Faulty("waveFile", errors.New(catalog.Brief(err.Error())))
	}
	d.Tolerate, d.Hold = cmp.Or(p.Tolerate, int(file.Stack.Tolerate)), p.Hold || file.Stack.Hold
	for _, w := range file.Waves {
		// The API has whole seconds, and no soak may be cut short.
		w.Soak += time.Second - 1
		wave := WaveSpec{Name: w.Name, Pace: w.Pace()}
		for _, check := range file.Checks[w.Name] {
			wave.Checks = append(wave.Checks, check.ForWorker())
		}
		d.Waves = append(d.Waves, wave)
	}
	for target, name := range file.WaveOf {
		d.waveOf[target] = slices.IndexFunc(d.Waves, func(w WaveSpec) bool { return w.Name == name })
	}
	return d, checkSize(d.Waves)
}

// assign gives each unit a wave. Unless sparse is set, a named wave that takes none is
// refused: a canary with a typing mistake would otherwise prove nothing.
func (s *Service) assign(view *catalog.Reader, caller *api.Identity, picks []units.Pick, p Pacing, sparse bool) (division, error) {
	if p.WaveFile != nil {
		return assignByTarget(view, caller, picks, p, sparse)
	}
	d := division{p, map[string]int{}}
	if len(p.Waves) == 0 || p.Waves[len(p.Waves)-1].Where != "" {
		d.Waves = append(slices.Clip(p.Waves), WaveSpec{Name: restName(p.Waves)})
	}
	for i, wave := range d.Waves {
		filter, err := s.NewFilter(view, fmt.Sprintf("waves[%d].where", i), wave.Where)
		if err != nil {
			return d, err
		}
		before := len(d.waveOf)
		for _, pick := range picks {
			if _, taken := d.waveOf[pick.Unit.ID]; taken {
				continue
			} else if match, err := filter.Match(pick); err != nil {
				return d, err
			} else if match {
				d.waveOf[pick.Unit.ID] = i
			}
		}
		if len(d.waveOf) == before && i < len(p.Waves) && !sparse {
			return d, api.Faulty("waves", fmt.Errorf("wave %q matches none of the units that are left; check its condition", wave.Name))
		}
	}
	return d, nil
}

func assignByTarget(view *catalog.Reader, caller *api.Identity, picks []units.Pick, p Pacing, sparse bool) (division, error) {
	// A fault may name a target's labels, so the right to it comes first.
	targets, err := units.Targets(view, caller, picks, func(*catalog.Target, *catalog.Unit) error { return nil })
	if err != nil {
		return division{}, err
	}
	labels := map[string]map[string]string{}
	for _, pick := range picks {
		labels[pick.Unit.Target] = targets[pick.Unit.Target].Labels
	}
	d, err := p.parse(labels, sparse)
	byUnit := map[string]int{}
	for _, pick := range picks {
		byUnit[pick.Unit.ID] = d.waveOf[pick.Unit.Target]
	}
	d.waveOf = byUnit
	return d, err
}

func restName(waves []WaveSpec) string {
	if len(waves) == 0 {
		return "all"
	}
	name := "rest"
	for slices.ContainsFunc(waves, func(w WaveSpec) bool { return w.Name == name }) {
		name += "+"
	}
	return name
}

// steps splits a wave so that linked units go one after the other. It takes the targets of each step's units.
// The approval and the lag are the first step's, and the soak and the checks the last's.
func steps(wave WaveSpec, targets [][]string) (steps []WaveSpec) {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(targets...))))
	for i, own := range targets {
		step := wave
		if i > 0 {
			step.Name, step.Approval, step.PreventSelfApproval, step.Lag = fmt.Sprintf("%s (step %d)", wave.Name, i+1), false, false, 0
		}
		if i < len(targets)-1 {
			step.SoakSeconds, step.Checks = 0, nil
		}
		if step.Lag > 0 || len(step.Checks) > 0 {
			slices.Sort(own)
			step.Idle = slices.DeleteFunc(slices.Clone(all), func(target string) bool {
				_, busy := slices.BinarySearch(own, target)
				return busy
			})
		}
		steps = append(steps, step)
	}
	return steps
}
