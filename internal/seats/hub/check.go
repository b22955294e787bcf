package hub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/outbound"
	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
)

const (
	// maxManifest is in bytes of JSON.
	maxManifest  = 16 << 20
	maxSecret    = 16 << 10
	maxSchedules = 100
	// maxEntries is for each other list of a seat.
	maxEntries = 2 * seats.MaxSeats
	maxDays    = 36500
	maxLine    = 253
)

// checkSync trusts no compiler, since any holder of org.sync may send anything.
func checkSync(name string, r *platform.SyncRequest) error {
	m := &r.Organization
	switch size := len(catalog.Encode(m)); {
	case m.Name != name:
		return api.Invalid("organization.name", "must be %s, as in the path", name)
	case size > maxManifest:
		return api.Errorf(http.StatusRequestEntityTooLarge, "organization %s has %d bytes, and the limit is %d; split it",
			name, size, maxManifest)
	case len(m.Seats) > seats.MaxSeats || len(m.Connections) > seats.MaxConnections:
		return api.Invalid("organization", "may have %d seats and %d connections", seats.MaxSeats, seats.MaxConnections)
	case min(m.Retention.MessageDays, m.Retention.RetiredMemoryDays) < 0 ||
		max(m.Retention.MessageDays, m.Retention.RetiredMemoryDays) > maxDays:
		return api.Invalid("organization.retention", "must be from 0 to %d days", maxDays)
	}
	err := cmp.Or(checkName("organization.name", name), checkWord("cluster", r.Cluster), checkWord("organization.digest", m.Digest))
	for i := 0; err == nil && i < len(m.Seats); i++ {
		if i > 0 && m.Seats[i-1].Name >= m.Seats[i].Name {
			return api.Invalid("organization.seats", "must be in the order of their names, each once, and %.80q is not", m.Seats[i].Name)
		}
	}
	connections := map[string]bool{}
	for i := 0; err == nil && i < len(m.Connections); i++ {
		err = checkConnection(fmt.Sprintf("organization.connections[%d]", i), m, m.Connections[i], connections)
	}
	for i := 0; err == nil && i < len(m.Seats); i++ {
		err = checkSeat(fmt.Sprintf("organization.seats[%d]", i), m, &m.Seats[i], connections)
	}
	for name, secret := range r.Secrets {
		if err == nil && (!connections[name] || len(secret) > maxSecret) {
			err = api.Invalid("secrets", "has one for %.80q; each must be of a connection, and have up to %d bytes", name, maxSecret)
		}
	}
	return err
}

func checkName(field, name string) error { return api.CheckName(field, name, catalog.MaxName) }

func checkWord(field, text string) error {
	if text == "" {
		return api.Invalid(field, "is required")
	}
	return catalog.CheckLine(field, text, maxLine)
}

func checkPattern(field, pattern string) error {
	if prefix, open := strings.CutSuffix(pattern, "*"); open {
		return api.CheckName(field, prefix+"x", catalog.MaxName+1)
	}
	return checkName(field, pattern)
}

func checkConnection(field string, m *seats.Organization, c seats.Connection, seen map[string]bool) error {
	if seen[c.Name] {
		return api.Invalid(field+".name", "repeats %s", c.Name)
	}
	seen[c.Name] = true
	if c.HTTP != nil {
		// Whether the hub may call it is for Verify to say, so that it blocks no other change.
		if _, err := outbound.Check(c.HTTP.BaseURL, true); err != nil {
			return api.Invalid(field+".http.baseURL", "is not valid: %v", err)
		}
	}
	if c.Repository != nil {
		if err := checkRepository(field+".repository", c); err != nil {
			return err
		}
	}
	for _, name := range c.DeliverTo {
		if m.Seat(name) == nil {
			return api.Invalid(field+".deliverTo", "has %.80q, which is no seat", name)
		}
	}
	return checkName(field+".name", c.Name)
}

func checkRepository(field string, c seats.Connection) error {
	r := c.Repository
	_, badURL := outbound.Check(r.URL, true)
	_, badServer := outbound.Check(r.Server(), true)
	switch {
	case c.HTTP != nil || len(c.DeliverTo) > 0:
		return api.Invalid(field, "cannot share a connection with http or deliverTo")
	case badURL != nil || badServer != nil:
		return api.Invalid(field, "has an address that is not valid: %v", cmp.Or(badURL, badServer))
	case max(len(r.Stacks), len(r.Paths)) > seats.MaxListed:
		return api.Invalid(field, "may have %d stacks, and as many paths", seats.MaxListed)
	case !slices.Contains([]string{"", "github", "gitlab", "gitea"}, r.Forge):
		return api.Invalid(field+".forge", "must be github, gitlab or gitea")
	}
	for _, path := range r.Paths {
		if err := pullrequest.CheckPath(path); err != nil && path != pullrequest.Everything {
			return api.Invalid(field+".paths", "is not valid: %v", err)
		}
	}
	return catalog.CheckLine(field+".githubAppID", r.GitHubAppID, maxLine)
}

func checkSeat(field string, m *seats.Organization, s *seats.Seat, connections map[string]bool) error {
	if l := s.Limits; min(l.TurnsPerHour, l.ToolCallsPerTurn, l.Hops, l.TurnSeconds) < 1 || l.CentsPerDay < 1 {
		return api.Invalid(field+".limits", "must each be at least 1")
	} else if len(s.Schedules) > maxSchedules || max(len(s.Teams), len(s.Rights), len(s.Routes), len(s.Events), len(s.Adopts)) > maxEntries {
		return api.Invalid(field, "may have %d schedules, and %d entries in each other list", maxSchedules, maxEntries)
	}
	faults := []error{checkName(field+".name", s.Name), checkWord(field+".revision", s.Revision)}
	if s.HandOverTo != "" {
		faults = append(faults, checkName(field+".handOverTo", s.HandOverTo))
	}
	for _, team := range s.Teams {
		faults = append(faults, checkName(field+".teams", team))
	}
	for _, right := range s.Rights {
		faults = append(faults, checkRight(field+".rights", right, connections))
	}
	for _, route := range s.Routes {
		kind, name, _ := strings.Cut(route, ":")
		if kind != "seat" && kind != "team" || checkName("", name) != nil {
			return api.Invalid(field+".routes", "has %.80q; use seat:NAME or team:NAME", route)
		}
	}
	for _, e := range s.Events {
		faults = append(faults, checkWord(field+".events.type", e.Type))
		if e.Cluster == "" {
			faults = append(faults, checkPattern(field+".events.space", e.Space))
		} else if e.Space == "" {
			faults = append(faults, checkPattern(field+".events.cluster", e.Cluster))
		} else {
			return api.Invalid(field+".events", "must each have either a space or a cluster")
		}
	}
	for _, name := range s.Adopts {
		if from := m.Seat(name); from != nil && !from.Retired {
			return api.Invalid(field+".adopts", "has %s, which has not been retired", name)
		}
		faults = append(faults, checkName(field+".adopts", name))
	}
	for i, schedule := range s.Schedules {
		if slices.ContainsFunc(s.Schedules[:i], func(other seats.Schedule) bool { return other.Name == schedule.Name }) {
			return api.Invalid(field+".schedules", "repeats %.80q", schedule.Name)
		} else if _, err := schedule.Times(); err != nil {
			return api.Invalid(field+".schedules.cron", "is not valid: %.200v", err)
		}
		faults = append(faults, checkName(field+".schedules.name", schedule.Name),
			checkSize("message of a schedule of seat "+s.Name, schedule.Message))
	}
	return cmp.Or(faults...)
}

// needs is the verb that one must have to give a seat an action on a space or a cluster.
var needs = map[string]api.Verb{
	seats.UnitRead: api.UnitRead, seats.FunctionRun: api.UnitRead, seats.UnitPropose: api.UnitPropose, seats.ClusterRead: api.ClusterRead,
}

func checkRight(field string, r seats.Right, connections map[string]bool) error {
	switch {
	case needs[r.Action] != "":
		return checkPattern(field+".resource", r.Resource)
	case r.Action == seats.MemoryRead || r.Action == seats.MemoryWrite || r.Action == seats.StackPropose:
		return checkName(field+".resource", r.Resource)
	case r.Action != seats.ConnectionCall:
		return api.Invalid(field+".action", "is %.80q, which a seat cannot be given", r.Action)
	case !connections[r.Resource]:
		return api.Invalid(field+".resource", "is %.80q, which is no connection", r.Resource)
	}
	return nil
}

// within refuses a seat that could do to units, or see of clusters, what the caller cannot.
func within(caller *api.Identity, s *seats.Seat) error {
	for _, r := range s.Rights {
		if verb := needs[r.Action]; verb != "" && !s.Retired && !caller.Can(verb, r.Resource) {
			return api.Errorf(http.StatusForbidden,
				"%s does not have the right %s in %s, so it cannot give seat %s %s there; add %[2]s@%[3]s to its token, or narrow the grant",
				caller.Name, verb, r.Resource, s.Name, r.Action)
		}
	}
	return nil
}
