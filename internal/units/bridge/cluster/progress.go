package cluster

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/release"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Changes are gathered, since each report is a durable write at the hub: for a second, or longer among many operations.
const (
	reportInterval       = time.Second
	intervalPerOperation = 100 * time.Millisecond
	maxReportInterval    = 10 * time.Second
)

// progress turns the engine's events into reports. It implements [deploy.Progress].
type progress struct {
	to   worker.BridgeWorkerContext
	hide func(string) string
	// running counts the bridge's operations.
	running *atomic.Int64
	// These are set before the engine runs.
	removing bool
	versions map[release.OwnerRef]string

	// sending keeps reports in order, and any from following the last.
	sending sync.Mutex
	stopped bool

	mu                sync.Mutex
	statuses, unsent  worker.ResourceStatusMap
	timer             *time.Timer
	synced, reverting bool
	reverted, remarks []string
	settling          sync.Once
}

func newProgress(to worker.BridgeWorkerContext, hide func(string) string, running *atomic.Int64) *progress {
	return &progress{to: to, hide: hide, running: running, versions: map[release.OwnerRef]string{}, statuses: worker.ResourceStatusMap{},
		unsent: worker.ResourceStatusMap{}}
}

// expect notes each kind's version, which the engine's references leave out.
func (p *progress) expect(objects []deploy.Object) {
	for _, o := range objects {
		group, _ := client.SplitAPIVersion(o.APIVersion)
		p.versions[release.OwnerRef{Group: group, Kind: o.Kind}] = o.APIVersion
	}
}

func (p *progress) update(ref release.OwnerRef, change func(*worker.ResourceStatus)) {
	version, known := p.versions[release.OwnerRef{Group: ref.Group, Kind: ref.Kind}]
	if !known {
		return
	}
	key := worker.ResourceInfo{ResourceType: version + "/" + ref.Kind, ResourceName: strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/")}.Key()
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.statuses[key]
	change(&status)
	if status == p.statuses[key] {
		return
	}
	status.UpdatedAt = time.Now().UTC()
	p.statuses[key], p.unsent[key] = status, status
	if p.timer == nil {
		// If this fails for good, the operation's context ends.
		interval := min(max(reportInterval, time.Duration(p.running.Load())*intervalPerOperation), maxReportInterval)
		p.timer = time.AfterFunc(interval, func() { _ = p.send(worker.ActionResult{}) })
	}
}

func (p *progress) set(ref release.OwnerRef, sync worker.ResourceSyncStatusType, readiness worker.ResourceReadinessType, message string) {
	p.update(ref, func(s *worker.ResourceStatus) { s.SyncStatus, s.Readiness, s.Message = sync, readiness, message })
}

func (p *progress) Event(e release.Event) {
	switch begins := e.Ref == (release.OwnerRef{}); {
	case e.Phase == release.PhaseVerify && begins:
		p.sync()
	case e.Phase == release.PhaseRevert && begins:
		p.mu.Lock()
		p.reverting, p.reverted = true, nil
		p.mu.Unlock()
	case e.Phase == release.PhaseApply && begins:
		// An earlier revision's recovery may have come first.
		p.mu.Lock()
		p.reverting = false
		p.mu.Unlock()
	case begins:
	case e.Phase == release.PhaseApply:
		p.set(e.Ref, worker.ResourceSynced, worker.ResourceInProgress, "")
	case e.Phase == release.PhasePrune && p.removing:
		p.set(e.Ref, worker.ResourceSynced, worker.ResourceUnknown, "it is deleted")
	case e.Phase == release.PhaseRevert:
		p.update(e.Ref, func(s *worker.ResourceStatus) {
			s.SyncStatus = worker.ResourceNotSynced
			if s.Readiness != worker.ResourceFailed {
				s.Readiness, s.Message = worker.ResourceUnknown, "it was reverted"
			}
		})
		p.mu.Lock()
		p.reverted = append(p.reverted, e.Ref.String())
		p.mu.Unlock()
	}
}

var readiness = map[deploy.HealthState]worker.ResourceReadinessType{
	deploy.Healthy: worker.ResourceReady, deploy.Progressing: worker.ResourceInProgress, deploy.Unverified: worker.ResourceUnknown,
}

func readinessOf(report deploy.Health) worker.ResourceReadinessType {
	return cmp.Or(readiness[report.State], worker.ResourceFailed)
}

func (p *progress) health(ref release.OwnerRef, report deploy.Health) {
	p.update(ref, func(s *worker.ResourceStatus) {
		// A revert's verdicts are on the earlier revision, and would bury why this one failed.
		if !p.reverting {
			s.SyncStatus, s.Readiness, s.Message = worker.ResourceSynced, readinessOf(report), p.hide(report.Message)
		}
	})
}

// inPlace settles the objects that were not waited for, once a plan has succeeded.
func (p *progress) inPlace(plan *deploy.ReleasePlan) {
	unverified := map[release.OwnerRef]bool{}
	for _, o := range plan.Unverified() {
		unverified[o.Ref] = true
	}
	for _, c := range plan.Changes {
		if c.Action != release.ActionPrune {
			p.update(c.Ref, func(s *worker.ResourceStatus) {
				s.SyncStatus = worker.ResourceSynced
				if s.Readiness != worker.ResourceReady && !unverified[c.Ref] {
					s.Readiness, s.Message = worker.ResourceUnknown, "it is not awaited"
				}
			})
		}
	}
}

// compared notes the state of the objects that a comparison has found live, and returns them.
func (p *progress) compared(comparisons []deploy.Comparison) (live []object.Map) {
	for _, c := range comparisons {
		if c.Live != nil {
			report := deploy.HealthOf(c.Live)
			p.set(c.Ref, worker.ResourceSynced, readinessOf(report), p.hide(report.Message))
			live = append(live, c.Live)
		}
	}
	return live
}

func (*progress) Waiting(int, string) {}

// Settling makes room for the worker's next operation. It does not hold up the wait that calls it.
func (p *progress) Settling() {
	p.settling.Do(func() { go func() { _ = p.send(worker.ActionResult{Idle: true}) }() })
}

func (p *progress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.remarks, text) {
		p.remarks = append(p.remarks, text)
	}
}

func (p *progress) notes() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bridge.List(p.remarks, "\n")
}

func (p *progress) undone() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(slices.Values(p.reverted))
}

func (p *progress) hasSynced() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.synced
}

// sync reports, once, that the cluster has accepted the writes.
func (p *progress) sync() {
	p.mu.Lock()
	first := !p.synced && !p.removing
	p.synced, p.reverting = !p.removing, false
	p.mu.Unlock()
	if first {
		_ = p.send(bridge.Outcome(worker.ActionResultApplySynced, "Waiting for the objects to be ready."))
	}
}

// send reports progress at once, with whatever has changed since the last report.
func (p *progress) send(report worker.ActionResult) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	p.mu.Lock()
	if p.timer != nil {
		p.timer.Stop()
	}
	report.ResourceStatuses, p.unsent, p.timer = p.unsent, worker.ResourceStatusMap{}, nil
	if p.synced {
		report.Result = worker.ActionResultApplySynced
	}
	p.mu.Unlock()
	if p.stopped {
		return nil
	}
	return bridge.Progress(p.to, report)
}

// tell reports a result that the hub is to find among the operation's, whatever its last is.
func (p *progress) tell(result worker.ActionResultType) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	return bridge.Progress(p.to, bridge.Outcome(result, ""))
}

func (p *progress) stop() {
	p.sending.Lock()
	defer p.sending.Unlock()
	p.stopped = true
}

func (p *progress) finish(report worker.ActionResult, failed worker.ActionResultType, err error) error {
	p.stop()
	p.mu.Lock()
	report.ResourceStatuses, p.statuses = p.statuses, worker.ResourceStatusMap{}
	p.mu.Unlock()
	return bridge.Finish(p.to, report, failed, err)
}
