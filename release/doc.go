// Package release plans a change to a set of resources, and makes it land
// wholly or not at all. It knows nothing of Kubernetes, SQL or HTTP and imports
// only the standard library: a target is reached through [LiveLookup] and
// [Applier], and state is stored through [ReleaseRecords].
//
// A change is a short series of saves, each of which is atomic:
//
//	save pending, with the journal   nothing is written before this
//	apply in stages, verify
//	save deployed                    the commit; lists what is still to prune
//	prune, save again
//
// The last record saved therefore always says what is owed. With a journal it
// is owed a revert, and with holdings in state [Pruning] it is owed a prune.
// [Engine.Recover] pays either, in any process.
//
// A change to several targets stops each short of its commit, and has the
// decision made elsewhere; see [FleetChange].
//
// The caller keeps other writers out, for example with a lease. The ports
// report its loss with [ErrFenced].
package release
