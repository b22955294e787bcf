// Package tofu is the bridge that runs OpenTofu. A unit is a root module, and its
// state is the unit's live state. It may import bridge, worker and document.
package tofu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/worker"
)

const noUndo = "What OpenTofu changes cannot be undone: a failure or an aborted rollout leaves it in place."

// Bridge runs the tofu that is on PATH, with the worker's environment.
type Bridge struct {
	bridge.Checks
	Targets []string
	// Dir holds a folder for each unit.
	Dir string
}

func (b *Bridge) Info(worker.InfoOptions) worker.BridgeWorkerInfo {
	kind := &worker.ConfigType{ProviderType: worker.ProviderOpenTofu, ToolchainType: worker.ToolchainOpenTofuHCL,
		LiveStateType: worker.ToolchainJSON, Undo: worker.UndoNever}
	for _, name := range b.Targets {
		kind.AvailableTargets = append(kind.AvailableTargets, worker.Target{Name: name})
	}
	return worker.BridgeWorkerInfo{SupportedConfigTypes: []*worker.ConfigType{kind}}
}

func (b *Bridge) run(
	c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload, data []byte, failed worker.ActionResultType,
	do func(*module) (worker.ActionResult, error),
) error {
	var report worker.ActionResult
	params, err := bridge.Params[worker.ApplyParams](p.ExtraParams)
	ctx, cancel := bridge.Bounded(c, params)
	defer cancel()
	m := &module{ctx: ctx, dir: filepath.Join(b.Dir, p.UnitID.String()), title: bridge.Title(p), secret: p.Secret}
	if !slices.Contains(b.Targets, p.TargetSlug) {
		err = bridge.NoTarget(p)
	}
	if err == nil {
		err = m.prepare(data, p.LiveState)
	}
	if err == nil {
		err = bridge.Progress(c, worker.ActionResult{})
	}
	if err == nil {
		report, err = do(m)
		// A failure too has changed the state.
		if !p.DryRun {
			m.readState()
			report.LiveState = m.liveState()
		}
	}
	return bridge.Finish(c, report, failed, err)
}

func (b *Bridge) change(
	c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload, done, failed worker.ActionResultType, flags ...string,
) error {
	return b.run(c, p, p.Data, failed, func(m *module) (worker.ActionResult, error) {
		var out output
		var err error
		if p.DryRun {
			out, err = m.tofu(append([]string{"plan"}, flags...)...)
		} else {
			out, err = apply(c, p, m, flags)
		}
		return bridge.Outcome(done, "%s", bridge.Lines(bridge.List(out.changes, "\n"), out.summary, noUndo)), err
	})
}

func apply(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload, m *module, flags []string) (output, error) {
	if m.notes.Operation != "" && p.UnitAnnotations[annotationAbandon] == m.notes.Operation {
		m.notes.Unsaved = nil
	}
	if err := m.importUnsaved(); err != nil {
		return output{}, err
	}
	m.notes.Operation = p.QueuedOperationID.String()
	// If the hub has given the operation to another, this also interrupts the run.
	m.save = func() { _ = bridge.Progress(c, worker.ActionResult{LiveState: m.liveState()}) }
	out, err := m.tofu(append([]string{"apply", "-auto-approve"}, flags...)...)
	if err != nil {
		return out, errors.New(bridge.Lines(err.Error(), noUndo))
	}
	m.notes.Unsaved, m.notes.Operation = nil, ""
	return out, nil
}

func (b *Bridge) Apply(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	if strings.TrimSpace(string(p.Data)) == "" {
		return bridge.ErrEmpty
	}
	return b.change(c, p, worker.ActionResultApplyCompleted, worker.ActionResultApplyFailed)
}

func (b *Bridge) Destroy(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	return b.change(c, p, worker.ActionResultDestroyCompleted, worker.ActionResultDestroyFailed, "-destroy")
}

// Refresh implements [worker.BridgeWorker]. Expressions cannot be worked out from
// their results, so drift is reported, and the data stays.
func (b *Bridge) Refresh(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	params, err := bridge.Params[worker.RefreshParams](p.ExtraParams)
	if err != nil {
		return err
	}
	return b.run(c, p, params.BaseRevisionData, worker.ActionResultRefreshFailed, func(m *module) (worker.ActionResult, error) {
		out, err := m.tofu("plan")
		if len(out.changes) == 0 {
			return bridge.Outcome(worker.ActionResultRefreshAndNoDrift, "Nothing has drifted."), err
		}
		report := bridge.Outcome(worker.ActionResultRefreshAndDrifted, "%s\nThis cannot be written back as HCL; apply to repair it.",
			bridge.List(out.changes, "\n"))
		report.Data = params.BaseRevisionData
		return report, err
	})
}

var importSpec = regexp.MustCompile(`^([\w-]+\.[\w-]+)=([[:print:]]+)$`)

// Import implements [worker.BridgeWorker]. It adds import blocks, and the resources
// that OpenTofu writes for them. The next apply takes them into the state.
func (b *Bridge) Import(c worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	params, err := bridge.Params[worker.ImportParams](p.ExtraParams)
	if err != nil || len(params.Resources) == 0 || slices.ContainsFunc(params.Resources, func(r string) bool {
		return !importSpec.MatchString(r)
	}) {
		return errors.Join(err, errors.New("name each resource to import as TYPE.NAME=ID"))
	}
	data := slices.Clone(p.Data)
	for _, resource := range params.Resources {
		address, id, _ := strings.Cut(resource, "=")
		data = fmt.Appendf(data, "\nimport {\n  to = %s\n  id = %q\n}\n", address, strings.NewReplacer("${", "$${", "%{", "%%{").Replace(id))
	}
	return b.run(c, p, data, worker.ActionResultImportFailed, func(m *module) (worker.ActionResult, error) {
		out, err := m.tofu("plan", "-generate-config-out="+generatedFile)
		generated, _ := os.ReadFile(filepath.Join(m.dir, generatedFile))
		report := bridge.Outcome(worker.ActionResultImportCompleted, "%s", out.summary)
		report.Data = slices.Concat(data, []byte("\n"), generated)
		return report, err
	})
}

func (b *Bridge) Finalize(_ worker.BridgeWorkerContext, p worker.BridgeWorkerPayload) error {
	if p.DryRun {
		return nil
	}
	return os.RemoveAll(filepath.Join(b.Dir, p.UnitID.String()))
}
