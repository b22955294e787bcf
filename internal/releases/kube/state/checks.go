package state

import "github.com/lockstep-fleet/lockstep/internal/releases"

// A pending revision's checks have keys of their own in the ledger's Secret, so that damage to them spares the ledger.
// An earlier Lockstep leaves those keys as they are, which is why one names the revision.
const keyChecks, keyChecksOf = "checks", "checks-revision"

func readChecks(data map[string][]byte, ledger *releases.Ledger) {
	if pending := ledger.Pending(); pending != nil && pending.ID == string(data[keyChecksOf]) {
		ledger.SetChecks(data[keyChecks])
	}
}

// writeChecks removes the keys from a Secret that exists, if there is nothing to keep.
func writeChecks(data map[string][]byte, ledger *releases.Ledger) {
	if checks := ledger.Checks(); len(checks) > 0 {
		data[keyChecks], data[keyChecksOf] = checks, []byte(ledger.Pending().ID)
	} else if ledger.Version != "" {
		data[keyChecks], data[keyChecksOf] = nil, nil
	}
}
