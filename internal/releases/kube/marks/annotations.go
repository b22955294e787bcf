// Package marks has the labels and annotations that mean something to a release: those that
// users write, by hand or by rules, those of Helm and Argo CD, and the stamp. It sends no request.
package marks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// What users write on an object.
const (
	AnnotationDependsOn    = "lockstep.dev/depends-on"
	AnnotationReclaim      = "lockstep.dev/reclaim"
	AnnotationWait         = "lockstep.dev/wait"
	AnnotationReplace      = "lockstep.dev/replace"
	AnnotationIgnore       = "lockstep.dev/ignore-fields"
	AnnotationIrreversible = "lockstep.dev/irreversible"
	annotationTimeout      = health.AnnotationTimeout
	// AnnotationIgnoreManagers names field managers, whose fields are ignored.
	AnnotationIgnoreManagers = "lockstep.dev/ignore-managers"
	// annotationAllowMask is for an object whose own text looks like a mask.
	annotationAllowMask = "lockstep.dev/allow-mask"
)

// annotationValues lists our annotations, with their values if those are fixed.
var annotationValues = map[string][]string{
	AnnotationReclaim:   {string(release.ReclaimRetain), string(release.ReclaimDelete)},
	AnnotationWait:      {"true", "false"},
	annotationAllowMask: {"true", "false"},
	AnnotationReplace:   {"true", "false"}, AnnotationIrreversible: {"true", "false"},
	AnnotationIgnore: nil, AnnotationIgnoreManagers: nil, AnnotationHookRun: nil, annotationTimeout: nil,
	health.AnnotationHealthy: nil, health.AnnotationFailed: nil, health.AnnotationStuck: nil, health.AnnotationProgressing: nil,
	health.AnnotationSuspended: nil, health.AnnotationMessage: nil, health.AnnotationGeneration: nil,
	health.AnnotationReportsStatus: {"true", "false"},
	AnnotationDependsOn:            nil, AnnotationToken: nil, "lockstep.dev/sandbox": nil,
	AnnotationLease: nil, "lockstep.dev/guard": {"true", "false"}, "lockstep.dev/handoff-waits": {"true", "false"},
}

func CheckAnnotation(key, value string) error {
	allowed, known := annotationValues[key]
	// A misspelt one would silently protect or order nothing.
	if strings.HasPrefix(key, "lockstep.dev/") && !known {
		return fmt.Errorf("annotation %.80s is not one of Lockstep's; check its spelling", key)
	}
	if allowed != nil && !slices.Contains(allowed, value) {
		return fmt.Errorf("annotation %s is %.40q; it must be %q or %q", key, value, allowed[0], allowed[1])
	}
	var err error
	switch key {
	case annotationTimeout:
		if timeout, err := time.ParseDuration(value); err != nil || timeout <= 0 {
			return fmt.Errorf(`annotation %s is %.40q; it must be a positive duration, such as "90s" or "20m"`, key, value)
		}
	case AnnotationIgnore:
		_, err = object.ParsePaths(value)
	case AnnotationIgnoreManagers:
		if slices.Contains(Managers(value), FieldManager) {
			err = fmt.Errorf("with %s among them, no field would ever change; name only other managers", FieldManager)
		}
	default:
		err = health.CheckAnnotation(key, value)
	}
	if err != nil {
		return fmt.Errorf("annotation %s: %w", key, err)
	}
	return nil
}

// Managers splits a list of field managers, whose names may have spaces in them.
func Managers(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// MaskFaults finds the masks in a source that was made from Lockstep's own output.
func MaskFaults(objects []manifest.Object) (faults textfile.Faults) {
	for _, o := range objects {
		if !redact.MayHoldMask(o.JSON) || o.Annotations[annotationAllowMask] == "true" {
			continue
		}
		for _, path := range redact.Masks(object.Decoded(o.JSON)) {
			faults = append(faults, textfile.Fault{File: o.File, Line: o.Line, Object: o.Kind + " " + o.Name + o.GenerateName,
				Remedy: remedy.Reveal,
				Cause: fmt.Sprintf(`%s has %s in place of a secret; %s, or annotate the object with %s: "true" if that text is meant`,
					path, redact.Mask, remedy.Reveal, annotationAllowMask)})
		}
	}
	return faults
}

// Hooks are declared as they are for Helm, or for Argo CD.
const (
	AnnotationHook       = manifest.HookAnnotation
	annotationHookWeight = "helm.sh/hook-weight"
	AnnotationHookDelete = "helm.sh/hook-delete-policy"
	AnnotationKeep       = "helm.sh/resource-policy"

	DeleteBefore    = "before-hook-creation"
	DeleteSucceeded = "hook-succeeded"
	DeleteFailed    = "hook-failed"

	EventInstall  = "install"
	EventUpgrade  = "upgrade"
	EventRollback = "rollback"
	EventDelete   = "delete"
	EventTest     = "test"
)

func Words(list string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
}

// WeightOf is 0 for a weight that is no number, as in Helm. A sync wave is a weight too.
func WeightOf(o *manifest.Object) int {
	if wave, valid := SyncWaveOf(o); valid && (o.IsArgoHook() || o.Annotations[annotationHookWeight] == "") {
		return wave
	}
	weight, _ := strconv.Atoi(o.Annotations[annotationHookWeight])
	return weight
}

// Argo CD's annotations, beside that for hooks.
const (
	AnnotationSyncWave       = "argocd.argoproj.io/sync-wave"
	AnnotationSyncOptions    = "argocd.argoproj.io/sync-options"
	AnnotationArgoHookDelete = "argocd.argoproj.io/hook-delete-policy"
	AnnotationIgnoreHealth   = "argocd.argoproj.io/ignore-healthcheck"
)

var ArgoDeletePolicies = map[string]string{"BeforeHookCreation": DeleteBefore, "HookSucceeded": DeleteSucceeded, "HookFailed": DeleteFailed}

// ArgoList splits a list of Argo CD's, whose entries are case-sensitive.
func ArgoList(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// SyncWaveOf is 0 for a wave that is no number, as in Argo CD.
func SyncWaveOf(o *manifest.Object) (wave int, valid bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(o.Annotations[AnnotationSyncWave]), 10, 32)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

func ForcesSync(options string) bool { return slices.Contains(ArgoList(options), "Force=true") }
