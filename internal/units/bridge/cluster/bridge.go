// Package cluster has the Kubernetes and ConfigMap bridges. Both make a unit a
// release, so the release engine's guarantees are theirs; they differ in how a
// unit's data becomes objects. It may import bridge, worker, release, fleet, kube,
// render and document.
package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Target is one cluster. All its units share the connection.
type Target struct {
	// Connect is called for each operation, and should return the same connection.
	Connect func() (*deploy.Cluster, error)
	// Namespace is for units that name none.
	Namespace string
}

// Bridge is the Kubernetes and the ConfigMap provider. Zero durations mean the
// release engine's defaults.
type Bridge struct {
	Targets map[string]Target
	Checks  bridge.Checks
	// Actor is recorded as the author of each release's revisions.
	Actor                  string
	LockTTL, Grace, Settle time.Duration
	// Abandon stops all work at once when it is closed, as a crash would.
	Abandon <-chan struct{}

	running atomic.Int64
}

func (b *Bridge) Info(worker.InfoOptions) worker.BridgeWorkerInfo {
	targets := bridge.Targets(b.Targets, func(t Target) map[string]any { return map[string]any{"namespace": t.Namespace} })
	var info worker.BridgeWorkerInfo
	add := func(provider worker.ProviderType, toolchains ...worker.ToolchainType) {
		for _, toolchain := range toolchains {
			info.SupportedConfigTypes = append(info.SupportedConfigTypes, &worker.ConfigType{ProviderType: provider, ToolchainType: toolchain,
				LiveStateType: worker.ToolchainJSON, AvailableTargets: targets, Undo: worker.UndoStaged})
		}
	}
	add(worker.ProviderKubernetes, worker.ToolchainKubernetesYAML)
	add(worker.ProviderConfigMap, worker.ToolchainProperties, worker.ToolchainEnv, worker.ToolchainINI,
		worker.ToolchainTOML, worker.ToolchainJSON, worker.ToolchainYAML)
	return info
}

// Apply implements [worker.BridgeWorker]. It waits for health itself, since a
// failure to become healthy must be reverted under the same lock.
func (b *Bridge) Apply(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.run(c, p, worker.ActionResultApplyFailed, (*operation).apply)
}

func (b *Bridge) Destroy(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.run(c, p, worker.ActionResultDestroyFailed, (*operation).destroy)
}

func (b *Bridge) Refresh(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.run(c, p, worker.ActionResultRefreshFailed, (*operation).refresh)
}

func (b *Bridge) Import(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.run(c, p, worker.ActionResultImportFailed, (*operation).bringIn)
}

func (b *Bridge) Finalize(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.run(c, p, worker.ActionResultNone, (*operation).finalize)
}

// Check implements [worker.CheckingWorker].
func (b *Bridge) Check(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.run(c, p, worker.ActionResultNone, (*operation).check)
}

type action func(*operation, context.Context) (worker.ActionResult, error)

func (b *Bridge) run(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload, failed worker.ActionResultType, do action) error {
	b.running.Add(1)
	defer b.running.Add(-1)
	op, err := b.begin(c, p, failed)
	if err != nil {
		return bridge.Finish(c, worker.ActionResult{}, failed, err)
	}
	defer op.progress.stop()
	report, err := do(op, c.Context())
	return op.finish(report, err)
}
