package offline

import (
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

// Judged is an object with the verdict that an apply would give it.
type Judged struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Namespace  string       `json:"namespace,omitempty"`
	Name       string       `json:"name"`
	State      health.State `json:"state"`
	Message    string       `json:"message"`
	Rule       string       `json:"rule"`
}

// Judge judges objects by their status, and needs no cluster.
func Judge(objects []manifest.Object, noBuiltInRules bool) ([]Judged, error) {
	judge := health.Judge{NoBuiltInRules: noBuiltInRules}
	secrets := manifest.Rendered{Objects: objects}.Redactor()
	judged := make([]Judged, len(objects))
	for i, o := range objects {
		m, err := object.Decode(o.JSON)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Place(), err)
		}
		report := health.Report{State: health.Unverified, Message: "it has no apiVersion"}
		if o.APIVersion != "" {
			report = judge.Of(m)
		}
		judged[i] = Judged{o.APIVersion, o.Kind, o.Namespace, o.Name, report.State, secrets.Text(report.Message), report.Rule}
	}
	return judged, nil
}

// BuiltInRules returns the built-in rules of a kind or a group, or all of them, as rules files.
func BuiltInRules(subject string) []health.RulesFile { return health.BuiltInRules(subject) }

// ReadRules reads rules files, of which a later one wins.
func ReadRules(paths []string) (marks.Rules, error) { return marks.ReadRules(paths) }
