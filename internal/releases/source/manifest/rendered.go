package manifest

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// Rendered is what a source gives a release.
type Rendered struct {
	// Objects are in source order, and include the hooks.
	Objects []Object
	// Faults are those that rendering found. They are reported together with
	// the cluster's, and nothing is changed.
	Faults   textfile.Faults
	Warnings []string
	// EmptyFiles may be what a failed command left.
	EmptyFiles []string `json:",omitempty"`
	Source     release.ReleaseSource
	Package    release.RunesetManifest
	Values     map[string]any
	// Digest covers the objects' content, but not their order or spelling.
	Digest string

	// Chart holds a chart's metadata and default values, and InputDigest covers
	// its files and the user's values.
	Chart       json.RawMessage
	InputDigest string
	Notes       string
	// Sensitive lists the secrets that the objects and values do not show to be such, as [redact.At] gives them.
	Sensitive []string

	// Render is set for a chart, in place of all the above. It is called for each
	// plan, since a chart's output depends on the release's record.
	Render func(context.Context, Basis) (Rendered, error) `json:"-"`
	// ReusesValues is set by Render if the values of the revision in place would play a part.
	ReusesValues bool `json:"-"`
}

// Basis is what a chart needs to know of the release.
type Basis struct {
	Namespace string
	Revision  int
	Upgrade   bool
	// These are those of the revision in place, if there is one.
	Values      map[string]any
	Chart       json.RawMessage
	Sensitive   []string
	InputDigest string
	// Inherited is set if the values are those of a change that was skipped. They count even where nothing is installed.
	Inherited bool

	// View, if set, may change each object that lookup finds, and hides one by returning false.
	View    func(object map[string]any) (visible bool)
	Outlook Outlook
}

// Outlook is what a stack tells a chart of its cluster.
type Outlook struct {
	// Kinds has each "group/version/Kind" that the releases which the chart needs will have served,
	// and each "group/version" whose kinds are not known yet.
	Kinds []string
	// Objects, if set, returns copies of those of a kind that they are about to write.
	Objects func(group, kind string) []map[string]any
	// Manager is the field manager that they write as.
	Manager string
	// Shared, if set, holds what one chart has discovered of the cluster, for the next.
	Shared *sync.Map
}

// Redactor returns what hides the secrets of the objects and values.
func (in Rendered) Redactor() *redact.Redactor {
	r := redact.New()
	in.AddSecretsTo(r)
	return r
}

// AddSecretsTo is Redactor for a redactor that serves several renderings.
func (in Rendered) AddSecretsTo(r *redact.Redactor) {
	var secrets []object.Map
	for _, o := range in.Objects {
		r.Public(o.Name, o.Namespace, o.Kind, o.APIVersion)
		if strings.EqualFold(o.Kind, "Secret") {
			secret, _ := object.Decode(o.JSON) // What was rendered or recorded is JSON.
			secrets = append(secrets, secret)
		}
	}
	r.AddSecrets(secrets...).Add(in.Sensitive...)
	var defaults object.Map
	if len(secrets) > 0 {
		defaults = in.Defaults()
	}
	r.AddValues(in.Values, defaults, secrets, in.Sensitive)
}

// Defaults returns a chart's own values, or nil.
func (in Rendered) Defaults() object.Map {
	var chart struct{ Values object.Map }
	// A damaged description has none.
	_ = json.Unmarshal(in.Chart, &chart)
	return chart.Values
}
