// Package oci is the bridge that publishes a unit to a registry, for Flux or Argo CD
// to deliver. It may import bridge, worker, release and document.
package oci

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/internal/units/document"
	"github.com/lockstep-fleet/lockstep/worker"
)

const (
	// latest is the tag that readers follow.
	latest            = "latest"
	annotationSecrets = "lockstep.dev/publish-secrets"
)

// Bridge publishes each unit as PREFIX/SPACE/UNIT.
type Bridge struct {
	bridge.Checks
	prefixes map[string]string
	client   *auth.Client
}

// New takes each target's prefix, such as registry.example.com/config. One that starts
// with http:// is reached without TLS. Credentials are Docker's.
func New(prefixes map[string]string) (*Bridge, error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the registry credentials: %w", err)
	}
	b := &Bridge{prefixes: prefixes,
		client: &auth.Client{Client: retry.DefaultClient, Cache: auth.NewCache(), Credential: credentials.Credential(store)}}
	for name := range prefixes {
		if _, err := b.open(worker.BridgeWorkerPayload{TargetSlug: name, SpaceSlug: "space", UnitSlug: "unit"}); err != nil {
			return nil, fmt.Errorf("target %s must be such as registry.example.com/config", name)
		}
	}
	return b, nil
}

func (b *Bridge) Info(worker.InfoOptions) worker.BridgeWorkerInfo {
	return worker.BridgeWorkerInfo{SupportedConfigTypes: []*worker.ConfigType{{ProviderType: worker.ProviderOCI,
		ToolchainType: worker.ToolchainKubernetesYAML,
		LiveStateType: worker.ToolchainJSON, AvailableTargets: bridge.Targets(b.prefixes, func(prefix string) map[string]any {
			return map[string]any{"repository": prefix}
		})}}}
}

func (b *Bridge) open(p worker.BridgeWorkerPayload) (*remote.Repository, error) {
	prefix, ok := b.prefixes[p.TargetSlug]
	if !ok {
		return nil, bridge.NoTarget(p)
	}
	prefix, plain := strings.CutPrefix(strings.TrimPrefix(prefix, "oci://"), "http://")
	repository, err := remote.NewRepository(strings.TrimSuffix(prefix, "/") + "/" + bridge.Title(p))
	if err == nil {
		repository.PlainHTTP, repository.Client = plain, b.client
	}
	return repository, err
}

func (b *Bridge) Apply(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	report, err := worker.ActionResult{}, admit(p)
	if err == nil {
		report, err = b.publish(c, p, p.Data, fmt.Sprint("rev-", p.RevisionNum), latest)
	}
	report.Result = worker.ActionResultApplyCompleted
	return bridge.Finish(c, report, worker.ActionResultApplyFailed, err)
}

func admit(p worker.BridgeWorkerPayload) error {
	doc, err := document.ParseStored(document.Kubernetes, bridge.Title(p), p.Data)
	if err != nil {
		return err
	} else if len(doc.Resources()) == 0 {
		return bridge.ErrEmpty
	}
	allowed, err := bridge.Switch(p, annotationSecrets)
	if err == nil && !allowed && (p.Secret || len(p.Sensitive) > 0 || doc.HasSecrets()) {
		err = fmt.Errorf("the unit holds secrets, which anyone who can pull it would read; to publish it anyway, annotate it with %s=true",
			annotationSecrets)
	}
	return err
}

// Destroy implements [worker.BridgeWorker]. It publishes an artifact without the unit, which
// has readers prune; were the tag deleted, they would keep what they had.
func (b *Bridge) Destroy(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	report, err := b.publish(c, p, nil, latest)
	report.Result = worker.ActionResultDestroyCompleted
	return bridge.Finish(c, report, worker.ActionResultDestroyFailed, err)
}

func (b *Bridge) publish(
	c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload, data []byte, tags ...string,
) (report worker.ActionResult, _ error) {
	repository, err := b.open(p)
	params, paramsErr := bridge.Params[worker.ApplyParams](p.ExtraParams)
	if err = errors.Join(err, paramsErr); err != nil {
		return report, err
	}
	files, err := compose(p, data)
	if err != nil {
		return report, err
	}
	var left string
	if len(files.left) > 0 {
		left = fmt.Sprintf("\nThese are marked not to be pruned, and are yours to delete: %s.", bridge.List(files.left, ", "))
	}
	if p.DryRun {
		return bridge.Outcome("", "Would publish %d bytes as %s:%s.%s", len(files.unit), repository.Reference, latest, left), nil
	}
	ctx, cancel := bridge.Bounded(c, params)
	defer cancel()
	manifest, err := push(ctx, repository, p, files)
	for i := 0; err == nil && i < len(tags); i++ {
		// A registry has no lock, so this narrows the moment for a stale worker, and no more.
		if err = bridge.Progress(c, worker.ActionResult{}); err == nil {
			err = repository.Tag(ctx, manifest, tags[i])
		}
	}
	if err != nil {
		return report, fmt.Errorf("publish %s: %w", repository.Reference, err)
	}
	report = bridge.Outcome("", "Published %s:%s@%s.%s", repository.Reference, latest, manifest.Digest, left)
	report.LiveData, report.LiveState = files.unit, fmt.Appendf(nil, `{"digest":%q}`, manifest.Digest)
	return report, nil
}

func (b *Bridge) Refresh(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	params, paramsErr := bridge.Params[worker.RefreshParams](p.ExtraParams)
	published, markErr := marked(bridge.Title(p), params.BaseRevisionData)
	data, err := b.pull(c.Context(), p)
	report := bridge.Outcome(worker.ActionResultRefreshAndNoDrift, "Nothing has drifted.")
	if errors.Is(err, errdef.ErrNotFound) {
		report, err = bridge.Outcome(worker.ActionResultRefreshAndDrifted, "The artifact is gone."), nil
	} else if !bytes.Equal(data, published) && !bytes.Equal(data, params.BaseRevisionData) {
		report = bridge.Outcome(worker.ActionResultRefreshAndDrifted, "The tag %s has other content.", latest)
		report.Data = data
	}
	report.LiveData = data
	return bridge.Finish(c, report, worker.ActionResultRefreshFailed, errors.Join(err, paramsErr, markErr))
}

func (b *Bridge) Import(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) (err error) {
	report := bridge.Outcome(worker.ActionResultImportCompleted, "Read the tag %s.", latest)
	report.Data, err = b.pull(c.Context(), p)
	report.LiveData = report.Data
	return bridge.Finish(c, report, worker.ActionResultImportFailed, err)
}

// Finalize implements [worker.BridgeWorker]. The bridge keeps no record.
func (*Bridge) Finalize(worker.BridgeWorkerContext, worker.BridgeWorkerPayload) error { return nil }
