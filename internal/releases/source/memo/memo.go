// Package memo does each piece of a run's work once, however many goroutines ask for it.
package memo

import (
	"context"
	"sync"
)

// A Map holds results by key. Its zero value is ready for use.
type Map[K comparable, V any] struct{ calls sync.Map }

type call[V any] struct {
	done      chan struct{}
	value     V
	err       error
	abandoned bool
}

// Do returns what work gave the first caller with this key. A failure is kept too, unless that caller's ctx had ended.
func (m *Map[K, V]) Do(ctx context.Context, key K, work func() (V, error)) (V, error) {
	for {
		stored, begun := m.calls.LoadOrStore(key, &call[V]{done: make(chan struct{})})
		c := stored.(*call[V])
		if !begun {
			c.value, c.err = work()
			c.abandoned = c.err != nil && ctx.Err() != nil
			if c.abandoned {
				m.calls.Delete(key)
			}
			close(c.done)
			return c.value, c.err
		}
		select {
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		}
	}
}

// Forget has the next call of Do with this key work anew.
func (m *Map[K, V]) Forget(key K) { m.calls.Delete(key) }
