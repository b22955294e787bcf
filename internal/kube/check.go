package kube

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/release"
)

// checkObject reads our annotations, and finds what the server would accept
// and Lockstep would misread.
func checkObject(it *item) string {
	if it.ref.Namespace != "" {
		if err := validateNamespace(it.ref.Namespace); err != nil {
			return err.Error()
		}
	}
	prefix, _, dotted := strings.Cut(it.ref.Name, ".")
	if kindOf(it.ref) == "Secret" && slices.Contains([]string{"lockstep-head", "lockstep-chunk", "lockstep-fleet"}, prefix) && dotted {
		return "its name is reserved for Lockstep's own records"
	}
	for _, key := range slices.Sorted(maps.Keys(it.source.Annotations)) {
		allowed, known := annotationValues[key]
		if value := it.source.Annotations[key]; allowed != nil && !slices.Contains(allowed, value) {
			return fmt.Sprintf("annotation %s is %.40q; it must be %q or %q", key, value, allowed[0], allowed[1])
		}
		var err error
		switch value := it.source.Annotations[key]; key {
		case health.AnnotationHealthy, health.AnnotationFailed:
			err = health.CheckRule(value)
		case annotationIgnore:
			it.ignored, err = object.ParsePaths(value)
		}
		if err != nil {
			return fmt.Sprintf("annotation %s: %v", key, err)
		}
		// A misspelt one would silently protect or order nothing.
		if strings.HasPrefix(key, "lockstep.dev/") && !known {
			return fmt.Sprintf("annotation %.80s is not one of Lockstep's; check its spelling", key)
		}
	}
	return ""
}

// annotationValues lists our annotations, with their values if those are fixed.
var annotationValues = map[string][]string{
	annotationReclaim: {string(release.ReclaimRetain), string(release.ReclaimDelete)},
	annotationWait:    {"true", "false"},
	annotationReplace: {"true", "false"}, annotationIrreversible: {"true", "false"},
	annotationIgnore: nil, annotationHookRun: nil, health.AnnotationHealthy: nil, health.AnnotationFailed: nil,
	annotationDependsOn: nil, annotationToken: nil, "lockstep.dev/sandbox": nil,
	annotationLease: nil, "lockstep.dev/guard": {"true", "false"},
}
