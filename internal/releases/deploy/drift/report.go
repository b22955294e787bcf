// Package drift keeps a followed stack's objects as its last commit left them. Watches say which member to look at,
// and package upkeep compares it with its record and repairs it. For a target, all that runs in its worker, which
// tells the follower what it finds, and asks it for leave to repair.
//
// It may import deploy, and what deploy may.
package drift

import "time"

// A State is what has become of an object's drift.
type State string

// Each of the others lasts until Repaired or Gone.
const (
	// Found is drift that is about to be repaired.
	Found    State = "found"
	Repaired State = "repaired"
	// Reported is drift that is left as it is, for the reason in Cause.
	Reported State = "reported"
	// Failed is a repair that did not work, and will be tried again.
	Failed State = "failed"
	// Fight is an object that drifts again after each repair. Its repairs slow down, and are not reported.
	Fight State = "fight"
	// Gone is drift or a fight that has ended without a repair.
	Gone State = "gone"
)

// A Report is a change in how one object stands. It holds no value of any field.
type Report struct {
	State State
	// Stack, Cluster, Namespace and Release name the member.
	Stack, Cluster, Namespace, Release string
	// Object is as "Deployment shop/cart".
	Object string
	// Deleted is set if the object was missing. Otherwise Fields has the paths that differ, and Managers who changed them, if known.
	Deleted          bool
	Fields, Managers []string
	Cause            string
	// Took is set for a repair, and counts from the first sign of the drift.
	Took time.Duration
}

// Open reports whether the object is still drifted, or fought over.
func (r Report) Open() bool { return r.State != Repaired && r.State != Gone }
