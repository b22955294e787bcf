// Package compile checks an AgentOrganization, and works out what each seat is and may do.
// It does no I/O. It may import api, seat and pullrequest.
package compile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/seats"
)

// maxManifest is in bytes of JSON.
const maxManifest = 1 << 20

// Result is a manifest without faults.
type Result struct {
	seats.Organization
	// Pods has what the hub need not know, for each seat that is not retired.
	Pods map[string]Pod
	// Secrets are by connection.
	Secrets map[string]v1alpha1.SecretKey
}

// Pod is how a seat runs.
type Pod struct {
	// Instructions are the organization's, the teams', the role's and the seat's, in turn.
	Instructions []string
	Harness      v1alpha1.HarnessProfile
	Execution    v1alpha1.ExecutionProfile
	Sandbox      v1alpha1.SandboxProfile
}

type compiler struct {
	Catalog
	spec   *v1alpha1.AgentOrganizationSpec
	faults Faults

	teams       map[string]*v1alpha1.AgentTeam
	templates   map[string]*v1alpha1.SeatTemplate
	seats       map[string]*v1alpha1.Seat
	harnesses   map[string]*v1alpha1.HarnessProfile
	executions  map[string]*v1alpha1.ExecutionProfile
	sandboxes   map[string]*v1alpha1.SandboxProfile
	connections map[string]*v1alpha1.SeatConnection
	// stacks has the name of each one's connection.
	stacks map[string]string
	// rights and routes are by the party that has them.
	rights map[string][]seats.Right
	routes map[string][]string
}

// Compile returns every fault at once, as [Faults]. It does not change org.
func Compile(org *v1alpha1.AgentOrganization, catalog Catalog) (*Result, error) {
	r, faults := Draft(org, catalog)
	if len(faults) > 0 {
		return nil, faults
	}
	return r, nil
}

// Draft is [Compile] that makes what it can of a manifest with faults. That is fit only to
// tell what the manifest does not give. It is nil for one that is too large to read.
func Draft(org *v1alpha1.AgentOrganization, catalog Catalog) (*Result, Faults) {
	c := &compiler{Catalog: catalog, spec: org.Spec.DeepCopy(), rights: map[string][]seats.Right{}, routes: map[string][]string{}}
	if text, _ := json.Marshal(c.spec); len(text) > maxManifest {
		return nil, Faults{{Path: "spec", Cause: fmt.Sprintf("has %d KiB, and the limit is %d; use templates, or split the organization",
			len(text)>>10, maxManifest>>10)}}
	} else if len(c.spec.Seats) > seats.MaxSeats {
		return nil, Faults{{Path: "spec.seats", Cause: fmt.Sprintf("has %d seats, and the limit is %d", len(c.spec.Seats), seats.MaxSeats)}}
	} else if len(c.spec.Connections) > seats.MaxConnections {
		return nil, Faults{{Path: "spec.connections", Cause: fmt.Sprintf("has %d connections, and the limit is %d",
			len(c.spec.Connections), seats.MaxConnections)}}
	}
	c.name("metadata.name", org.Name)
	s := c.spec
	c.teams = index(c, "teams", s.Teams, func(t *v1alpha1.AgentTeam) string { return t.Name })
	c.templates = index(c, "seatTemplates", s.SeatTemplates, func(t *v1alpha1.SeatTemplate) string { return t.Name })
	c.seats = index(c, "seats", s.Seats, func(s *v1alpha1.Seat) string { return s.Name })
	c.harnesses = index(c, "harnessProfiles", s.HarnessProfiles, func(p *v1alpha1.HarnessProfile) string { return p.Name })
	c.executions = index(c, "executionProfiles", s.ExecutionProfiles, func(p *v1alpha1.ExecutionProfile) string { return p.Name })
	c.sandboxes = index(c, "sandboxProfiles", s.SandboxProfiles, func(p *v1alpha1.SandboxProfile) string { return p.Name })
	c.connections = index(c, "connections", s.Connections, func(c *v1alpha1.SeatConnection) string { return c.Name })

	r := &Result{Organization: seats.Organization{Name: org.Name, Seats: []seats.Seat{}}, Pods: map[string]Pod{},
		Secrets: map[string]v1alpha1.SecretKey{}}
	c.instructions("spec", s.Instructions)
	c.checkRoles()
	c.checkProfiles()
	c.compileConnections(r)
	c.compileGrants()
	c.compileRoutes()
	c.compileSeats(r)
	r.Retention = seats.Retention{MessageDays: number(c, "spec.retention.messageDays", s.Retention.MessageDays, 30, 1, 3650),
		RetiredMemoryDays: number(c, "spec.retention.retiredMemoryDays", s.Retention.RetiredMemoryDays, 365, 1, 3650)}
	slices.SortFunc(r.Seats, func(a, b seats.Seat) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(r.Connections, func(a, b seats.Connection) int { return strings.Compare(a.Name, b.Name) })
	r.Digest = digest(r.Organization)
	return r, c.faults
}

func digest(parts ...any) string {
	text, _ := json.Marshal(parts)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

func set[T any](items []T, compare func(a, b T) int) []T {
	slices.SortFunc(items, compare)
	return slices.CompactFunc(items, func(a, b T) bool { return compare(a, b) == 0 })
}

func compareRights(a, b seats.Right) int {
	return cmp.Or(strings.Compare(a.Action, b.Action), strings.Compare(a.Resource, b.Resource))
}
