package compile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/seats"
)

// maxList bounds each list that a seat ends up with, so that templates and teams cannot
// multiply a manifest's size without limit.
const maxList = 64

var eventForm = regexp.MustCompile(`^([a-z]+)\.([a-z-]+\*?|\*)$`)

func parentOf(t *v1alpha1.AgentTeam) string  { return t.Parent }
func baseOf(t *v1alpha1.SeatTemplate) string { return t.Extends }

func (c *compiler) checkRoles() {
	for i, team := range c.spec.Teams {
		path := at("spec.teams", i)
		c.instructions(path, team.Instructions)
		lookUp(c, path+".parent", kindTeam, team.Parent, c.teams)
		if _, fault := lineage(team.Name, c.teams, parentOf); fault != "" && team.Parent != "" {
			c.refuse(path+".parent", "%s", fault)
		}
	}
	for i, template := range c.spec.SeatTemplates {
		path := at("spec.seatTemplates", i)
		c.checkSettings(path, template.SeatSettings)
		lookUp(c, path+".extends", "template", template.Extends, c.templates)
		if _, fault := lineage(template.Name, c.templates, baseOf); fault != "" && template.Extends != "" {
			c.refuse(path+".extends", "%s", fault)
		}
	}
}

func (c *compiler) checkSettings(path string, s v1alpha1.SeatSettings) {
	c.instructions(path, s.Instructions)
	lookUp(c, path+".harness", "harness profile", s.Harness, c.harnesses)
	if s.Execution != defaultProfile {
		lookUp(c, path+".execution", "execution profile", s.Execution, c.executions)
	}
	if s.Sandbox != defaultProfile {
		lookUp(c, path+".sandbox", "sandbox profile", s.Sandbox, c.sandboxes)
	}
	for i, event := range s.Events {
		c.checkEvent(at(path+".events", i), event)
	}
	for i, schedule := range s.Schedules {
		path := at(path+".schedules", i)
		c.name(path+".name", schedule.Name)
		if _, err := seats.Schedule(schedule).Times(); err != nil {
			c.refuse(path+".cron", "%.200v", err)
		}
		if schedule.Message == "" || len(schedule.Message) > 4<<10 {
			c.refuse(path+".message", "must have from 1 byte to 4 KiB")
		}
	}
	l, most := s.Limits, c.Ceilings
	number(c, path+".limits.turnsPerHour", l.TurnsPerHour, 0, 1, most.TurnsPerHour)
	number(c, path+".limits.toolCallsPerTurn", l.ToolCallsPerTurn, 0, 1, most.ToolCallsPerTurn)
	number(c, path+".limits.centsPerDay", l.CentsPerDay, 0, 1, most.CentsPerDay)
	number(c, path+".limits.hops", l.Hops, 0, 1, most.Hops)
	number(c, path+".limits.turnSeconds", l.TurnSeconds, 0, 1, most.TurnSeconds)
}

func (c *compiler) checkEvent(path string, event v1alpha1.SeatEvent) {
	parts := eventForm.FindStringSubmatch(event.Type)
	if parts != nil && slices.ContainsFunc(c.ClusterEvents, func(known string) bool { return covers(event.Type, known) }) {
		if !spaceForm.MatchString(event.Cluster) || event.Space != "" {
			c.refuse(path+".cluster", "must be a cluster's name, which may end in *; %s takes no space", event.Type)
		}
		return
	}
	if parts == nil || !slices.Contains(c.Events, parts[1]) {
		c.refuse(path+".type", "%.60q must be such as unit.drift or apply.*, and start with one of %s; or be one of %s",
			event.Type, strings.Join(c.Events, ", "), strings.Join(c.ClusterEvents, ", "))
	} else if event.Cluster != "" {
		c.refuse(path+".cluster", "is not for %s, which takes a space", event.Type)
	}
	if event.Cluster == "" && !spaceForm.MatchString(event.Space) {
		c.refuse(path+".space", "%.60q must be a space's name, which may end in *", event.Space)
	}
}

// checkNeeds refuses what a seat could not use for want of another grant.
func (c *compiler) checkNeeds(path string, s seats.Seat) {
	for _, event := range s.Events[:min(len(s.Events), maxList)] {
		kind, action, name := kindSpace, seats.UnitRead, event.Space
		if event.Cluster != "" {
			kind, action, name = kindCluster, seats.ClusterRead, event.Cluster
		}
		if !slices.ContainsFunc(s.Rights, func(r seats.Right) bool { return r.Action == action && covers(r.Resource, name) }) {
			c.refuse(path+".events", "has events in %s %.60q, where the seat has no grant of %s", kind, name, action)
		}
	}
	has := func(action string) bool {
		return slices.ContainsFunc(s.Rights, func(r seats.Right) bool { return r.Action == action })
	}
	if has(seats.StackPropose) && !has(seats.ClusterRead) {
		c.refuse(path, "has %s, and so needs a grant of %s on the stack's home, which reports the branch", seats.StackPropose, seats.ClusterRead)
	}
}

func (c *compiler) compileSeats(r *Result) {
	adopters := map[string]string{}
	for i := range c.spec.Seats {
		given, path := &c.spec.Seats[i], at("spec.seats", i)
		c.checkSettings(path, given.SeatSettings)
		lookUp(c, path+".template", "template", given.Template, c.templates)
		if given.HandOverTo == given.Name {
			c.refuse(path+".handOverTo", "names the seat itself")
		} else if given.HandOverTo != "" {
			c.activeSeat(path+".handOverTo", given.HandOverTo)
		}
		for j, name := range given.Adopts {
			if found := c.seats[name]; found == nil || !found.Retired || name == given.Name {
				c.refuse(at(path+".adopts", j), "%.60q must be another seat of this manifest, with retired: true", name)
			} else if adopters[name] != "" {
				c.refuse(at(path+".adopts", j), "seat %s adopts %s already", adopters[name], name)
			}
			adopters[name] = given.Name
		}
		made, pod := c.compileSeat(path, given)
		r.Seats = append(r.Seats, made)
		if !made.Retired {
			r.Pods[made.Name] = pod
		}
	}
}

func (c *compiler) compileSeat(path string, given *v1alpha1.Seat) (made seats.Seat, pod Pod) {
	made = seats.Seat{Name: given.Name, Limits: c.Limits, Retired: given.Retired, HandOverTo: given.HandOverTo,
		Adopts: set(given.Adopts, strings.Compare)}
	pod.Instructions = slices.Clone(c.spec.Instructions)
	parties := []string{kindSeat + ":" + given.Name}
	for i, name := range given.Teams {
		if c.teams[name] == nil {
			c.refuse(at(path+".teams", i), "there is no team %.60q", name)
		}
		line, _ := lineage(name, c.teams, parentOf)
		for _, team := range line {
			if !slices.Contains(made.Teams, team.Name) && len(made.Teams) <= maxList {
				made.Teams, parties = append(made.Teams, team.Name), append(parties, kindTeam+":"+team.Name)
				pod.Instructions = append(pod.Instructions, team.Instructions...)
			}
		}
	}
	harness, execution, sandbox := defaultProfile, defaultProfile, defaultProfile
	line, _ := lineage(given.Template, c.templates, baseOf)
	for _, layer := range append(line, &v1alpha1.SeatTemplate{SeatSettings: given.SeatSettings}) {
		harness, execution, sandbox = cmp.Or(layer.Harness, harness), cmp.Or(layer.Execution, execution), cmp.Or(layer.Sandbox, sandbox)
		pod.Instructions = append(pod.Instructions, layer.Instructions...)
		layOver(&made, layer.SeatSettings)
	}
	for _, party := range parties {
		made.Rights, made.Routes = append(made.Rights, c.rights[party]...), append(made.Routes, c.routes[party]...)
	}
	made.Teams, made.Rights, made.Routes = set(made.Teams, strings.Compare), set(made.Rights, compareRights), set(made.Routes, strings.Compare)
	if made.Retired {
		made = seats.Seat{Name: made.Name, Limits: made.Limits, Retired: true, HandOverTo: made.HandOverTo}
		made.Revision = digest(made.Name)
		return made, pod
	}
	if max(len(made.Teams), len(made.Rights), len(made.Routes), len(made.Events), len(made.Schedules), len(pod.Instructions)) > maxList {
		c.refuse(path, "has over %d teams, rights, routes, events, schedules or instructions, with those that it inherits", maxList)
	}
	c.checkNeeds(path, made)
	if c.harnesses[harness] == nil && harness == defaultProfile && (given.Template == "" || c.templates[given.Template] != nil) {
		c.refuse(path+".harness", "must name a harness profile, as none is named %s", defaultProfile)
	}
	pod.Harness, pod.Execution, pod.Sandbox = valueOf(c.harnesses[harness]), valueOf(c.executions[execution]), valueOf(c.sandboxes[sandbox])
	made.Revision = revision(made, pod)
	return made, pod
}

func layOver(made *seats.Seat, s v1alpha1.SeatSettings) {
	for _, event := range s.Events {
		made.Events = append(made.Events, seats.Subscription(event))
	}
	for _, schedule := range s.Schedules[:min(len(s.Schedules), maxList+1)] {
		made.Schedules = append(slices.DeleteFunc(made.Schedules, func(old seats.Schedule) bool {
			return old.Name == schedule.Name
		}), seats.Schedule(schedule))
	}
	l := &made.Limits
	l.TurnsPerHour, l.ToolCallsPerTurn = cmp.Or(s.Limits.TurnsPerHour, l.TurnsPerHour), cmp.Or(s.Limits.ToolCallsPerTurn, l.ToolCallsPerTurn)
	l.CentsPerDay, l.Hops, l.TurnSeconds = cmp.Or(s.Limits.CentsPerDay, l.CentsPerDay), cmp.Or(s.Limits.Hops, l.Hops),
		cmp.Or(s.Limits.TurnSeconds, l.TurnSeconds)
}

// revision leaves out what the hub or the operator applies to a seat as it runs, and the
// names and places of things, which make no difference to it.
func revision(s seats.Seat, pod Pod) string {
	digests := make([]string, len(pod.Instructions))
	for i, ref := range pod.Instructions {
		_, digests[i], _ = strings.Cut(ref, "#")
	}
	pod.Harness.Name, pod.Execution.Name = "", ""
	pod.Execution.IdleSeconds, pod.Execution.Storage, pod.Execution.StorageClassName = 0, "", ""
	return digest(s.Name, s.Rights, s.Routes, digests, pod.Harness, pod.Execution, pod.Sandbox.RuntimeClassName)
}

func covers(pattern, space string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == space || open && strings.HasPrefix(space, prefix)
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}
