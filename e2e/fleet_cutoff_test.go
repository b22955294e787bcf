//go:build unix

package e2e

import (
	"testing"
)

// cutUpgrade runs an upgrade that loses a cluster at a moment.
func (f fleetFixture) cutUpgrade(lost string, at moment, delivered bool) *process {
	f.t.Helper()
	// The timeout is how long the loss takes to be noticed, and also all the time
	// that the other clusters have, on a machine that may be busy.
	p, cut, _ := f.runWithFault(fault{lost: lost, cut: at, delivered: delivered}, func(f fleetFixture) *process {
		return f.upgrade("--timeout=8s")
	})
	if !cut {
		f.t.Fatalf("the upgrade ended before %s could be cut off:\n%s", lost, p.Output())
	}
	return p
}

func TestFleet_AClusterLostInItsWaveOwesItsRevert(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	before := f.installed()
	f.cutUpgrade("north", midway("north"), true).exits(1, "wave prod failed on north", "back at fleet revision 1 everywhere, except",
		"north owes its revert of fleet revision 2.", "lockstep recover app")
	f.colours("red red blue")
	f.run("status", "--exit-code").exits(2, "north owes its revert")
	f.without("north").run("recover").exits(1, "north owes its revert")

	f.run("recover").exits(0, "Recovered fleet revision 2: it is reverted.")
	same(t, "objects", before, f.snapshots())
	f.run("status", "--exit-code").exits(0)
}

func TestFleet_AClusterLostAtTheCommitOwesItsCommit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	f.installed()
	f.cutUpgrade("north", atTheCommit(), false).exits(1, "Fleet revision 2 is committed, but not every cluster has settled it.",
		"north owes its commit of fleet revision 2.", "lockstep recover app")
	f.unpruned("north")
	f.run("status", "--exit-code").exits(2, "north owes its commit")

	f.run("recover").exits(0, "Recovered fleet revision 2: it is committed.")
	f.colours("blue blue blue")
	f.unpruned("")
	f.run("status", "--exit-code").exits(0)
}

func TestFleet_TheOthersAreRevertedWithoutTheHome(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	before := f.installed()
	f.cutUpgrade("east", midway("north"), false).exits(1, "north: reverted 6 changes", "east owes its revert of fleet revision 2.",
		"The home, east, has not recorded this.", "lockstep recover app")
	f.colours("blue red red")
	f.run("status", "--exit-code").exits(2)

	f.run("recover").exits(0, "Recovered fleet revision 2: it is reverted.")
	same(t, "objects", before, f.snapshots())
	f.run("status", "--exit-code").exits(0, "2, aborted")
}

// decide settles the named clusters by the user's word.
func (f fleetFixture) decide(decision string, clusters ...string) *process {
	args := []string{"recover", "app", "--decide", decision}
	for _, cluster := range clusters {
		args = append(args, "--context", cluster)
	}
	return f.lockstep(args...)
}

func TestFleet_TheHomeLostAtTheCommitLeavesItToTheUser(t *testing.T) {
	t.Parallel()
	const risk = "no recovery will\nnotice"
	for _, c := range []struct {
		decision, opposite, contradiction string
		survivors, all, unpruned          string
	}{
		{"commit", "abort", "west: it has committed the change", "blue blue blue", "blue blue blue", "east"},
		{"abort", "commit", "west: it has reverted the change", "blue red red", "red red red", "east west north"},
	} {
		t.Run(c.decision, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, twoWaves("", ""))
			before := f.installed()
			// The process cannot tell the two cases apart. The user here guesses right.
			f.cutUpgrade("east", atTheCommit(), c.decision == "commit").
				exits(1, "whether the change is committed is unknown", "owes its commit or its revert")
			f.colours("blue blue blue")
			f.unpruned("east west north")

			undecided := f.snapshots()
			f.without("east").run("recover").exits(1, "is decided at its home, east", "--decide")
			f.decide(c.decision, contexts...).exits(1, "the home, east, answers", "recover without --decide")
			same(t, "objects after the refusals", undecided, f.snapshots())

			f.decide(c.decision, "west").exits(0, risk)
			half := f.snapshots()
			f.decide(c.opposite, "west", "north").exits(1, "that cannot have been the decision", c.contradiction)
			same(t, "objects after the contradiction", half, f.snapshots())
			f.without("east").run("recover", "--decide", c.decision).exits(0, risk, "Fleet revision 2 is settled on the clusters that answered.")
			f.colours(c.survivors)
			f.unpruned(c.unpruned)

			f.run("recover").exits(0)
			f.colours(c.all)
			f.run("status", "--exit-code").exits(0)
			if c.decision == "abort" {
				same(t, "objects", before, f.snapshots())
			} else {
				f.unpruned("")
			}
		})
	}
}

func TestFleet_NoCommitIsDecidedForAChangeThatIsNotInPlace(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoWaves("", ""))
	f.installed()
	f.killUpgrade(midway("north"), false)
	f.decide("commit", "west", "north").exits(1, "north: the change is not in place there")
	f.unpruned("east west north")
}
