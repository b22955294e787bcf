package member

import "github.com/lockstep-fleet/lockstep/internal/releases"

// Pace has those of the member's options that a ledger keeps, whether a file or a flag gave them. Of the others it
// keeps only what the file says, since one apply's leave to adopt, or to skip hooks, is not the next's.
func (d Definition) Pace() releases.Settings {
	o := d.Options
	return releases.Settings{Timeout: given(o.Timeout), Grace: given(o.Grace), Settle: given(o.Settle), History: given(o.History),
		Concurrency: given(o.Concurrency)}
}

func given[T int | ~int64](option T) *T {
	if option == 0 {
		return nil
	}
	return &option
}
