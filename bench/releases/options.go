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
	objectsPart   = "objects"
	chartPart     = "chart"
	fleetPart     = "fleet"
	simulatedPart = "simulated"
	stackPart     = "stack"
	platformPart  = "platform"
	followPart    = "follow"
)

// parts have the flags that only some of them heed, and the contenders that they suit. The Deployments
// of objects and fleet have no pods, so nothing settles there.
var parts = map[string]struct {
	run               func(*rig, options) (string, error)
	flags, contenders []string
}{
	objectsPart: {(*rig).runObjects, []string{"objects", "scale"},
		[]string{lockstepApply, helmUpgrade, lockstepDetach, kubectlApply, bareClient}},
	chartPart:     {(*rig).runChart, []string{"chart"}, []string{lockstepApply, lockstepUnsettled, helmUpgrade}},
	fleetPart:     {(*rig).runFleet, []string{"objects"}, []string{lockstepApply, helmUpgrade}},
	simulatedPart: {(*rig).runSimulated, []string{"endpoints", "latency", "max-parallel"}, []string{lockstepApply, lockstepUnsettled}},
	stackPart:     {(*rig).runStack, []string{"releases"}, []string{lockstepApply, helmfileSync}},
	platformPart:  {(*rig).runPlatform, []string{"releases", "endpoints", "latency", "max-parallel"}, []string{lockstepApply}},
	followPart:    {(*rig).runFollow, []string{"releases", "commits"}, []string{lockstepApply}},
}

const (
	scaleFactor      = 10
	stackReleases    = 40
	platformReleases = 50
)

type options struct {
	part, only, chart                    string
	objects, releases, runs, maxParallel int
	commits                              int
	scale                                bool
	contenders                           []contender
	// endpoints are the sizes of the simulated fleets, in rising order.
	endpoints []int
	latency   time.Duration
}

func (o *options) declare(flags *flag.FlagSet) {
	flags.StringVar(&o.part, "part", objectsPart, "`name` of what to measure: objects, chart, fleet, simulated, stack, platform or follow")
	flags.StringVar(&o.only, "only", "", "comma-separated `names` among "+contenderNames()+" (default: all that the part suits)")
	flags.IntVar(&o.runs, "runs", 1, "repetitions of each measurement")
	flags.IntVar(&o.objects, "objects", 1000, fmt.Sprintf("objects in the release, a multiple of 20; for a fleet, %d in each cluster",
		fleetObjects))
	flags.IntVar(&o.releases, "releases", stackReleases, fmt.Sprintf("releases in the stack; for a platform, %d", platformReleases))
	flags.IntVar(&o.commits, "commits", 500, "commits that the follower applies before its memory is read")
	flags.BoolVar(&o.scale, "scale", true, "also measure lockstep apply on ten times the objects")
	flags.StringVar(&o.chart, "chart", "", "`folder` of the chart, which is upgraded by the values in folder.upgrade.yaml")
	flags.DurationVar(&o.latency, "latency", 50*time.Millisecond, "delay of each request to a simulated endpoint")
	flags.IntVar(&o.maxParallel, "max-parallel", 0, "maxParallel of the simulated fleet's main wave (default: not set)")
	o.endpoints = []int{100, 1000}
	const sizes = "comma-separated `sizes` of the simulated fleets (default 100,1000; for a platform, 20,200)"
	flags.Func("endpoints", sizes, func(list string) error {
		o.endpoints = nil
		for text := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(text)
			if err != nil || n < 2 {
				return errors.New("give numbers of at least 2, since there are two waves")
			}
			o.endpoints = append(o.endpoints, n)
		}
		o.endpoints = slices.Compact(slices.Sorted(slices.Values(o.endpoints)))
		return nil
	})
}

// complete gives each part its own defaults, and refuses flags that would be ignored.
func (o *options) complete(flags *flag.FlagSet) error {
	if parts[o.part].run == nil {
		return fmt.Errorf("-part is objects, chart, fleet, simulated, stack, platform or follow, not %q", o.part)
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for _, other := range parts {
		for _, name := range other.flags {
			if given[name] && !slices.Contains(parts[o.part].flags, name) {
				return fmt.Errorf("-%s is not for the part %s: correct -part", name, o.part)
			}
		}
	}
	o.contenders = allContenders()
	if o.only != "" {
		names := strings.Split(o.only, ",")
		for _, name := range names {
			if len(o.among(name)) == 0 {
				return fmt.Errorf("-only: no contender is named %q: choose among %s", name, contenderNames())
			}
		}
		o.contenders = o.among(names...)
	}
	o.contenders = o.among(parts[o.part].contenders...)
	if o.part == fleetPart && !given["objects"] {
		o.objects = fleetObjects
	}
	if o.part == platformPart && !given["releases"] {
		o.releases = platformReleases
	}
	if o.part == platformPart && !given["endpoints"] {
		o.endpoints = []int{20, 200}
	}
	switch {
	case len(o.contenders) == 0:
		return fmt.Errorf("-only leaves no contender for the part %s: add lockstep", o.part)
	case o.part == chartPart && o.chart == "":
		return errors.New("the part chart needs -chart")
	case o.objects <= 0 || o.objects%20 != 0:
		return fmt.Errorf("-objects %d has no whole quarter and tenth: give a positive multiple of 20", o.objects)
	case o.runs < 1 || o.releases < 1 || o.latency < 0 || o.maxParallel < 0:
		return errors.New("-runs and -releases must be at least 1, and -latency and -max-parallel cannot be negative")
	}
	o.scale = o.scale && len(o.among(lockstepApply)) > 0
	return nil
}

// among returns the selected contenders that have one of the names.
func (o options) among(names ...string) []contender {
	return slices.DeleteFunc(slices.Clone(o.contenders), func(c contender) bool { return !slices.Contains(names, c.name) })
}

func (o options) largest() int { return o.endpoints[len(o.endpoints)-1] }
