package queue

import (
	"context"
	"fmt"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// maxUnread keeps a peer from filling the memory of one that does not read.
const maxUnread = 8 * releases.MaxFrame

var errClosed = unavailable("the connection is closed")

// conn implements [releases.Conn]. Its link's lock guards it.
type conn struct {
	link *link
	id   string
	// life ends when no more frames will arrive. Its cause is [releases.ErrUnavailable].
	life context.Context
	end  context.CancelCauseFunc

	arrived chan struct{}
	inbox   [][]byte
	partial []byte
	unread  int
	closed  bool
}

func (c *conn) Send(frame []byte) error {
	if len(frame) > releases.MaxFrame {
		return fmt.Errorf("a message for the hub's queue has %d bytes, and the limit is %d MiB", len(frame), releases.MaxFrame>>20)
	}
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	for ; len(frame) > MaxPart; frame = frame[MaxPart:] {
		c.link.queue(Message{Kind: Part, Conn: c.id, Data: frame[:MaxPart]})
	}
	c.link.queue(Message{Kind: Frame, Conn: c.id, Data: frame})
	return nil
}

// Receive gives the frames that have arrived before it looks at ctx, which may have ended with the connection.
func (c *conn) Receive(ctx context.Context) ([]byte, error) {
	for {
		if frame, ready, err := c.next(); ready {
			return frame, err
		} else if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		select {
		case <-c.arrived:
		case <-c.life.Done():
		case <-ctx.Done():
		}
	}
}

func (c *conn) next() (frame []byte, ready bool, _ error) {
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if len(c.inbox) == 0 || c.link.life.Err() != nil {
		err := context.Cause(c.life)
		if err == nil {
			err = context.Cause(c.link.life)
		}
		return nil, err != nil, err
	}
	frame, c.inbox[0], c.inbox = c.inbox[0], nil, c.inbox[1:]
	c.unread -= len(frame)
	if len(c.inbox) > 0 {
		signal(c.arrived)
	}
	return frame, true, nil
}

func (c *conn) Close() { c.closeFor("") }

// closeFor tells the other side why.
func (c *conn) closeFor(reason string) {
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	c.drop(reason)
}

// drop needs the lock.
func (c *conn) drop(reason string) {
	if c.closed {
		return
	}
	if reason == "" {
		c.end(errClosed)
	} else {
		c.end(unavailable("%s", reason))
	}
	c.closed, c.inbox, c.partial = true, nil, nil
	delete(c.link.conns, c.id)
	c.link.queue(Message{Kind: Close, Conn: c.id, Data: []byte(reason)})
}

// take needs the lock.
func (c *conn) take(m Message) {
	c.unread += len(m.Data)
	switch {
	case m.Kind == Close && len(m.Data) == 0:
		c.end(unavailable("the other side has closed the connection"))
		delete(c.link.conns, c.id)
	case m.Kind == Close:
		c.end(unavailable("%.1000s", m.Data))
		delete(c.link.conns, c.id)
	case c.unread > maxUnread || len(c.partial)+len(m.Data) > releases.MaxFrame:
		c.drop("more was sent through the hub's queue than the other side can take")
	case m.Kind == Part:
		c.partial = append(c.partial, m.Data...)
	default:
		if c.partial != nil {
			m.Data = append(c.partial, m.Data...)
		}
		c.inbox, c.partial = append(c.inbox, m.Data), nil
		signal(c.arrived)
	}
}

func signal(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
