package main

import (
	"math"
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/simulated"
)

// A sample is one contender's one step. The launcher fills the exported fields;
// CPU and PeakBytes stay zero where they cannot be measured.
type sample struct {
	Start     time.Time
	Wall, CPU time.Duration
	PeakBytes int64
	requests  float64
	// These are set only against simulated endpoints.
	traffic      simulated.Traffic
	simulatorCPU time.Duration
}

func seconds(s sample) float64    { return s.Wall.Seconds() }
func cpuSeconds(s sample) float64 { return s.CPU.Seconds() }
func mebibytes(s sample) float64  { return float64(s.PeakBytes) / (1 << 20) }
func requests(s sample) float64   { return s.requests }

type cell struct{ contender, row string }

type results map[cell][]sample

// A spread of something not measured is NaN, and so is any ratio made from it.
type spread struct{ median, min, max float64 }

func (r results) spread(contender, row string, quantity func(sample) float64) spread {
	var values []float64
	for _, s := range r[cell{contender, row}] {
		if v := quantity(s); v > 0 {
			values = append(values, v)
		}
	}
	n := len(values)
	if n == 0 {
		return spread{math.NaN(), math.NaN(), math.NaN()}
	}
	slices.Sort(values)
	return spread{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}
