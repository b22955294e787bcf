package releases

// DriftPolicy says what a follower does about a member's drift. The zero value means [DriftRepair].
type DriftPolicy string

// The policies.
const (
	DriftRepair DriftPolicy = "repair"
	DriftReport DriftPolicy = "report"
	DriftIgnore DriftPolicy = "ignore"
)

// Valid reports one of those.
func (p DriftPolicy) Valid() bool { return p == DriftRepair || p == DriftReport || p == DriftIgnore }
