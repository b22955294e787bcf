package compile

import "github.com/lockstep-fleet/lockstep/internal/seats"

// The kinds of party and of resource.
const (
	kindSeat       = "seat"
	kindTeam       = "team"
	kindConnection = "connection"
	kindSpace      = "space"
	kindCluster    = "cluster"
	kindStack      = "stack"
)

// Catalog is what the hub has to offer.
type Catalog struct {
	// Actions has the kind of resource that each is on.
	Actions map[string]string
	// Events are the words before the dot in the types of events on units.
	Events []string
	// ClusterEvents are the whole types of those on releases and stacks.
	ClusterEvents []string
	// Limits are the defaults, and Ceilings the most that may be asked for.
	Limits, Ceilings seats.Limits
}

// Builtin is the catalog of this version's hub.
func Builtin() Catalog {
	return Catalog{
		Actions: map[string]string{seats.MemoryRead: kindTeam, seats.MemoryWrite: kindTeam, seats.ConnectionCall: kindConnection,
			seats.UnitRead: kindSpace, seats.FunctionRun: kindSpace, seats.UnitPropose: kindSpace,
			seats.ClusterRead: kindCluster, seats.StackPropose: kindStack},
		Events:        seats.EventFamilies(),
		ClusterEvents: seats.ClusterEvents(),
		Limits:        seats.Limits{TurnsPerHour: 60, ToolCallsPerTurn: 100, CentsPerDay: 1000, Hops: 8, TurnSeconds: 900},
		Ceilings:      seats.Limits{TurnsPerHour: 10_000, ToolCallsPerTurn: 10_000, CentsPerDay: 100_000_000, Hops: 64, TurnSeconds: 86_400},
	}
}
