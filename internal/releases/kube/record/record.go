// Package record reads a release's stored revisions as inputs, and says which is in place.
// It learns their secrets as it goes, and hides those in all that is shown or stored.
package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/state"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Store is the stored state of one release, and the secrets of the inputs that it has come across.
type Store struct {
	*state.Store
	Owner   release.OwnedBy
	Wording remedy.Wording

	mu sync.Mutex
	// inputs are by revision. Their redactor is made only when there is something to hide.
	inputs   map[int]Input
	redactor *redact.Redactor
	// unreadable is set once a revision could not be read, whose secrets are thus unknown.
	unreadable atomic.Bool
	blind      bool
}

// New sends no request.
func New(c *client.Client, owner release.OwnedBy, keep state.Retention, wording remedy.Wording) *Store {
	return &Store{Store: state.New(c, owner.Namespace, owner.Release, keep), Owner: owner, Wording: wording, inputs: map[int]Input{}}
}

// Remedy makes an action one for this release.
func (s *Store) Remedy(action remedy.Action, detail ...any) remedy.Remedy {
	return remedy.Remedy{Action: action, Release: s.Owner.Release, Namespace: s.Owner.Namespace, Detail: fmt.Sprint(detail...)}
}

// InPlace returns the revision whose objects should be in the cluster, or 0. A
// failure that was not reverted is what its author wants to be there.
func (s *Store) InPlace() int {
	latest := s.Latest()
	if latest == nil {
		return 0
	} else if latest.Deployed != 0 {
		return latest.Deployed
	}
	for _, rel := range slices.Backward(s.History()) {
		switch {
		case rel.Reverted || rel.Status == release.StatusPending || rel.Status == release.StatusOvertaken ||
			rel.Status == release.StatusFailed && rel.Operation.Removes():
		case rel.Operation.Removes() || rel.Operation == release.OperationImport:
			return 0
		default:
			return rel.Revision
		}
	}
	return 0
}

func (s *Store) NothingInPlace() error {
	return s.Wording.Errorf("release %s has no revision in place; see %s", s.Owner.Release, s.Remedy(remedy.History))
}

// SummaryOf returns nil for a revision that is not in the history.
func (s *Store) SummaryOf(revision int) *release.Release {
	for _, rel := range s.History() {
		if rel.Revision == revision {
			return &rel
		}
	}
	return nil
}

// Input returns the input that made a revision, and says what to do if that is lost.
func (s *Store) Input(ctx context.Context, revision int) (Input, error) {
	rel, err := s.Revision(ctx, revision)
	switch {
	case err == nil:
		return s.InputOf(rel)
	case !errors.Is(err, state.ErrDamaged):
		return Input{}, s.Wording.Error(err)
	case revision == s.InPlace():
		return Input{}, s.SourceLost(err)
	}
	return Input{}, s.Wording.Errorf("revision %d cannot be read: %w; apply its source, or choose another from %s",
		revision, err, s.Remedy(remedy.History))
}

// InputOf also notes the revision's secrets.
func (s *Store) InputOf(rel *release.Release) (Input, error) {
	in, err := recordedInput(rel)
	if err == nil {
		s.note(rel.Revision, in)
	}
	return in, err
}

func (s *Store) SourceLost(damage error) error {
	return s.Wording.Errorf("%w; %s mends it", damage, s.Remedy(remedy.Mend))
}

// CheckInPlace reports a revision in place whose content is lost, which no recovery mends.
func (s *Store) CheckInPlace(ctx context.Context) error {
	if !s.Latest().Installed() || s.InPlace() == 0 {
		return nil
	}
	if err := s.CheckContent(ctx, s.InPlace()); errors.Is(err, state.ErrDamaged) {
		return err
	}
	return nil
}

// Render makes the real input, if that depends on the record, and notes its secrets.
func (s *Store) Render(ctx context.Context, in Input) (_ Input, err error) {
	if in.Render != nil {
		if in.Skipped != nil {
			in.Render = s.after(*in.Skipped, in.Render)
		}
		if in, err = s.renderOnBasis(ctx, in); err != nil {
			return in, s.Wording.Error(err)
		}
	}
	s.note(ofSource, in)
	return in, nil
}

func (s *Store) renderOnBasis(ctx context.Context, in Input) (Input, error) {
	basis := manifest.Basis{Namespace: s.Owner.Namespace, Revision: 1, View: marks.AsUnderHelm}
	if latest := s.Latest(); latest != nil {
		basis.Revision, basis.Upgrade = latest.Revision+1, latest.Installed()
	}
	revision := s.InPlace()
	if revision == 0 {
		return in.render(ctx, basis)
	}
	rel, err := s.Revision(ctx, revision)
	if errors.Is(err, state.ErrDamaged) {
		damage := err
		rel, err = s.LostValues(ctx, revision)
		if rel == nil && err == nil {
			return s.renderWithoutValues(ctx, in, basis, damage)
		}
	}
	if err != nil {
		return Input{}, err
	}
	shown := marks.ShownMarks{}
	basis.Values, basis.Chart, basis.View = rel.Values, rel.Attachments[attachedChart], shown.AsUnderHelm
	basis.InputDigest = rel.InputDigest
	_ = json.Unmarshal(rel.Attachments[attachedSensitive], &basis.Sensitive)
	in, err = in.render(ctx, basis)
	if err != nil || in.InputDigest != rel.InputDigest || in.Digest != rel.RenderedDigest {
		// This spares the plan a second reading of the old side's secrets.
		if previous, unread := s.InputOf(rel); unread == nil && err == nil {
			in.KeepSecretsOf(previous)
		}
		s.RedactError(&err)
	}
	if len(shown) > 0 && in.InputDigest == rel.InputDigest {
		in.Objects = shown.Uncopy(in.Objects, rel)
	}
	return in, err
}

// renderWithoutValues does not let a chart's defaults silently replace values that are lost.
func (s *Store) renderWithoutValues(ctx context.Context, in Input, basis manifest.Basis, damage error) (Input, error) {
	in, err := in.render(ctx, basis)
	if err == nil && in.ReusesValues && basis.Upgrade && in.InputDigest != s.SummaryOf(s.InPlace()).InputDigest {
		return Input{}, s.Wording.Errorf("%w, so its values cannot be reused; %s", damage, remedy.ReplaceValues)
	}
	return in, err
}
