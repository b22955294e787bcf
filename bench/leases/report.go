package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/bench/internal/markdown"
)

// The targets, and the load that they are set for.
const (
	targetRatio   = 2
	targetMiB     = 300
	targetClients = 64
	targetLeases  = 100_000
	targetHold    = 5 * time.Minute
)

type report struct {
	options
	versions map[string]string
	cycles   map[string][]cycled
	held     map[string]held
}

func (r report) markdown() string {
	parts := []string{r.setting()}
	if len(r.cycles) > 0 {
		parts = append(parts, "## Acquire and release", fmt.Sprintf("%d clients, each with its own connection and lease, for %s. Runs: %d. "+
			"A figure is the median, with the lowest and highest where they differ.", r.clients, r.duration, r.runs), r.cycleTable())
	}
	if len(r.held) > 0 {
		parts = append(parts, "## Holding", fmt.Sprintf("%d leases with a TTL of %ds, renewed in batches every %s, for %s. "+
			"CPU time includes PostgreSQL's, and memory does not.", r.leases, ttlSeconds, renewEvery, r.hold), r.holdTable())
	}
	parts = append(parts, "## Targets")
	if len(r.cycles) > 0 && r.clients != targetClients || len(r.held) > 0 && (r.leases != targetLeases || r.hold != targetHold) {
		parts = append(parts, fmt.Sprintf("The targets are set for %d clients, and %d leases held for %s. This run differs.", targetClients, targetLeases, targetHold))
	}
	return strings.Join(append(parts, r.targetTable()), "\n\n") + "\n"
}

func (r report) setting() string {
	model := "Unknown CPU"
	info, _ := os.ReadFile("/proc/cpuinfo")
	if _, rest, found := strings.Cut(string(info), "model name\t: "); found {
		model, _, _ = strings.Cut(rest, "\n")
	}
	parts := []string{fmt.Sprintf("%s, %d cores, %s/%s", model, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)}
	for _, name := range r.contenders {
		if version := r.versions[name]; version != "" {
			parts = append(parts, strings.NewReplacer("postgres (PostgreSQL)", "PostgreSQL", " Version:", "").Replace(version))
		}
	}
	return strings.Join(parts, "; ") + ". Clients and servers share the cores and one disk, and each write is synced before it is answered."
}

func rate(c cycled) float64 { return c.rate }

func (r report) spread(name string, quantity func(cycled) float64) (median, low, high float64) {
	var all []float64
	for _, c := range r.cycles[name] {
		all = append(all, quantity(c))
	}
	slices.Sort(all)
	return (all[(len(all)-1)/2] + all[len(all)/2]) / 2, all[0], all[len(all)-1]
}

func (r report) cycleTable() string {
	var lines [][]string
	for _, name := range r.contenders {
		if len(r.cycles[name]) == 0 {
			continue
		}
		cell := func(decimals int, quantity func(cycled) float64) string {
			median, low, high := r.spread(name, quantity)
			if markdown.Number(low, decimals) == markdown.Number(high, decimals) {
				return markdown.Number(median, decimals)
			}
			return fmt.Sprintf("%s (%s–%s)", markdown.Number(median, decimals), markdown.Number(low, decimals), markdown.Number(high, decimals))
		}
		lines = append(lines, []string{titles[name], cell(0, rate),
			cell(1, func(c cycled) float64 { return c.median * 1e3 }), cell(1, func(c cycled) float64 { return c.p99 * 1e3 }),
			cell(0, func(c cycled) float64 { return c.serverCPU * 1e6 }), cell(0, func(c cycled) float64 { return c.clientCPU * 1e6 })})
	}
	return markdown.Table([]string{"Server", "Cycles a second", "Median, ms", "99th percentile, ms", "Servers' CPU a cycle, µs", "Clients' CPU a cycle, µs"}, lines)
}

func (r report) holdTable() string {
	var lines [][]string
	for _, name := range r.contenders {
		if h, found := r.held[name]; found {
			lines = append(lines, []string{titles[name], strconv.Itoa(h.lost), strconv.Itoa(h.renewals), strconv.Itoa(h.refused), strconv.Itoa(h.failed),
				markdown.Number(h.slowest.Seconds(), 2), markdown.Number(h.acquiring.Seconds(), 1), markdown.Number(h.cores, 2), markdown.Number(h.peakMiB, 0)})
		}
	}
	return markdown.Table([]string{"Server", "Lost", "Renewals", "Refused", "Failed batches", "Slowest batch, s", "Acquiring all, s", "Cores in use", "Peak memory, MiB"}, lines)
}

func (r report) targetTable() string {
	var lines [][]string
	for _, name := range r.contenders {
		add := func(what string, measured float64, decimals int, target string, met bool) {
			verdict := "missed"
			if math.IsNaN(measured) {
				verdict = "not measured"
			} else if met {
				verdict = "met"
			}
			lines = append(lines, []string{titles[name], what, markdown.Number(measured, decimals), target, verdict})
		}
		if name != etcd && len(r.cycles[name]) > 0 && len(r.cycles[etcd]) > 0 {
			ours, _, _ := r.spread(name, rate)
			theirs, _, _ := r.spread(etcd, rate)
			add("Cycles, as a multiple of etcd's", ours/theirs, 2, fmt.Sprint("at least ", targetRatio), ours/theirs >= targetRatio)
		}
		if h, found := r.held[name]; found {
			add("Leases lost", float64(h.lost), 0, "none", h.lost == 0)
			add("Peak memory, MiB", h.peakMiB, 0, fmt.Sprint("under ", targetMiB), h.peakMiB < targetMiB)
		}
	}
	return markdown.Table([]string{"Server", "Measure", "Measured", "Target", "Result"}, lines)
}
