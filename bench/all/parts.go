package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A part fills the section of its name.
type part struct {
	name string
	// command is a folder of bench and its arguments. The program also gets -lockstep, and prints
	// Markdown on standard output.
	command string
	// small has the further arguments of -small.
	small string
	// usual is about how long it takes on two cores.
	usual time.Duration
}

// chartPart also gets -chart.
const chartPart = "chart"

var parts = []part{
	{"startup", "startup", "-runs 3", 10 * time.Second},
	{"releases", "releases -part objects", "-objects 20", 510 * time.Second},
	{chartPart, "releases -part chart", "", 170 * time.Second},
	{"fleet", "releases -part fleet", "-objects 20", 75 * time.Second},
	{"simulated", "releases -part simulated", "-endpoints 2,20", 260 * time.Second},
	{"stack", "releases -part stack", "-releases 4", 120 * time.Second},
	{"platform", "releases -part platform", "-releases 4 -endpoints 2,20", 200 * time.Second},
	{"follow", "releases -part follow", "-releases 4 -commits 5", 600 * time.Second},
	{"workers", "workers", "-workers 2 -releases 2 -only sqlite", 240 * time.Second},
	{"cycles", "leases -part cycles", "-runs 1 -duration 200ms", 50 * time.Second},
	{"holding", "leases -part hold", "-leases 1500 -hold 11s", 350 * time.Second},
	{"units", "units -part hub", "-stored 100 -workers 20", 75 * time.Second},
	{"delivery", "units -part deliver -helm-percent 100", "-units 20", 310 * time.Second},
	{"machines", "machines", "-machines 40 -max-unavailable 2 -idle 2s", 135 * time.Second},
	{"seats", "seats", "-seats 10 -rest 2s", 125 * time.Second},
	{"console", "console", "-targets 20", 150 * time.Second},
}

// choose returns the parts in a list of names, or all if it is empty.
func choose(only string) ([]part, error) {
	if only == "" {
		return parts, nil
	}
	var chosen []part
	for name := range strings.SplitSeq(only, ",") {
		at := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
		if at < 0 {
			return nil, fmt.Errorf("-only: no part is named %q: choose among %s", name, partNames())
		}
		chosen = append(chosen, parts[at])
	}
	return chosen, nil
}

func partNames() string {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	return strings.Join(names, ", ")
}
