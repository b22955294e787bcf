package deploy

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// The calls here know one cluster at a time, since they are no part of a transaction across several.

// Test runs the test hooks of the revision in place that pass the filter, until one fails. With logs, those that pass have theirs too.
func (d *Deployment) Test(ctx context.Context, filter func(name string) bool, logs bool) ([]TestResult, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	return rel.Test(ctx, filter, logs)
}

// Eject hands a chart's release back to Helm, with its history.
func (d *Deployment) Eject(ctx context.Context) (*Outcome, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	return d.runDirect(ctx, rel, rel.Eject)
}

// Compare is Drift for any input, recorded or not, and gives whole objects, with their secrets.
func (d *Deployment) Compare(ctx context.Context, in Input) ([]Comparison, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	return rel.Compare(ctx, in)
}

// Forget drops the release's history, and leaves its objects as they are.
func (d *Deployment) Forget(ctx context.Context) error {
	rel, err := d.only()
	if err != nil {
		return err
	}
	return rel.Forget(ctx)
}

// Stored is what a revision was made from.
type Stored struct {
	Summary release.Release
	// Chart holds a chart's metadata and default values.
	Chart json.RawMessage

	input Input
	// secrets is nil if they are to be shown.
	secrets *redact.Redactor
}

// Get reads a revision of a lone cluster; 0 means the one in place.
func (d *Deployment) Get(ctx context.Context, revision int, showSecrets bool) (*Stored, error) {
	rel, err := d.only()
	if err != nil {
		return nil, err
	}
	in, err := rel.Get(ctx, revision)
	if err != nil {
		return nil, err
	}
	s := &Stored{Summary: rel.SummaryOf(ctx, revision), Chart: in.Chart, input: in}
	if !showSecrets {
		s.secrets = in.Redactor()
		s.secrets.Public(s.Summary.Name, s.Summary.Namespace)
	}
	return s, nil
}

// Objects returns the hooks, or all but the hooks.
func (s *Stored) Objects(hooks bool) []manifest.Object {
	objects := slices.DeleteFunc(slices.Clone(s.input.Objects), func(o manifest.Object) bool { return o.IsHook() != hooks })
	if s.secrets == nil {
		return objects
	}
	return offline.Redacted(objects, s.secrets)
}

// Notes returns the chart's.
func (s *Stored) Notes() string { return s.secrets.Text(s.input.Notes) }

// Values returns those that were given.
func (s *Stored) Values(withDefaults bool) object.Map {
	values := object.Overlay(object.Map{}, s.input.Values)
	if defaults := s.input.Defaults(); withDefaults && defaults != nil {
		values = object.Overlay(defaults, values)
	}
	return s.secrets.Values(values)
}

// Participant is for a lone cluster in a rollout whose coordinator is elsewhere.
func (d *Deployment) Participant() member.Participant {
	return member.Participant{Open: d.only, Cluster: d.Clusters[0].Name}
}
