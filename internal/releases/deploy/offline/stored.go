package offline

import (
	"encoding/json"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// StoredOf presents a revision's input. Unless its secrets are to be shown, no part of the result has one.
func StoredOf(summary release.Release, in record.Input, showSecrets bool) *whole.Stored {
	var secrets *redact.Redactor
	shown := in.Objects
	if !showSecrets {
		secrets = in.Redactor()
		secrets.Public(summary.Name, summary.Namespace)
		shown = Redacted(in.Objects, secrets)
	}
	var chart struct{ Metadata json.RawMessage }
	// Only a chart has any.
	_ = json.Unmarshal(in.Chart, &chart)
	values := object.Overlay(object.Map{}, in.Values)
	s := &whole.Stored{Summary: summary, Metadata: chart.Metadata, Notes: secrets.Text(in.Notes), Values: secrets.Values(values)}
	if defaults := in.Defaults(); defaults != nil {
		values = object.Overlay(defaults, values)
	}
	s.Computed = secrets.Values(values)
	for i, o := range shown {
		// The other fields are not redacted.
		bare := manifest.Object{JSON: o.JSON, File: o.File}
		if in.Objects[i].IsHook() {
			s.Hooks = append(s.Hooks, bare)
		} else {
			s.Objects = append(s.Objects, bare)
		}
	}
	return s
}
