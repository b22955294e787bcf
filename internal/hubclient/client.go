// Package hubclient sends requests to a hub, or to whichever of several answers, and
// says when to send them again. It imports only the standard library.
package hubclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxReply = 192 << 20
	// silence ends a stream. A hub sends something every few seconds.
	silence = 15 * time.Second
)

// Client is safe for concurrent use.
type Client struct {
	hubs  []string
	token func(context.Context) (string, error)
	http  *http.Client
	// tenant, if set, is named in every request.
	tenant string
	// current is the hub that is asked first.
	current atomic.Int64
}

// New sends nothing. Without an HTTP client it makes one.
func New(hubs []string, token func(context.Context) (string, error), client *http.Client) (*Client, error) {
	if len(hubs) == 0 || token == nil {
		return nil, errors.New("a client needs a hub's address and an access token")
	}
	c := &Client{token: token}
	for _, hub := range hubs {
		parsed, err := url.Parse(strings.TrimSpace(hub))
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.User != nil || parsed.RawQuery != "" {
			return nil, errors.New("a hub's address is like https://hub.example.com:8470, with no user or query")
		}
		c.hubs = append(c.hubs, strings.TrimSuffix(parsed.String(), "/"))
	}
	if client == nil {
		client = &http.Client{Transport: Transport()}
	}
	c.http = new(*client)
	// A redirect could take the access token to another server.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// InTenant returns a client for an admin who acts in another tenant. An empty name is the caller's own.
func (c *Client) InTenant(name string) *Client {
	return &Client{hubs: c.hubs, token: c.token, http: c.http, tenant: name}
}

// Hubs gives the addresses, in a form that can be compared.
func (c *Client) Hubs() []string { return slices.Clone(c.hubs) }

// Transport keeps enough connections for many leases at once.
func Transport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 256
	// Otherwise every request would go on using a connection that has gone silent.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 2 * time.Second}
	return t
}

// Bytes is a request's body that is sent as it is, and not as JSON.
type Bytes []byte

// Do sends in, if it is not nil, and decodes the reply into out, if that is not.
// A request that gets no answer goes to the next hub, so it must be safe to repeat.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	response, err := c.send(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err == nil && out != nil {
		err = json.Unmarshal(body, out)
	}
	if err != nil {
		return fmt.Errorf("read the hub's reply: %w", err)
	}
	return nil
}

// Stream passes on server-sent events until the stream or ctx ends, or see fails.
// It never returns nil.
func (c *Client) Stream(ctx context.Context, path string, see func(event string, data []byte) error) error {
	return c.download(ctx, path, func(ctx context.Context, body heard) error {
		lines, event := bufio.NewScanner(body), ""
		for lines.Buffer(nil, maxReply); lines.Scan(); {
			if name, ok := bytes.CutPrefix(lines.Bytes(), []byte("event: ")); ok {
				event = string(name)
			} else if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
				body.idle.Stop()
				if err := see(event, data); err != nil {
					return err
				}
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return errors.Join(errors.New("the hub ended the stream"), lines.Err())
	})
}

// Download passes on the body of a GET, which fails once the hub has been silent for a while.
func (c *Client) Download(ctx context.Context, path string, read func(io.Reader) error) error {
	return c.download(ctx, path, func(_ context.Context, body heard) error { return read(body) })
}

// download gives read a context that the hub's silence ends.
func (c *Client) download(ctx context.Context, path string, read func(context.Context, heard) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(silence, func() { cancel(errors.New("the hub has gone silent")) })
	defer idle.Stop()
	response, err := c.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return read(ctx, heard{response.Body, idle})
}

// heard keeps a long event on a slow link from counting as silence.
type heard struct {
	io.Reader
	idle *time.Timer
}

func (h heard) Read(p []byte) (int, error) {
	h.idle.Reset(silence)
	return h.Reader.Read(p)
}

func (c *Client) send(ctx context.Context, method, path string, in any) (response *http.Response, err error) {
	var body []byte
	contentType := "application/json"
	if raw, ok := in.(Bytes); ok {
		body, contentType = raw, "application/octet-stream"
	} else if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	token, err := c.token(ctx)
	if err != nil {
		return nil, fmt.Errorf("get the access token: %w", err)
	}
	for range c.hubs {
		turn := c.current.Load()
		response, err = c.try(ctx, c.hubs[turn%int64(len(c.hubs))], method, path, token, contentType, body)
		if err == nil || Refused(err) || errors.Is(ctx.Err(), context.Canceled) {
			break
		}
		// After a timeout too, so that the next request avoids a hub that hangs.
		c.current.CompareAndSwap(turn, turn+1)
		if ctx.Err() != nil {
			break
		}
	}
	return response, err
}

func (c *Client) try(ctx context.Context, hub, method, path, token, contentType string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, hub+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.tenant != "" {
		query := request.URL.Query()
		query.Set("tenant", c.tenant)
		request.URL.RawQuery = query.Encode()
	}
	request.Header.Set("Authorization", "Bearer "+token)
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := c.http.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the hub at %s: %w", hub, wrapped.Err)
	} else if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%s answered %s", hub, response.Status)
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return nil, refusal
}

// Error is a hub's refusal.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Field names the bad part of a request.
	Field      string        `json:"field,omitempty"`
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool {
	return e.Status >= http.StatusInternalServerError || e.Status == http.StatusTooManyRequests || e.Status == http.StatusRequestTimeout
}

// Refused reports whether err is an answer of the hub's that asking again would not change.
func Refused(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && !refusal.Temporary()
}

// Status is that of the hub's answer, or 0 if err is not one.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}
