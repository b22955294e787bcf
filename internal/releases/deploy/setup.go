package deploy

import (
	"context"
	"reflect"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// keepSetup takes a member's pace from its options, and the rest from the file alone: one apply's leave to adopt is not the next's.
func (f *fleet) keepSetup(change *releases.Change) {
	setup := &releases.Setup{Tolerate: change.Tolerate, History: change.History}
	for _, wave := range change.Waves {
		setup.Waves = append(setup.Waves, wave.Ungated())
	}
	change.Setup, change.SettingsOf = setup, map[string]int{}
	for i, m := range f.members {
		own := m.pace
		if f.stack != nil && f.stack.places[i].wanted != nil {
			own = own.Over(f.stack.places[i].wanted.Settings)
		}
		at := slices.IndexFunc(setup.Settings, func(s releases.Settings) bool { return reflect.DeepEqual(s, own) })
		if at < 0 {
			at, setup.Settings = len(setup.Settings), append(setup.Settings, own)
		}
		change.SettingsOf[m.Name()] = at
	}
}

func paceOf(o Options) releases.Settings {
	return releases.Settings{Timeout: given(o.Timeout), Grace: given(o.Grace), Settle: given(o.Settle), History: given(o.History),
		Concurrency: given(o.Concurrency)}
}

func given[T int | ~int64](option T) *T {
	if option == 0 {
		return nil
	}
	return &option
}

// Recall returns the ledger as it is stored, and the IDs by which that knows the clusters. That of one which does not answer may be empty.
func (d *Deployment) Recall(ctx context.Context) (_ *releases.Ledger, ids []string, _ error) {
	f, result, err := d.look(ctx, releases.VerbRead)
	defer f.close()
	if err != nil {
		return nil, nil, err
	}
	for i, share := range f.shares {
		if f.stack == nil {
			ids = append(ids, f.members[i].State().ID)
		} else {
			ids = append(ids, share.ID())
		}
	}
	return result.Ledger, ids, nil
}
