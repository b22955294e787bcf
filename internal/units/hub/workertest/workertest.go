// Package workertest runs workers whose bridge a test supplies. Only tests may import it.
package workertest

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/units/bridge"
	"github.com/lockstep-fleet/lockstep/lease"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Hub is how a worker reaches one.
func Hub(url, token string) lease.Config {
	return lease.Config{Hubs: []string{url}, Token: func(context.Context) (string, error) { return token, nil }}
}

// Start runs a worker until stop is called, or the test ends.
func Start(t testing.TB, c *worker.Connector) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			t.Errorf("worker %s: %v", c.Name, err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Until fails the test unless something comes to hold within half a minute.
func Until(t testing.TB, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("what was awaited did not happen")
		}
	}
}

// Bridge serves one target, and gives every call to Do.
type Bridge struct {
	bridge.Checks
	Target string
	// Format is by default that of env files.
	Format worker.ToolchainType
	Undo   worker.UndoType
	Do     func(worker.ActionType, Link, Payload) error
}

// Short names, for the many signatures.
type (
	Link    = worker.BridgeWorkerContext
	Payload = worker.BridgeWorkerPayload
)

func (b *Bridge) Info(worker.InfoOptions) worker.BridgeWorkerInfo {
	return worker.BridgeWorkerInfo{SupportedConfigTypes: []*worker.ConfigType{{ProviderType: "Test", Undo: b.Undo,
		ToolchainType:    cmp.Or(b.Format, worker.ToolchainEnv),
		AvailableTargets: []worker.Target{{Name: b.Target, Params: map[string]any{"zone": "a"}}}}}}
}

func (b *Bridge) Apply(c Link, p Payload) error { return b.Do(worker.ActionApply, c, p) }

func (b *Bridge) Refresh(c Link, p Payload) error { return b.Do(worker.ActionRefresh, c, p) }

func (b *Bridge) Import(c Link, p Payload) error { return b.Do(worker.ActionImport, c, p) }

func (b *Bridge) Destroy(c Link, p Payload) error { return b.Do(worker.ActionDestroy, c, p) }

func (b *Bridge) Finalize(c Link, p Payload) error { return b.Do(worker.ActionFinalize, c, p) }
