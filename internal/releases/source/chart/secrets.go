package chart

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// Trace returns the secrets among the values of r, which was rendered for t, that its objects
// do not show to be such; see [redact.Trace] and [redact.Converted].
func (c *Chart) Trace(ctx context.Context, r *Rendered, t Target) []string {
	t.SkipSchemaValidation = true
	converted := redact.Converted(r.Values, manifest.Rendered{Chart: r.Info}.Defaults, r.output(true))
	short := redact.Trace(r.Values, r.Source.Sensitive, r.output, func(values map[string]any) (func(bool) redact.Output, error) {
		probe, err := c.Render(ctx, values, t)
		return probe.output, err
	})
	return append(converted, short...)
}

// TraceLookups is [redact.TraceLookups] for r, which was rendered for t.
func (c *Chart) TraceLookups(ctx context.Context, r *Rendered, t Target) []string {
	return redact.TraceLookups(r.lookedUp, r.output, func(change func(object map[string]any)) (redact.Rendering, error) {
		view := t.View
		t.View = func(object map[string]any) bool {
			defer change(object)
			return view == nil || view(object)
		}
		probe, err := c.Render(ctx, r.Values, t)
		return probe.output, err
	})
}

func (r *Rendered) output(onlySecrets bool) redact.Output {
	output := redact.Output{Notes: r.Notes, Conversions: slices.Concat(r.conversions, parsings(r.Values, r.conversions))}
	for _, o := range r.Source.Objects {
		if o.Definition || onlySecrets && o.Kind != "Secret" {
			continue
		}
		var object map[string]any
		if json.Unmarshal(o.JSON, &object) == nil {
			output.Objects = append(output.Objects, object)
		}
	}
	return output
}

// refuseMasks stops the output of `lockstep get values` from replacing a secret.
func refuseMasks(origin string, values map[string]any) error {
	paths := redact.MaskedValues(values)
	if len(paths) == 0 {
		return nil
	}
	return remedy.Errorf("%s: %s stands in place of a secret at %s; %s, or leave the key out and %s",
		origin, redact.Mask, strings.Join(paths, ", "), remedy.RevealValue, remedy.ReuseValues)
}
