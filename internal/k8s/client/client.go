// Package client speaks JSON to a Kubernetes API server, with the one retry
// policy. It passes objects as bytes, so that callers decode only what they
// need, and it discovers only the API groups that are asked for. Of client-go
// it uses the credentials and transport; it imports nothing else of Lockstep.
package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	dialTimeout = 8 * time.Second
	// requestTimeout is just above the server's own limit of a minute.
	requestTimeout = 70 * time.Second
	// defaultPatience is short, so that a wrong address fails at once.
	defaultPatience = time.Second
)

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	http  *http.Client
	base  string
	clock *clock
	// refreshes is set if a 401 makes the transport get new credentials.
	refreshes bool
	// answers has discovery's for each path. Asking for each group version by itself
	// means that a broken one troubles only the releases that use it.
	answers *sync.Map
	shared  *sync.Map
	// renewed is zero unless the discovery is older than this client's work.
	renewed  time.Time
	patience time.Duration
	guard    func(context.Context) error
	warn     func(string)
	cache    Cache
	// slots, if set, bounds the requests in flight.
	slots chan struct{}
}

// Cache may answer a read in the server's place. A list that it answers has no version to watch from.
type Cache interface {
	Get(context.Context, Target) (body []byte, answered bool)
	List(context.Context, Query) (items [][]byte, answered bool)
}

// New connects lazily: it sends nothing.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	if addr, err := netip.ParseAddr(base.Hostname()); err == nil && addr.IsLoopback() {
		// There is no bandwidth to save, and both ends would pay for it.
		config.DisableCompression = true
	}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	}
	k := &clock{}
	transport, refreshes, err := authenticated(config, k)
	if err != nil {
		return nil, err
	}
	return &Client{http: transport, base: strings.TrimSuffix(base.String(), "/"),
		clock: k, refreshes: refreshes, answers: &sync.Map{}, shared: &sync.Map{}, patience: defaultPatience}, nil
}

// WithPatience returns a client that retries a failing request for that long.
func (c *Client) WithPatience(patience time.Duration) *Client {
	derived := *c
	derived.patience = patience
	return &derived
}

// WithGuard returns a client that calls guard before each attempt at a request,
// and gives up if it fails.
func (c *Client) WithGuard(guard func(context.Context) error) *Client {
	derived := *c
	derived.guard = guard
	return &derived
}

// Shared is where callers keep what they share among all the clients of one connection. Each uses keys of its own type.
func (c *Client) Shared() *sync.Map { return c.shared }

// WithWarnings returns a client that passes the server's warnings to warn.
func (c *Client) WithWarnings(warn func(string)) *Client {
	derived := *c
	derived.warn = warn
	return &derived
}

// WithCache returns a client that asks the cache first.
func (c *Client) WithCache(cache Cache) *Client {
	derived := *c
	derived.cache = cache
	return &derived
}

// WithLimit returns a client that, with all that are derived from it, has at most so many requests
// in flight. Watches do not count. Neither do Leases, whose renewals must not queue.
func (c *Client) WithLimit(requests int) *Client {
	derived := *c
	derived.slots = make(chan struct{}, requests)
	return &derived
}

type request struct {
	method, path string
	query        url.Values
	contentType  string
	accept       string
	body         []byte
	// date, if set, receives the time of the reply.
	date *time.Time
}

// do sends a request until it succeeds or the retry policy gives up. Sending
// one twice is safe because every write has a precondition.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	var body []byte
	if c.slots != nil && !strings.HasPrefix(r.path, "/apis/"+Leases.Group+"/") {
		select {
		case c.slots <- struct{}{}:
			defer func() { <-c.slots }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	err := c.retry(ctx, func() error {
		ctx, cancel := c.WithTimeout(ctx, requestTimeout, context.DeadlineExceeded)
		defer cancel()
		response, err := c.send(ctx, r)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		// Callers keep replies, so these have no spare room.
		if size := response.ContentLength; size > 0 && size <= 1<<20 {
			body = make([]byte, size)
			_, err = io.ReadFull(response.Body, body)
		} else {
			body, err = io.ReadAll(response.Body)
		}
		if err != nil {
			return c.unreachable(err)
		}
		if r.date != nil {
			*r.date, _ = http.ParseTime(response.Header.Get("Date"))
		}
		return nil
	})
	return body, err
}

// send makes one attempt, and turns any reply but a success into an error.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	target := c.base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, fmt.Errorf("build a request: %w", err)
	}
	req.Header.Set("Accept", r.accept+"application/json")
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	response, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if c.warn != nil {
		warnings, _ := utilnet.ParseWarningHeaders(response.Header["Warning"])
		for _, w := range warnings {
			c.warn(w.Text)
		}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<20))
	return nil, statusError(response, body)
}
