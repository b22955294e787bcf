package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/release"
	"github.com/lockstep-fleet/lockstep/worker"
)

// history is short, since the hub keeps every revision.
const history = 3

// state is a unit's LiveState. It names the release, which a change to the unit's
// annotations must not lose.
type state struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// Started is the digest of the file that its users were last known to run with.
	Started string `json:"started,omitempty"`
}

// operation is one call of the bridge.
type operation struct {
	*Bridge
	payload  worker.BridgeWorkerPayload
	cluster  *deploy.Cluster
	progress *progress
	failed   worker.ActionResultType
	params   worker.ApplyParams
	// file is set for the ConfigMap provider.
	file *file

	state state
	// asked is the namespace that the unit names now.
	asked string
	// fenced is set once the hub has the state.
	fenced bool
	// redactor is for every message.
	redactor *redact.Redactor
}

func (b *Bridge) begin(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload, failed worker.ActionResultType) (*operation, error) {
	target, ok := b.Targets[p.TargetSlug]
	if !ok {
		return nil, bridge.NoTarget(p)
	}
	cluster, err := target.Connect()
	if err != nil {
		return nil, err
	}
	params, err := bridge.Params[struct{ Namespace string }](p.TargetParams)
	if err != nil {
		return nil, err
	}
	op := &operation{Bridge: b, payload: p, cluster: cluster.Renewed(), failed: failed,
		asked: cmp.Or(p.UnitAnnotations[worker.AnnotationNamespace], p.SpaceAnnotations[worker.AnnotationNamespace], params.Namespace,
			target.Namespace, "default")}
	op.cluster.Name = p.TargetSlug
	if len(p.LiveState) > 0 && json.Unmarshal(p.LiveState, &op.state) != nil {
		return nil, errors.New("the unit's live state is not this bridge's, so its release cannot be found")
	}
	op.state.Release, op.state.Namespace = cmp.Or(op.state.Release, releaseName(p)), cmp.Or(op.state.Namespace, op.asked)
	if p.ToolchainType != worker.ToolchainKubernetesYAML {
		op.file = fileOf(p)
	}
	op.progress = newProgress(c, op.hide, &b.running)
	return op, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// releaseName is such as "shop-cart-5f3a9c1e". It takes the end of the ID, whose
// start may be a time.
func releaseName(p worker.BridgeWorkerPayload) string {
	const room = 54
	space, unit := notInName.ReplaceAllString(strings.ToLower(p.SpaceSlug), "-"), notInName.ReplaceAllString(strings.ToLower(p.UnitSlug), "-")
	space = space[:min(len(space), max(room/3, room-1-len(unit)))]
	return strings.TrimLeft(strings.TrimRight(fmt.Sprintf("%.*s", room, space+"-"+unit), "-")+releaseSuffix(p.UnitID), "-")
}

func releaseSuffix(id uuid.UUID) string { return fmt.Sprintf("-%x", id[len(id)-4:]) }

func (op *operation) deployment() *deploy.Deployment {
	o := deploy.Options{
		Actor: op.Actor, Adopt: op.params.Adopt, Atomic: true, CreateNamespace: true, Lean: !op.payload.DryRun, History: history,
		Wording: op.word, TakeFrom: op.isPeer, OverrideFreeze: op.params.OverrideFreeze, NoHooks: op.params.NoHooks,
		Timeout: time.Duration(max(op.params.TimeoutSeconds, 0)) * time.Second, LockTTL: op.LockTTL, Grace: op.Grace, Settle: op.Settle,
		Progress: op.progress, Health: op.progress.health, Fence: op.fence, Abandon: op.Abandon,
		// Notes are reported at the end, when a wait for the lock is over.
		Blocked: func(string) {},
	}
	if op.file != nil && op.file.restart {
		o.Dependents = op.restartUsers
	}
	return &deploy.Deployment{Name: op.state.Release, Namespace: op.state.Namespace, Clusters: []*deploy.Cluster{op.cluster}, Options: o}
}

// fence runs under the release's lock. If the hub still answers for the operation,
// then any later operation has yet to take that lock, and will overrule this one.
func (op *operation) fence() error {
	err := op.progress.send(worker.ActionResult{LiveState: op.liveState()})
	op.fenced = err == nil
	return err
}

func (op *operation) liveState() []byte {
	data, _ := json.Marshal(op.state)
	return data
}

func (op *operation) hide(text string) string { return op.redactor.Text(text) }

func (op *operation) finish(report worker.ActionResult, err error) error {
	if op.fenced {
		report.LiveState = op.liveState()
	}
	report.Message = op.hide(bridge.Lines(report.Message, op.progress.notes()))
	if err != nil {
		err = errors.New(op.hide(bridge.Lines(remedy.Wording(op.word).Error(err).Error(), op.progress.notes())))
	}
	return op.progress.finish(report, op.failed, err)
}

// follow moves to the namespace that is asked for, unless the release is in another.
func (op *operation) follow(ctx context.Context) error {
	if op.asked == op.state.Namespace {
		return nil
	}
	old, err := op.deployment().Inspect(ctx)
	if err != nil {
		return err
	}
	if latest := old.Latest; latest.Installed() || latest != nil && latest.Unfinished() {
		return fmt.Errorf("%s is live in namespace %s, and cannot move to %s; destroy it first",
			bridge.Title(op.payload), op.state.Namespace, op.asked)
	}
	op.state = state{Release: op.state.Release, Namespace: op.asked}
	return nil
}

// isPeer reports the release of a unit from which objects may have moved to this one.
func (op *operation) isPeer(owner release.OwnedBy) bool {
	return slices.ContainsFunc(op.params.TakeFrom, func(id uuid.UUID) bool { return strings.HasSuffix(owner.Release, releaseSuffix(id)) })
}
