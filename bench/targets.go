package main

import (
	"fmt"
	"math"
)

const (
	// targetObjects is the size that the targets are set for.
	targetObjects = 1000
	// fixedRequests is the allowance for a release in which nothing changed.
	fixedRequests = 40
)

type bound string

const (
	atLeast bound = "at least"
	atMost  bound = "at most"
	under   bound = "under"
)

type target struct {
	row, what string
	measured  float64
	bound     bound
	limit     float64
}

func (t target) verdict() string {
	switch {
	case math.IsNaN(t.measured):
		return "not measured"
	case t.bound == atLeast && t.measured >= t.limit,
		t.bound == atMost && t.measured <= t.limit,
		t.bound == under && t.measured < t.limit:
		return "met"
	}
	return "**missed**"
}

// targets compares like with like: apply and Helm wait for health, and
// apply --detach and kubectl do not.
func targets(objects int, base, large results) []target {
	ratio := func(row, a, b string) float64 {
		return base.spread(a, row, seconds).median / base.spread(b, row, seconds).median
	}
	helm := func(row string, limit float64) target {
		return target{row, "Helm's time ÷ `apply`'s", ratio(row, helmUpgrade, lockstepApply), atLeast, limit}
	}
	kubectl := func(row string, limit float64) target {
		return target{row, "kubectl's time ÷ `--detach`'s", ratio(row, kubectlApply, lockstepDetach), atLeast, limit}
	}
	sent := func(row string) float64 { return base.spread(lockstepApply, row, requests).median }

	all := []target{
		helm(install, 2),
		kubectl(install, 1),
		{install, "`--detach`'s time ÷ the bare client's", ratio(install, lockstepDetach, bareClient), atMost, 1.3},
		helm(upgrade, 10),
		kubectl(upgrade, 3),
		// Requests must follow the change, not the release. Three allows a
		// changed object a read, a dry run and a write; one request for every
		// object of the release would make it ten.
		{
			upgrade, fmt.Sprintf("`apply`'s requests beyond %d, per changed object", fixedRequests),
			max(0, sent(upgrade)-fixedRequests) / float64(objects/10), atMost, 3,
		},
		helm(unchanged, 25),
		kubectl(unchanged, 5),
		{unchanged, "`apply`'s requests", sent(unchanged), under, fixedRequests},
	}
	n := scaleFactor * objects
	for _, row := range rows {
		growth := large.spread(lockstepApply, row, seconds).median / base.spread(lockstepApply, row, seconds).median
		all = append(all,
			target{row, fmt.Sprintf("`apply`'s time on %d objects ÷ on %d", n, objects), growth, atMost, 12},
			target{row, fmt.Sprintf("`apply`'s highest peak on %d objects, MiB", n), large.spread(lockstepApply, row, mebibytes).max, under, 500},
		)
	}
	return all
}
