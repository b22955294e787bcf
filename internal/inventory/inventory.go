// Package inventory describes what a cluster holds, for those who cannot dial it: its
// releases, its stacks and its machines. It has only shapes, and imports only release and the
// top package of releases. Below it, read makes them from a cluster, and reporting sends them to a hub.
//
// No shape holds a Secret's value, a value from an encrypted file, or a chart's values.
//
// A hub serves them under /v1alpha1, with NAME escaped as a path segment:
//
//	GET    /clusters                                   Clusters; 304 if If-None-Match has its ETag
//	GET    /clusters/NAME                              Cluster
//	GET    /clusters/NAME/releases/NAMESPACE/RELEASE   ReleaseDetail
//	GET    /clusters/NAME/stacks/NAMESPACE/STACK       StackDetail
//	DELETE /clusters/NAME                              forgets the cluster
//	PUT    /clusters/NAME/releases                     ReleasesReport, answered by Receipt
//	PUT    /clusters/NAME/machines                     MachinesReport, answered by Receipt
package inventory

import "time"

// Clusters are those that a caller may read, by name.
type Clusters struct {
	Items []Cluster `json:"items"`
	// Version is the ETag, without its quotes. It changes with anything but a view's times.
	Version string `json:"version"`
}

// Cluster has two parts, as they come from two processes. One that nobody has
// reported is nil.
type Cluster struct {
	Name     string    `json:"name"`
	Releases *Releases `json:"releases,omitempty"`
	Machines *Machines `json:"machines,omitempty"`
}

// View says how far a part of a cluster can be trusted. A hub sets all but Error.
type View struct {
	// Reporter is such as "worker edge".
	Reporter   string    `json:"reporter,omitempty"`
	ReportedAt time.Time `json:"reportedAt,omitzero"`
	// CheckedAt is the time of the oldest reading, if that is known to be before ReportedAt.
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	// Stale is set once the reporter is overdue.
	Stale bool `json:"stale,omitzero"`
	// Error says why the cluster could not be read. The rest is then what was last known.
	Error string `json:"error,omitempty"`
}

// Health is a verdict on an object, or the worst of a release's.
type Health string

// The verdicts, from best to worst.
const (
	Healthy Health = "healthy"
	// Unverified gives no evidence either way, and needs nobody.
	Unverified  Health = "unverified"
	Unknown     Health = "unknown"
	Progressing Health = "progressing"
	Stuck       Health = "stuck"
	Missing     Health = "missing"
	Failed      Health = "failed"
)
