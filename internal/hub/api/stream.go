package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
)

const (
	// KeepAlive is how often a stream sends something, and so how soon an idle one ends
	// after its access token has.
	KeepAlive = 5 * time.Second
	// sendTimeout ends a stream whose client has stopped reading.
	sendTimeout = 30 * time.Second
	// sendPart is how much must get through in that time.
	sendPart = 256 << 10
)

// Events is a stream of server-sent events. After one error, it repeats that.
type Events struct {
	out     http.ResponseWriter
	control *http.ResponseController
	failed  error
	// valid fails once the access token has ended.
	valid func() error
}

// Stream answers with the events that serve sends.
func Stream(serve func(*Events)) *huma.StreamResponse { return stream("text/event-stream", serve) }

// Binary answers with what serve gives to [Events.Write].
func Binary(serve func(*Events)) *huma.StreamResponse {
	return stream("application/octet-stream", serve)
}

func stream(contentType string, serve func(*Events)) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		hc.SetHeader("Content-Type", contentType)
		// Otherwise nginx holds back what is sent.
		hc.SetHeader("X-Accel-Buffering", "no")
		hc.SetHeader("Cache-Control", "no-store")
		_, out := humago.Unwrap(hc)
		events := &Events{out: out, control: http.NewResponseController(out), valid: func() error { return StillValid(hc.Context()) }}
		serve(events)
		_ = events.Flush()
	}}
}

// Follow calls changed at once and whenever it is woken, and beat at each [KeepAlive], and flushes after each.
// It returns at the first error, or when draining is closed or ctx ends.
func (e *Events) Follow(ctx context.Context, woken, draining <-chan struct{}, changed, beat func() error) {
	ticker := time.NewTicker(KeepAlive)
	defer ticker.Stop()
	for err := changed(); err == nil && e.Flush() == nil; {
		select {
		case <-woken:
			err = changed()
		case <-ticker.C:
			err = beat()
		case <-draining:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Send adds an event, whose data is JSON. It adds none after the access token has ended.
func (e *Events) Send(event string, value any) error {
	data, err := json.Marshal(value, lenientText)
	if err != nil {
		return err
	}
	return e.Write(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", event, data))
}

// Write adds bytes as they are. It adds none after the access token has ended.
func (e *Events) Write(data []byte) error {
	if refusal, ok := errors.AsType[*Error](e.valid()); ok && refusal.status == http.StatusUnauthorized {
		e.failed = refusal
	}
	return e.write(data)
}

// Comment adds something that a client passes over. It fails once the access token has ended.
func (e *Events) Comment() error {
	if err := e.valid(); err != nil {
		return err
	}
	return e.write([]byte(":\n\n"))
}

func (e *Events) write(text []byte) error {
	for e.failed == nil && len(text) > 0 {
		part := min(len(text), sendPart)
		_ = e.control.SetWriteDeadline(time.Now().Add(sendTimeout))
		_, e.failed = e.out.Write(text[:part])
		text = text[part:]
	}
	return e.failed
}

// Flush sends what has been added.
func (e *Events) Flush() error {
	if e.failed == nil {
		e.failed = e.control.Flush()
	}
	return e.failed
}
