// Package worker carries out a hub's operations somewhere that the hub cannot dial.
//
// A [BridgeWorker] delivers units to targets, and a [FunctionWorker] reads or edits
// their data. A [Connector] joins them to a hub: it holds the worker's lease,
// receives operations, and reports their outcomes.
//
// An operation is delivered again if its worker dies, so a bridge must be able to
// repeat one that was cut short. The hub accepts one outcome for each.
//
// Of Lockstep it imports only lease and the plain hub client.
package worker
