package seats

import (
	"slices"
	"strings"
)

// Common returns what both lists allow: each entry of either that an entry of the other covers.
// If b covers all of a, that is a itself.
func Common[T any](a, b []T, covers func(wide, narrow T) bool) (both []T) {
	within := func(list []T, entry T) bool {
		return slices.ContainsFunc(list, func(wide T) bool { return covers(wide, entry) })
	}
	for _, entry := range a {
		if within(b, entry) {
			both = append(both, entry)
		}
	}
	for _, entry := range b {
		if within(a, entry) && !within(both, entry) {
			both = append(both, entry)
		}
	}
	return both
}

// Covers reports whether a right gives all that another does.
func (r Right) Covers(other Right) bool {
	prefix, open := strings.CutSuffix(r.Resource, "*")
	return (r.Action == other.Action || r.Action == MemoryWrite && other.Action == MemoryRead) &&
		(r.Resource == other.Resource || open && strings.HasPrefix(other.Resource, prefix))
}

// Narrow takes from the organization's seats whatever the other does not give them: rights,
// routes, teams and room in their limits. It gives them nothing, and names those that it changes.
func (o *Organization) Narrow(other *Organization) (changed []string) {
	// A connection that has moved, or lost a method, is no longer the one that was granted.
	lost := map[string]bool{}
	for _, c := range o.Connections {
		lost[c.Name] = !slices.ContainsFunc(other.Connections, func(wide Connection) bool { return wide.covers(c) })
	}
	for i := range o.Seats {
		s, most := &o.Seats[i], other.Seat(o.Seats[i].Name)
		if most == nil || most.Retired {
			most = &Seat{}
		}
		before, same := *s, func(a, b string) bool { return a == b }
		s.Rights = slices.DeleteFunc(Common(s.Rights, most.Rights, Right.Covers), func(r Right) bool {
			return r.Action == ConnectionCall && lost[r.Resource] || r.Action == StackPropose && !o.keepsRepository(other, r.Resource)
		})
		s.Routes, s.Teams, s.Limits = Common(s.Routes, most.Routes, same), Common(s.Teams, most.Teams, same), s.Limits.within(most.Limits)
		if !slices.Equal(s.Rights, before.Rights) || !slices.Equal(s.Routes, before.Routes) || !slices.Equal(s.Teams, before.Teams) ||
			s.Limits != before.Limits {
			changed = append(changed, s.Name)
		}
	}
	return changed
}

func (c Connection) covers(other Connection) bool {
	return c.Name == other.Name && c.HTTP != nil && other.HTTP != nil && c.HTTP.BaseURL == other.HTTP.BaseURL &&
		!slices.ContainsFunc(other.HTTP.Methods, func(method string) bool { return !slices.Contains(c.HTTP.Methods, method) })
}

// keepsRepository is false if the other has moved a stack's repository, or has taken away one of its paths.
func (o *Organization) keepsRepository(other *Organization, stack string) bool {
	own, wide := RepositoryOf(o.Connections, stack), RepositoryOf(other.Connections, stack)
	if own == nil || wide == nil || own.Repository.URL != wide.Repository.URL || own.Repository.ForgeURL != wide.Repository.ForgeURL {
		return false
	}
	covers := func(top, path string) bool { return top == "." || strings.HasPrefix(path+"/", top+"/") }
	return slices.Equal(Common(own.Repository.Paths, wide.Repository.Paths, covers), own.Repository.Paths)
}

func (l Limits) within(most Limits) Limits {
	return Limits{lower(l.TurnsPerHour, most.TurnsPerHour), lower(l.ToolCallsPerTurn, most.ToolCallsPerTurn),
		lower(l.CentsPerDay, most.CentsPerDay), lower(l.Hops, most.Hops), lower(l.TurnSeconds, most.TurnSeconds)}
}

// lower passes over what is no limit.
func lower[T int32 | int64](limit, most T) T {
	if most < 1 {
		return limit
	}
	return min(limit, most)
}
