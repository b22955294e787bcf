package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// stopTime is how long a call that is cancelled may take to stop, before its connection is given up.
const stopTime = time.Minute

// A Call is one kind of request, with the access that it needs.
type Call[In, Out any] struct {
	Name   string
	Access releases.Access
}

// Client is the calling end of a connection. It is safe for concurrent use.
type Client struct {
	wire
	life context.Context
	end  context.CancelCauseFunc

	calling sync.Mutex
	last    int64
	replies map[int64]chan message
}

// NewClient calls notice for each one, in order with the replies. It must not block.
func NewClient(conn releases.Conn, notice func(name string, body json.RawMessage)) *Client {
	c := &Client{wire: wire{conn: conn}, replies: map[int64]chan message{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	go func() {
		c.fail(c.read(c.life, func(m message) {
			if m.ID == 0 {
				notice(m.Name, m.Body)
			} else if reply := c.forget(m.ID); reply != nil {
				reply <- m
			}
		}))
	}()
	return c
}

// Err is set once the connection has ended, and is [releases.ErrUnavailable].
func (c *Client) Err() error { return context.Cause(c.life) }

// Close ends the calls under way, on both sides.
func (c *Client) Close() { c.fail(errors.New("the connection to its worker is closed")) }

func (c *Client) fail(why error) {
	c.end(Unavailable(why))
	c.conn.Close()
}

func (c *Client) expect() (int64, chan message) {
	c.calling.Lock()
	defer c.calling.Unlock()
	c.last++
	c.replies[c.last] = make(chan message, 1)
	return c.last, c.replies[c.last]
}

func (c *Client) forget(id int64) chan message {
	c.calling.Lock()
	defer c.calling.Unlock()
	reply := c.replies[id]
	delete(c.replies, id)
	return reply
}

// Do may return a result with an error. If ctx ends, it returns once the other side has stopped.
func (call Call[In, Out]) Do(ctx context.Context, c *Client, in In) (out Out, _ error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	m, err := c.call(ctx, message{Name: call.Name, Body: body})
	if err != nil {
		return out, err
	}
	if m.Body != nil {
		if err := Decode(m.Body, &out); err != nil {
			return out, fmt.Errorf("read the worker's answer to %s: %w", call.Name, err)
		}
	}
	return out, m.Error.Err()
}

func (c *Client) call(ctx context.Context, m message) (message, error) {
	if ctx.Err() != nil {
		return m, context.Cause(ctx)
	}
	id, reply := c.expect()
	defer c.forget(id)
	m.ID = id
	if err := c.send(m, linger); err != nil {
		return m, err
	}
	var late <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case m = <-reply:
			return m, nil
		case <-c.life.Done():
			return m, c.Err()
		case <-cancelled:
			cancelled, late = nil, time.After(stopTime)
			_ = c.send(message{ID: id, Cancel: ErrorOf(context.Cause(ctx))}, linger)
		case <-late:
			c.fail(fmt.Errorf("its worker did not stop within %s", stopTime))
		}
	}
}
