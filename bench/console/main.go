// Command console measures how long the console's pages take to load in Chromium, on a
// hub that has a large fleet, and on one that has a stack of 50 releases.
//
// Every unit is live and in a rollout that waits, each target reports 11 releases and 3 machines, and there are
// 1,000 leases and 100 seats. The workers are in this process, and apply nothing. A load is timed from the start
// of the navigation to its load event, as an admin, with the style sheet and scripts in the browser's cache.
package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/lockstep-fleet/lockstep/bench/internal/stage"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/browser"
)

const loads = 5

// pages have a name, an address, and a text that shows that they are not empty.
var pages = [][3]string{
	{"Needs you", "", "waits for the approval"},
	{"Clusters", "matrix", "app-0"},
	{"A release", "release?cluster=c0&namespace=shop&name=cart", "From revision 1 to 2"},
	{"Units", "units", "s0/app-0"},
	{"A unit", "units/s0/app-0", "+VERSION=2"},
	{"Edit in bulk", "edit", "set-image"},
	{"Rollouts", "rollouts", "needs approval"},
	{"A rollout of all the units", "rollouts/all", "Approve wave rest"},
	{"A rollout to all the clusters", "fleet?cluster=c0&namespace=shop&name=cart", "in place"},
	{"Leases", "leases", "jobs/job-0"},
	{"A lease", "leases/jobs/job-0", "Held by c0"},
	{"Machines", "machines", "host-0"},
	{"Seats", "seats", "seat-0"},
	{"A seat", "seats/ops/seat-000", "No messages yet"},
	{"Audit log", "audit", "lease.acquire"},
}

func main() {
	targets := flag.Int("targets", 1000, fmt.Sprintf("clusters, each with %d units; 0 measures only the stack", unitsOnTarget))
	clusters := flag.Int("stack-clusters", 200, "clusters of the stack")
	stage.Main(func(s *stage.Stage) error {
		if err := measureFleet(s, *targets); err != nil {
			return err
		}
		hub, err := s.StartHub("stack-hub", "stack.db")
		if err != nil {
			return err
		}
		if err := reportStack(s, hub, *clusters); err != nil {
			return err
		}
		return measure(s, hub, stackPages, true)
	})
}

func measureFleet(s *stage.Stage, targets int) error {
	if targets == 0 {
		return nil
	}
	hub, err := s.StartHub("hub", "hub.db")
	if err != nil {
		return err
	}
	f := &fleet{Stage: s, hub: hub, targets: targets}
	defer f.connect()()
	if err := f.fill(); err != nil {
		return err
	}
	return measure(s, hub, pages, false)
}

// measure adds each page's size and the hub's share of its time, if it is to be detailed.
func measure(s *stage.Stage, hub *stage.Hub, pages [][3]string, detailed bool) error {
	ctx, stop, err := browser.Start(s.Ctx)
	defer stop()
	if err != nil {
		return err
	}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(hub.URL),
		chromedp.SendKeys(chromedp.CSS("[name=token]"), hub.Token+"\r"), chromedp.WaitVisible(chromedp.CSS(".tiles"))); err != nil {
		return fmt.Errorf("sign in: %w", err)
	}
	key, err := chromedp.Run(ctx, chromedp.Evaluate[string](`new URL(location.href).searchParams.get("key")`))
	if err != nil {
		return err
	}
	figures := [][2]string{{"ms", "n.loadEventStart"}, {"ms in the hub", "n.responseStart - n.requestStart"}, {"bytes", "n.decodedBodySize"}}
	if !detailed {
		figures = figures[:1]
	}
	for _, page := range pages {
		path, query, _ := strings.Cut(page[1], "?")
		for _, figure := range figures {
			if err := s.Figures.AddMedian(page[0]+", "+figure[0], 0, loads, func(int) (float64, error) {
				if err := chromedp.Do(ctx, chromedp.Navigate(hub.URL+"/console/"+path+"?key="+key+"&"+query)); err != nil {
					return 0, err
				}
				text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
				if err != nil || !strings.Contains(text, page[2]) {
					return 0, errors.Join(err, fmt.Errorf("the page %q lacks %q:\n%.1000s", page[0], page[2], text))
				}
				return chromedp.Run(ctx, chromedp.Evaluate[float64](`(n => `+figure[1]+`)(performance.getEntriesByType("navigation")[0])`))
			}); err != nil {
				return err
			}
		}
	}
	return nil
}
