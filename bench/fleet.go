package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// fleetObjects keeps Helm's share of a run on two cores to about a minute.
const fleetObjects = 100

// runFleet prints each part as it ends, so that a later failure loses nothing.
func (r *rig) runFleet(ctx context.Context, o options) error {
	if o.fleet.part != simulatedPart {
		// Even idle clusters would take time from the simulated part.
		if err := errors.Join(r.runRealFleet(ctx, o), r.stopClusters()); err != nil {
			return err
		}
	}
	if o.fleet.part == realPart {
		return nil
	}
	all, err := r.measureSimulated(ctx, o)
	if len(all) == 0 {
		return err
	}
	_, printErr := fmt.Print(simulatedReport(hardware(ctx), o, all))
	return errors.Join(err, printErr)
}

func (r *rig) runRealFleet(ctx context.Context, o options) error {
	if err := r.startClusters(ctx, "east", "west", "north"); err != nil {
		return err
	}
	setting, err := r.describe(ctx)
	if err != nil {
		return err
	}
	if err := r.warm(ctx, o.contenders); err != nil {
		return err
	}
	w, err := generate(r.dir, o.objects)
	if err != nil {
		return err
	}
	all, err := r.measure(ctx, w, o.contenders, o.runs)
	if err != nil {
		return err
	}
	parts := measurements(fmt.Sprintf("%d real clusters, %d objects each", len(r.clusters), o.objects), o.contenders, all)
	parts = slices.Insert(parts, 1, setting, describeRuns(o.runs),
		"Lockstep is one process. Helm is one per cluster, started together: its time runs until the last ends, and its other figures are sums.")
	_, err = fmt.Print(strings.Join(append(parts, targetTable(realFleetTargets(all))), "\n\n") + "\n\n")
	return err
}

func realFleetTargets(all results) []target {
	helm := func(row string, limit float64) target {
		ratio := all.spread(helmUpgrade, row, seconds).median / all.spread(lockstepApply, row, seconds).median
		return target{row, "Helm's time ÷ `apply`'s", ratio, atLeast, limit}
	}
	return []target{helm(install, 1), helm(upgrade, 1), helm(unchanged, 5)}
}

// runOnFleet takes a step to every cluster, in the way that a contender's users do.
func (r *rig) runOnFleet(ctx context.Context, c contender, s step, namespace string) (sample, error) {
	if c.name != helmUpgrade {
		var contexts []string
		for _, each := range r.clusters {
			contexts = append(contexts, "--context", each.name)
		}
		return r.runProgram(ctx, c, s, namespace, contexts...)
	}
	samples, errs := make([]sample, len(r.clusters)), make([]error, len(r.clusters))
	var running sync.WaitGroup
	for i, each := range r.clusters {
		running.Go(func() { samples[i], errs[i] = r.runProgram(ctx, c, s, namespace, "--kube-context", each.name) })
	}
	running.Wait()
	return together(samples), errors.Join(errs...)
}

// together makes one sample of processes that ran side by side.
func together(samples []sample) (all sample) {
	var starts, ends []time.Time
	for _, s := range samples {
		starts, ends = append(starts, s.Start), append(ends, s.Start.Add(s.Wall))
		all.CPU, all.PeakBytes = all.CPU+s.CPU, all.PeakBytes+s.PeakBytes
	}
	all.Start = slices.MinFunc(starts, time.Time.Compare)
	all.Wall = slices.MaxFunc(ends, time.Time.Compare).Sub(all.Start)
	return all
}
