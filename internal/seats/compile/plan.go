package compile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/seats"
)

// Change is what an edit does to one seat.
type Change struct {
	Seat string `json:"seat"`
	// Action is create, restart, update, which needs no restart, or retire.
	Action string   `json:"action"`
	Gains  []string `json:"gains,omitempty"`
	Loses  []string `json:"loses,omitempty"`
}

// Plan lists the seats that differ, by name. from may be nil.
func Plan(from, to *Result, catalog Catalog) (changes []Change) {
	if from == nil {
		from = &Result{}
	}
	var names []string
	for _, s := range slices.Concat(from.Seats, to.Seats) {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, is := from.active(name), to.active(name)
		had, has := from.abilities(was, catalog), to.abilities(is, catalog)
		change := Change{Seat: name, Action: "update", Gains: without(has, had), Loses: without(had, has)}
		switch {
		case was == nil && is == nil:
			continue
		case was == nil:
			change.Action = "create"
		case is == nil:
			change.Action = "retire"
		case was.Revision != is.Revision:
			change.Action = "restart"
		case len(change.Gains)+len(change.Loses) == 0 && reflect.DeepEqual(was, is) && reflect.DeepEqual(from.Pods[name], to.Pods[name]):
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

func (r *Result) active(name string) *seats.Seat {
	if s := r.Seat(name); s != nil && !s.Retired {
		return s
	}
	return nil
}

// abilities spells out what a seat can reach, so that a connection which moves or a Secret
// which is added shows as a gain, as a grant does.
func (r *Result) abilities(s *seats.Seat, catalog Catalog) (all []string) {
	if s == nil {
		return nil
	}
	for _, right := range s.Rights {
		text := fmt.Sprintf("%s on %s:%s", right.Action, catalog.Actions[right.Action], right.Resource)
		for _, c := range r.Connections {
			if right.Action == seats.ConnectionCall && c.Name == right.Resource {
				text += fmt.Sprintf(" (%s %s)", strings.Join(c.HTTP.Methods, ","), c.HTTP.BaseURL)
			} else if right.Action == seats.StackPropose && c.Repository != nil && slices.Contains(c.Repository.Stacks, right.Resource) {
				text += fmt.Sprintf(" (%s in %s)", strings.Join(c.Repository.Paths, ","), strings.TrimSpace(c.Repository.URL+" "+c.Repository.ForgeURL))
			} else {
				continue
			}
			if ref, has := r.Secrets[c.Name]; has {
				text += fmt.Sprintf(" with Secret %s/%s", ref.Name, ref.Key)
			}
		}
		all = append(all, text)
	}
	for _, to := range s.Routes {
		all = append(all, "messages to "+to)
	}
	for _, name := range s.Adopts {
		all = append(all, "the memory of seat:"+name)
	}
	for _, env := range r.Pods[s.Name].Harness.Env {
		if ref := env.SecretRef; ref != nil {
			all = append(all, fmt.Sprintf("sight of Secret %s/%s", ref.Name, ref.Key))
		}
	}
	for _, e := range r.Pods[s.Name].Sandbox.Egress {
		text := fmt.Sprintf("traffic to %s port %d", e.CIDR, e.Port)
		if len(e.Except) > 0 {
			text += ", but for " + strings.Join(e.Except, ", ")
		}
		all = append(all, text)
	}
	return all
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(text string) bool { return slices.Contains(some, text) })
}
