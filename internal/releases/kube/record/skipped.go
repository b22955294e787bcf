package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
)

// Skipped is a row of changes that a release has not had. A chart that reuses values gets those that they would have left.
type Skipped struct {
	// Over is the revision that the first would have followed, or one of the constants.
	Over int
	// Sources are oldest first.
	Sources []func(context.Context) (manifest.Rendered, error)
}

// What the skipped changes would have followed.
const (
	OverInPlace = 0
	OverNothing = -1
	OverUnknown = -2
)

var errValuesUnknown = errors.New("it reuses the values of a change that this cluster has missed, and that is no longer at hand; " +
	"apply again, with those values")

type renderer = func(context.Context, manifest.Basis) (manifest.Rendered, error)

// after looks at the skipped changes only for a chart that asks for their values, or that fails, as it may without them.
func (s *Store) after(skipped Skipped, render renderer) renderer {
	return func(ctx context.Context, basis manifest.Basis) (manifest.Rendered, error) {
		alone, err := render(ctx, basis)
		if err == nil && !alone.ReusesValues || len(skipped.Sources) == 0 && skipped.Over == OverInPlace {
			return alone, err
		}
		before, unknown := s.leftBy(ctx, skipped, basis)
		if unknown != nil {
			return manifest.Rendered{}, cmp.Or(err, unknown)
		}
		basis.Values, basis.Chart, basis.Inherited = before.Values, before.Chart, true
		basis.Sensitive = slices.Concat(basis.Sensitive, before.Sensitive)
		return render(ctx, basis)
	}
}

// leftBy returns what would be in place after the skipped changes.
func (s *Store) leftBy(ctx context.Context, skipped Skipped, basis manifest.Basis) (manifest.Rendered, error) {
	switch last := len(skipped.Sources) - 1; {
	case last >= 0:
		in, err := skipped.Sources[last](ctx)
		if err != nil || in.Render == nil {
			return in, err
		}
		return s.after(Skipped{skipped.Over, skipped.Sources[:last]}, in.Render)(ctx, basis)
	case skipped.Over == OverNothing:
		return manifest.Rendered{}, nil
	case skipped.Over < 0:
		return manifest.Rendered{}, errValuesUnknown
	}
	in, err := s.Input(ctx, skipped.Over)
	if err != nil {
		return manifest.Rendered{}, fmt.Errorf("read the values that it reuses: %w", err)
	}
	return in.Rendered, nil
}
