package deploy

import (
	"context"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/whole"
)

// Drift is how the members differ from their own records.
type Drift struct {
	// Drifted counts those that do.
	Drifted int           `json:"drifted"`
	Members []MemberDrift `json:"clusters"`
}

// MemberDrift has either Drift or Error.
type MemberDrift struct {
	Member
	Drift *ReleaseDrift `json:"drift,omitempty"`
	Error string        `json:"error,omitempty"`
}

// Drift needs no source, and no home. What some of a fleet's members show comes with the errors of the others.
func (d *Deployment) Drift(ctx context.Context) (*Drift, error) {
	if d.Direct() {
		own, err := onLone(ctx, d, whole.Drift, whole.None{}, func(rel *kube.Release) (*ReleaseDrift, error) { return rel.Drift(ctx) })
		if err != nil {
			return nil, err
		}
		return &Drift{Drifted: min(len(own.Objects), 1), Members: []MemberDrift{{Member: d.member(0), Drift: own}}}, nil
	}
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if f == nil {
		return nil, err
	}
	drift := &Drift{Members: make([]MemberDrift, len(f.members))}
	errs := f.onAnswering(result, func(i int, m *slot) (err error) {
		if f.concerns(i) && (f.stack == nil || m.Record().Installed) {
			drift.Members[i].Drift, err = m.Drift(ctx)
		}
		return err
	})
	for i, err := range errs {
		m := &drift.Members[i]
		if !f.concerns(i) {
			errs[i] = nil
		}
		m.Member, m.Error = f.places[i], textOf(errs[i])
		if err == nil && m.Drift != nil && len(m.Drift.Objects) > 0 {
			drift.Drifted++
		}
	}
	drift.Members = slices.DeleteFunc(drift.Members, func(m MemberDrift) bool { return m.Drift == nil && m.Error == "" })
	if f.stack != nil && len(drift.Members) == 0 {
		return nil, f.notFound()
	}
	return drift, f.failures(errs)
}
