package hubclient

// Registration tells a worker which lease to hold.
type Registration struct {
	ID             string `json:"id"`
	LeaseNamespace string `json:"leaseNamespace"`
	LeaseName      string `json:"leaseName"`
}

// Announcement starts a worker's tenure. Info is its WorkerInfo.
type Announcement[Info any] struct {
	FencingToken int32  `json:"fencingToken"`
	Holder       string `json:"holder,omitempty"`
	Concurrency  int    `json:"concurrency"`
	Info         Info   `json:"info"`
}

// Announced answers an [Announcement].
type Announced struct {
	Targets  []string `json:"targets"`
	Warnings []string `json:"warnings,omitempty"`
	// Releases is set if the worker has announced a protocol for releases, and the hub has a queue for them.
	Releases bool `json:"releases,omitempty"`
}
