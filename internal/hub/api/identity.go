package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Verb is something that a right allows.
type Verb string

const (
	LeaseRead   Verb = "lease.read"
	LeaseHold   Verb = "lease.hold"
	LeaseManage Verb = "lease.manage"
	TokenManage Verb = "token.manage"
	AuditRead   Verb = "audit.read"
	MetricsRead Verb = "metrics.read"

	UnitRead      Verb = "unit.read"
	UnitPropose   Verb = "unit.propose"
	UnitEdit      Verb = "unit.edit"
	UnitApprove   Verb = "unit.approve"
	UnitApply     Verb = "unit.apply"
	TargetUse     Verb = "target.use"
	SecretRead    Verb = "secret.read"
	SpaceManage   Verb = "space.manage"
	WorkerRead    Verb = "worker.read"
	WorkerManage  Verb = "worker.manage"
	WorkerConnect Verb = "worker.connect"
	WebhookManage Verb = "webhook.manage"

	ReleaseRead    Verb = "release.read"
	ReleaseApprove Verb = "release.approve"
	ReleaseApply   Verb = "release.apply"

	BudgetRead   Verb = "budget.read"
	BudgetHold   Verb = "budget.hold"
	BudgetManage Verb = "budget.manage"

	SeatRead   Verb = "seat.read"
	SeatSend   Verb = "seat.send"
	SeatManage Verb = "seat.manage"
	OrgSync    Verb = "org.sync"

	ClusterRead   Verb = "cluster.read"
	ClusterReport Verb = "cluster.report"
)

var Verbs = []Verb{LeaseRead, LeaseHold, LeaseManage, TokenManage, AuditRead, MetricsRead,
	UnitRead, UnitPropose, UnitEdit, UnitApprove, UnitApply, TargetUse, SecretRead, SpaceManage,
	WorkerRead, WorkerManage, WorkerConnect, WebhookManage, ReleaseRead, ReleaseApprove, ReleaseApply,
	BudgetRead, BudgetHold, BudgetManage, SeatRead, SeatSend, SeatManage, OrgSync, ClusterRead, ClusterReport}

// Right allows verbs in a scope, which is a namespace, a space, a worker, a budget, an
// organization or a cluster. A scope or a verb that ends in * stands for all that start that way.
type Right struct {
	Scope string   `json:"scope"`
	Verbs []string `json:"verbs"`
}

// Everywhere is the scope of what belongs to no namespace.
const Everywhere = "*"

// Matches reports whether a pattern covers a text, which may be a pattern itself.
func Matches(pattern, text string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == text || open && strings.HasPrefix(text, prefix)
}

// Identity is who has made a request.
type Identity struct {
	// Name is for the audit log.
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	// Admin has every right, in every tenant.
	Admin  bool    `json:"admin,omitempty"`
	Rights []Right `json:"rights,omitempty"`
	// Issuer is set if the access token is not the hub's own.
	Issuer    string    `json:"issuer,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Person is who is behind it, and is compared by [SamePerson]. It is empty for a seat, and for the hub.
	Person string `json:"person,omitempty"`
	// Root is set for an admin token that the hub has made. Each token that it makes is a new person's.
	Root bool `json:"-"`
	// Makers is what the tokens that it makes end with: its own token, or its trust rules.
	Makers []string `json:"-"`
	// Seat is set for a seat's credential, which has no rights.
	Seat *Seat `json:"-"`
}

// SamePerson reports whether one holder may be behind both. The person of a token that a root
// has made is ROOT/ID: it is the same as the root's, and not as that of its siblings.
func SamePerson(a, b string) bool {
	return a != "" && b != "" && (a == b || strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/"))
}

// Is reports whether a record of a name and a person is of this identity's holder.
func (id *Identity) Is(name, person string) bool {
	return name == id.Name || SamePerson(person, id.Person)
}

// Seat says whose credential it is, which of its credentials, and the one lease that it may hold.
type Seat struct {
	ID, Credential, Lease string
}

// RuntimeTag marks the routes that a seat's runtime calls.
const RuntimeTag = "seat runtime"

// confine keeps a seat from the routes that answer everyone too. Those of leases allow it only its own.
func (id *Identity) confine(tags []string) error {
	if id.Seat == nil || slices.Contains(tags, RuntimeTag) || slices.Contains(tags, "leases") {
		return nil
	}
	return Errorf(http.StatusForbidden, "%s has a seat's credential, which works only under /v1alpha1/seat; use its tools", id.Name)
}

// Can reports whether the identity has a right within its tenant.
func (id *Identity) Can(verb Verb, scope string) bool {
	return id.Admin || slices.ContainsFunc(id.Rights, func(r Right) bool {
		return Matches(r.Scope, scope) && slices.ContainsFunc(r.Verbs, func(pattern string) bool { return Matches(pattern, string(verb)) })
	})
}

// CanSomewhere reports whether the identity has a right in any scope.
func (id *Identity) CanSomewhere(verb Verb) bool {
	return id.Admin || slices.ContainsFunc(id.Rights, func(r Right) bool { return id.Can(verb, r.Scope) })
}

// Require is Can as a refusal.
func (id *Identity) Require(verb Verb, scope string) error {
	if id.Can(verb, scope) {
		return nil
	}
	return Errorf(http.StatusForbidden, "%s does not have the right %s in %s", id.Name, verb, scope)
}

// RequireAdmin refuses all but a hub's admins.
func (id *Identity) RequireAdmin() error {
	if id.Admin {
		return nil
	}
	return Errorf(http.StatusForbidden, "only an admin of the hub may do that, and %s is not one", id.Name)
}

// TenantFilter gives the tenant that a request is confined to. Only for an admin is
// that another's, or empty, which stands for all.
func (id *Identity) TenantFilter(asked string) (string, error) {
	if id.Admin {
		return asked, nil
	} else if asked != "" && asked != id.Tenant {
		return "", Errorf(http.StatusForbidden, "%s belongs to tenant %s, and cannot act in another", id.Name, id.Tenant)
	}
	return id.Tenant, nil
}

// Authenticator finds the identity behind an access token.
type Authenticator interface {
	// Authenticate refuses with an [*Error] of status 401. Any other error means
	// that it could not tell. The identity may be shared, and must not be changed.
	Authenticate(ctx context.Context, token string) (*Identity, error)
}

type caller struct {
	identity      *Identity
	token         string
	authenticator Authenticator
}

type callerKey struct{}

// Caller returns the identity of the request that ctx belongs to.
func Caller(ctx context.Context) *Identity { return ctx.Value(callerKey{}).(*caller).identity }

// StillValid authenticates again, for a request that lasts.
func StillValid(ctx context.Context) error {
	c := ctx.Value(callerKey{}).(*caller)
	_, err := c.authenticator.Authenticate(ctx, c.token)
	return err
}
