// Package rpc makes calls over a [releases.Conn]. Calls run side by side, and those that are made together share a
// frame, since each frame is a write to the hub's database.
//
// It may import releases, release, remedy and textfile.
package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

const (
	// A call or a reply waits this long for others, and a notice longer.
	linger, noticeLinger = 2 * time.Millisecond, 250 * time.Millisecond
	// A frame is sent at once when it has fullFrame bytes, and may unpack to maxPlain.
	fullFrame, maxPlain = 1 << 20, 256 << 20
)

// A message is a call, a reply without a Name, or a notice without an ID.
type message struct {
	ID     int64           `json:"id,omitempty"`
	Name   string          `json:"name,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
	Error  *Error          `json:"error,omitempty"`
	Cancel *Error          `json:"cancel,omitempty"`
}

// Decode is [json.Unmarshal] that leaves whole numbers whole, as objects have them.
func Decode(data []byte, into any) error { return kjson.Unmarshal(data, into) }

// Plain returns the text of a frame.
func Plain(frame []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(frame); err != nil || size > maxPlain {
		return nil, errors.New("a frame is damaged")
	}
	return s2.Decode(nil, frame)
}

// A wire gathers messages into frames, each of which is compressed lines of JSON.
type wire struct {
	conn releases.Conn

	mu      sync.Mutex
	pending []byte
	timer   *time.Timer
	due     time.Time
}

func (w *wire) send(m message, within time.Duration) error {
	line, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if len(line) > maxPlain/2 || len(line) > releases.MaxFrame/2 && len(s2.Encode(nil, line)) > releases.MaxFrame-2*fullFrame {
		return fmt.Errorf("a message of %d MiB is more than the hub's queue carries; split the release, or the stack", len(line)>>20)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(append(w.pending, line...), '\n')
	switch due := time.Now().Add(within); {
	case len(w.pending) >= fullFrame:
		w.flush()
	case w.timer == nil:
		w.due, w.timer = due, time.AfterFunc(within, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.flush()
		})
	case due.Before(w.due):
		w.due = due
		w.timer.Reset(within)
	}
	return nil
}

// flush needs the lock. A connection that refuses a frame has ended, as its reader is about to learn.
func (w *wire) flush() {
	if len(w.pending) > 0 {
		_ = w.conn.Send(s2.Encode(nil, w.pending))
	}
	w.pending, w.timer = nil, nil
}

// read returns why the connection has ended.
func (w *wire) read(ctx context.Context, take func(message)) error {
	for {
		frame, err := w.conn.Receive(ctx)
		if err != nil {
			return err
		}
		plain, err := Plain(frame)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(plain) {
			var m message
			if err := json.Unmarshal(line, &m); err != nil {
				return errors.New("a frame is damaged")
			}
			take(m)
		}
	}
}
