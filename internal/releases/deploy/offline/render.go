// Package offline is what deploy can do with no record and no write: it reads what a stack's file says of its
// releases, renders sources, here or on a target, and judges objects that are in hand.
//
// It may import what deploy may, and not deploy.
package offline

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// RenderOptions say which objects of a source are wanted, and for what.
type RenderOptions struct {
	Namespace string
	// Upgrade renders a chart as for an upgrade.
	Upgrade                         bool
	HideSecrets, NoHooks, SkipTests bool
	// Only has patterns of the files or templates whose objects are wanted.
	Only []string
	// These are for a stack, whose sources take no flags.
	KubeVersion string
	APIVersions []string
	// Config, if set, is the cluster that a stack's charts and references read.
	Config *rest.Config
	// Each, if set, is given each of a stack's renderings, secrets and all, or its error. That then does not stop the rest.
	Each func(release.OwnedBy, manifest.Rendered, error)
	// outlook has what the releases that this one needs have made, and unhidden hears what this one makes.
	outlook  manifest.Outlook
	unhidden func(manifest.Rendered)
	// finder is set on a worker.
	finder *finder
}

// Render gives a source's objects as a first revision would have them, and reads no record. Warnings may come with an error.
func Render(ctx context.Context, in manifest.Rendered, o RenderOptions) (_ []manifest.Object, warnings []string, err error) {
	if in.Render != nil {
		view := func(m object.Map) bool {
			visible := marks.AsUnderHelm(m)
			if visible {
				o.finder.lookedUp(m)
			}
			return visible
		}
		in, err = in.Render(ctx, manifest.Basis{Namespace: o.Namespace, Revision: 1, Upgrade: o.Upgrade, View: view, Outlook: o.outlook})
		if err != nil {
			return nil, nil, err
		}
	}
	o.finder.rendered(in)
	secrets := sync.OnceValue(func() *redact.Redactor { return in.Redactor() })
	for _, warning := range in.Warnings {
		warnings = append(warnings, secrets().Text(warning))
	}
	if len(in.Faults) > 0 {
		return nil, warnings, in.Faults
	}
	for _, pattern := range o.Only {
		if !slices.ContainsFunc(in.Objects, func(object manifest.Object) bool { return comesFrom(object, pattern) }) {
			return nil, warnings, fmt.Errorf("no object comes from %s", pattern)
		}
	}
	if o.unhidden != nil {
		o.unhidden(in)
	}
	if o.HideSecrets {
		in.Objects = Redacted(in.Objects, secrets())
	}
	return slices.DeleteFunc(in.Objects, func(object manifest.Object) bool {
		return object.IsHook() && (o.NoHooks || o.SkipTests && slices.Contains(object.HookEvents(), "test")) ||
			len(o.Only) > 0 && !slices.ContainsFunc(o.Only, func(pattern string) bool { return comesFrom(object, pattern) })
	}), warnings, nil
}

// comesFrom matches a pattern that may leave out the chart's name.
func comesFrom(o manifest.Object, pattern string) bool {
	_, inChart, _ := strings.Cut(o.File, "/")
	whole, _ := path.Match(pattern, o.File)
	part, _ := path.Match(pattern, inChart)
	return whole || part || strings.HasSuffix(o.File, "/"+pattern)
}

// Redacted returns copies of the objects without secrets.
func Redacted(objects []manifest.Object, secrets *redact.Redactor) []manifest.Object {
	objects = slices.Clone(objects)
	for i, o := range objects {
		// What was rendered or recorded is JSON.
		m, _ := object.Decode(o.JSON)
		objects[i].JSON = object.Encode(secrets.Object(m))
	}
	return objects
}
