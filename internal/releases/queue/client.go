package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

const (
	// DefaultPatience is twice a worker's usual TTL.
	DefaultPatience = 30 * time.Second
	// firstPatience is for a hub that has not answered yet, and may never.
	firstPatience = 10 * time.Second

	root = "/v1alpha1/releases"
)

// Client implements [releases.Queue]. It is safe for concurrent use.
type Client struct {
	// Patience is how long a session outlasts an outage of the hub. It must not change once the client is used.
	Patience time.Duration

	hub *hubclient.Client
	// gaveUp is when a request last ran out of patience. The next one, if it follows at once, does not wait as long again.
	gaveUp atomic.Pointer[time.Time]
}

// NewClient sends nothing.
func NewClient(hub *hubclient.Client) *Client { return &Client{Patience: DefaultPatience, hub: hub} }

// ask is for a request outside a session.
func (c *Client) ask(ctx context.Context, method, path string, in, out any) error {
	start := time.Now()
	last := c.gaveUp.Load()
	again := last != nil && start.Sub(*last) < time.Second
	late := func(err error) bool {
		return hubclient.Refused(err) || again || time.Since(start) > min(c.Patience, firstPatience)
	}
	err := ask(ctx, 0, late, func(ctx context.Context) error { return c.hub.Do(ctx, method, root+path, in, out) })
	switch {
	case hubclient.Status(err) == http.StatusNotFound:
		return errors.New("the hub is too old to reach targets with releases; upgrade it")
	case err == nil || hubclient.Refused(err):
		return err
	}
	if !again && ctx.Err() == nil {
		c.gaveUp.Store(new(time.Now()))
	}
	return cmp.Or(context.Cause(ctx), unavailable("%w", err))
}

// Targets returns, by name, those on which the caller has any right for releases.
func (c *Client) Targets(ctx context.Context) ([]Target, error) {
	var list Targets
	err := c.ask(ctx, http.MethodGet, "/targets", nil, &list)
	return list.Items, err
}

// Orders returns those that are pending, held or failed on the same targets, for one subject or, with none, for all.
func (c *Client) Orders(ctx context.Context, subject string) ([]ListedOrder, error) {
	var list ListedOrders
	err := c.ask(ctx, http.MethodGet, "/orders?subject="+url.QueryEscape(subject), nil, &list)
	return list.Items, err
}

// Begin implements [releases.Queue]. ctx bounds only the beginning.
func (c *Client) Begin(ctx context.Context, intent releases.Intent) (releases.Session, error) {
	id := rand.Text()
	s := &session{client: c, path: root + "/sessions/" + id, dialed: map[string]bool{}, flushed: make(chan struct{})}
	if err := c.ask(ctx, http.MethodPost, "/sessions", Beginning{id, intent}, &s.begun); err != nil {
		return nil, err
	}
	s.start(context.WithoutCancel(ctx))
	return s, nil
}
