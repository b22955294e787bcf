// Package webhooks sends a tenant's events to its own servers, signed as Standard
// Webhooks. It may import the store, and the hub's api, auth, catalog and outbound.
//
// An event is stored by the transaction that it tells of. The leading hub sends each
// webhook's events in order, and at least once.
package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/outbound"
	"github.com/lockstep-fleet/lockstep/internal/signature"
)

const (
	maxWebhooks = 20
	maxPatterns = 50
)

// Service is safe for concurrent use.
type Service struct{ *catalog.Catalog }

// Webhook is what its managers see.
type Webhook struct {
	catalog.Subscription
	Name string `json:"name"`
	// Host is all that is shown of the address, whose path is often a secret.
	Host      string    `json:"host"`
	CreatedAt time.Time `json:"createdAt"`
	// Error is why the oldest event has not been taken, after Failures tries.
	Error    string    `json:"error,omitempty"`
	Failures int       `json:"failures,omitzero"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	// Stopped is set if the access that made it was revoked or is suspended, as Error then says.
	Stopped bool `json:"stopped,omitzero"`
	// Secret is given once, when the webhook is made.
	Secret string `json:"secret,omitempty"`
}

type stored struct {
	Webhook
	// Sealed holds the address, and Key the secret.
	Sealed  []byte `json:"sealed"`
	Key     []byte `json:"key"`
	ByAdmin bool   `json:"byAdmin,omitzero"`
	// Grant is that of whoever made it. It is nil for one of format 5 that has not been traced.
	Grant *auth.Grant `json:"grant,omitempty"`
}

// authorize passes a webhook whose maker has only expired, or is no longer known, so that alerts do not end by themselves.
func (w *stored) authorize(r *catalog.Reader, now time.Time) error {
	if w.Grant == nil {
		traced, err := auth.TraceGrant(r, r.Tenant, "webhook.create", w.Name, now)
		if errors.Is(err, auth.ErrLapsed) {
			return nil
		} else if err != nil {
			return err
		}
		w.Grant = traced
	}
	return w.Grant.CheckRevoked(r, now)
}

var table = &catalog.Table{Name: "webhooks", Key: 1, Columns: []string{"id", "tenant", "name", "state"}}

func (w *stored) save(tx *catalog.Tx) { tx.Put(table, w.ID, tx.Tenant, w.Name, catalog.Encode(w)) }

func read(r *catalog.Reader, name string) (*stored, error) {
	return catalog.One[stored](r, catalog.NotFound("there is no webhook %s; see `lockstep webhook list`", name),
		`SELECT state FROM webhooks WHERE tenant = $1 AND name = $2`, r.Tenant, name)
}

type Request struct {
	Name   string   `json:"name"`
	URL    string   `json:"url"`
	Events []string `json:"events,omitempty" doc:"Types, each of which may end in *. By default, all."`
}

func (s *Service) Routes(a *api.API) {
	r := catalog.Routes{API: a, Tag: "webhooks"}
	catalog.Route(r, "create-webhook", "POST /webhooks", "Send events to an address", s.create)
	catalog.Route(r, "list-webhooks", "GET /webhooks", "List webhooks", s.list)
	catalog.Route(r, "delete-webhook", "DELETE /webhooks/{name}", "Delete a webhook, with the events that it has not taken", s.delete)
}

// families are the words before the dot in the types of events.
const families = "apply budget connection destroy follow link operation org rollout seat secret space target trigger unit webhook worker"

func unknownType(pattern string) bool {
	family, _, _ := strings.Cut(pattern, ".")
	return pattern != "*" && !slices.Contains(strings.Fields(families), family) || catalog.CheckLine("", pattern, 63) != nil
}

func (s *Service) create(ctx context.Context, caller *api.Identity, in *catalog.Sent[Request]) (Webhook, error) {
	r := in.Body
	if err := cmp.Or(caller.Require(api.WebhookManage, api.Everywhere), api.CheckName("name", r.Name, catalog.MaxName)); err != nil {
		return Webhook{}, err
	}
	address, err := outbound.Check(r.URL, caller.Admin)
	if err != nil {
		return Webhook{}, api.Invalid("url", "is refused: %v", err)
	} else if len(r.Events) > maxPatterns || slices.ContainsFunc(r.Events, unknownType) {
		return Webhook{}, api.Invalid("events", "must be up to %d types, such as apply.failed or rollout.*, that start with one of: %s",
			maxPatterns, families)
	}
	w := &stored{Webhook: Webhook{Subscription: catalog.Subscription{ID: uuid.NewString(), Events: r.Events}, Name: r.Name,
		Host: address.Host}, ByAdmin: caller.Admin, Grant: auth.GrantOf(caller, s.Now())}
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	if w.Key, err = s.Pack(w.ID, key, true); err != nil {
		return Webhook{}, err
	} else if w.Sealed, err = s.Pack(w.ID, []byte(r.URL), true); err != nil {
		return Webhook{}, err
	}
	err = s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		if err := tx.Vacancy("webhooks", "webhook", w.Name, maxWebhooks); err != nil {
			return err
		}
		w.CreatedAt = tx.Now
		w.save(tx)
		return tx.Record(caller.Name, "webhook.create", w.Name, w.Host)
	})
	w.Secret = signature.SecretPrefix + base64.StdEncoding.EncodeToString(key)
	return w.Webhook, err
}

func (s *Service) list(ctx context.Context, caller *api.Identity, _ *catalog.Scope) (list catalog.Items[*Webhook], _ error) {
	if err := caller.Require(api.WebhookManage, api.Everywhere); err != nil {
		return list, err
	}
	view := s.View(ctx, caller.Tenant)
	hooks, err := catalog.All[stored](view, `SELECT state FROM webhooks WHERE tenant = $1 ORDER BY name`, caller.Tenant)
	if err != nil {
		return list, err
	}
	for _, w := range hooks {
		if err := w.authorize(view, s.Now()); errors.Is(err, auth.ErrLapsed) {
			w.Stopped, w.Error = true, "stopped: "+err.Error()+"; to go on, resume that access, or delete the webhook and create it again"
		} else if err != nil {
			return list, err
		}
		list.Items = append(list.Items, &w.Webhook)
	}
	return list, nil
}

func (s *Service) delete(ctx context.Context, caller *api.Identity, in *catalog.Named) (gone Webhook, _ error) {
	if err := caller.Require(api.WebhookManage, api.Everywhere); err != nil {
		return gone, err
	}
	err := s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		w, err := read(&tx.Reader, in.Name)
		if err != nil {
			return err
		}
		gone = w.Webhook
		if err := tx.Exec([]string{`DELETE FROM webhooks WHERE id = $1`, `DELETE FROM deliveries WHERE webhook_id = $1`}, w.ID); err != nil {
			return err
		}
		return tx.Record(caller.Name, "webhook.delete", w.Name, w.Host)
	})
	return gone, err
}
