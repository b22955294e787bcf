package follow

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/drift"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/notify"
)

const metricPrefix = "lockstep_follower_"

var (
	commitStates = []following.State{
		following.Waiting, following.Running, following.Approval, following.Parked, following.Halted,
		following.Committed, following.Unchanged, following.Refused, following.Reverted, following.Superseded, following.Held,
	}
	openDrifts = []drift.State{drift.Found, drift.Reported, drift.Failed, drift.Fight}
)

// metrics are only counts: no label has a name from a repository or a cluster. Each series is there from the start,
// since Prometheus takes no first sample for an increase.
type metrics struct {
	registry                       *prometheus.Registry
	commits, drifts, notifications *prometheus.CounterVec
	rollouts, repairs              prometheus.Histogram
}

func (s *server) startCounting() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix(metricPrefix, m.registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, least float64) prometheus.Histogram {
		return add.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, 14)})
	}
	whether := func(name, help string, labels prometheus.Labels, holds func() bool) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			if holds() {
				return 1
			}
			return 0
		})
	}
	m.commits = counter("commits_total", "Commits that have entered each state.", "state")
	m.drifts = counter("drift_total", "Objects whose drift has entered each state.", "state")
	m.notifications = counter("notifications_total", "Tries to notify, and notifications that were given up.", "to", "outcome")
	m.rollouts = seconds("rollout_seconds", "Time from the start of a revision to its end.", 0.5)
	m.repairs = seconds("repair_seconds", "Time from the first sign of drift to its repair.", 0.05)
	whether("leader", "Whether this replica leads.", nil, s.follower.Leading)
	whether("repository_readable", "Whether the last poll has read the branch.", nil, func() bool { return s.follower.Reached() == nil })
	for _, state := range commitStates {
		m.commits.WithLabelValues(string(state))
		const help = "On the leader, 1 for the state of the branch's head, and for that of the commit that the stack is to have."
		whether("commit_state", help, prometheus.Labels{"commit": "head", "state": string(state)}, func() bool {
			head, _ := s.follower.States()
			return head == state
		})
		whether("commit_state", help, prometheus.Labels{"commit": "target", "state": string(state)}, func() bool {
			_, target := s.follower.States()
			return target == state
		})
	}
	m.drifts.WithLabelValues(string(drift.Repaired))
	m.drifts.WithLabelValues(string(drift.Gone))
	for _, state := range openDrifts {
		m.drifts.WithLabelValues(string(state))
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "drifted_objects", Help: "On the leader, the objects that are drifted now.",
			ConstLabels: prometheus.Labels{"state": string(state)},
		}, func() float64 {
			if !s.follower.Leading() {
				return 0
			}
			return float64(s.keeper.Count(state))
		})
	}
	for _, kind := range []notify.Kind{notify.Slack, notify.Teams, notify.Webhook} {
		for _, outcome := range []notify.Outcome{notify.Sent, notify.Retried, notify.Dropped} {
			m.notifications.WithLabelValues(string(kind), string(outcome))
		}
	}
	s.reports, s.drifts = append(s.reports, m.countCommit), append(s.drifts, m.countDrift)
	return m
}

func (m *metrics) countCommit(e follow.Event) {
	if e.Again {
		return
	}
	m.commits.WithLabelValues(string(e.State)).Inc()
	if e.Took > 0 {
		m.rollouts.Observe(e.Took.Seconds())
	}
}

func (m *metrics) countNotification(kind notify.Kind, outcome notify.Outcome) {
	m.notifications.WithLabelValues(string(kind), string(outcome)).Inc()
}

func (m *metrics) countDrift(r drift.Report) {
	m.drifts.WithLabelValues(string(r.State)).Inc()
	if r.State == drift.Repaired {
		m.repairs.Observe(r.Took.Seconds())
	}
}
