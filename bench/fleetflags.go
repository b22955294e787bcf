package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The names that -part accepts.
const (
	realPart      = "real"
	simulatedPart = "simulated"
)

type fleetOptions struct {
	enabled     bool
	part, serve string
	// endpoints are the sizes of the simulated fleets, in rising order.
	endpoints   []int
	latency     time.Duration
	maxParallel int
}

func (f *fleetOptions) declare(flags *flag.FlagSet) {
	flags.BoolVar(&f.enabled, "fleet", false, "measure a release to three real clusters, and to simulated endpoints")
	flags.StringVar(&f.part, "part", "", "with -fleet, measure only this `part`: "+realPart+" or "+simulatedPart)
	flags.StringVar(&f.serve, "serve", "", "measure nothing, but keep the largest simulated fleet up, with its files in `folder`")
	flags.DurationVar(&f.latency, "latency", targetLatency, "delay of each request to a simulated endpoint")
	flags.IntVar(&f.maxParallel, "max-parallel", 0, "maxParallel of the simulated fleet's main wave (default: not set)")
	f.endpoints = []int{targetEndpoints / scaleFactor, targetEndpoints}
	flags.Func("endpoints", "comma-separated `sizes` of the simulated fleets (default 100,1000)", func(list string) error {
		f.endpoints = nil
		for text := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(text)
			if err != nil || n < 2 {
				return errors.New("give numbers of at least 2, since there are two waves")
			}
			f.endpoints = append(f.endpoints, n)
		}
		f.endpoints = slices.Compact(slices.Sorted(slices.Values(f.endpoints)))
		return nil
	})
}

func (f fleetOptions) largest() int { return f.endpoints[len(f.endpoints)-1] }

// completeFleet gives -fleet its own defaults, and refuses flags that would be ignored.
func (o *options) completeFleet(flags *flag.FlagSet) error {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	f := o.fleet
	if !f.enabled && f.serve == "" {
		for _, name := range []string{"part", "endpoints", "latency", "max-parallel"} {
			if given[name] {
				return fmt.Errorf("-%s is for a fleet: add -fleet", name)
			}
		}
		return nil
	}
	if !given["objects"] {
		o.objects = fleetObjects
	}
	if !given["runs"] {
		o.runs = 1
	}
	o.contenders = slices.DeleteFunc(o.charted(), func(c contender) bool { return f.part == simulatedPart && c.name != lockstepApply })
	switch {
	case o.scale || o.chart != "":
		return errors.New("-scale and -chart are for one cluster: run them without -fleet")
	case f.part != "" && f.part != realPart && f.part != simulatedPart:
		return fmt.Errorf("-part %q: choose %s or %s", f.part, realPart, simulatedPart)
	case f.latency < 0 || f.maxParallel < 0:
		return errors.New("-latency and -max-parallel cannot be negative")
	case len(o.contenders) == 0 || f.part != realPart && len(o.scaled()) == 0:
		return errors.New("a fleet is measured with lockstep, and its real part with helm too: correct -only")
	}
	return nil
}
