package whole

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
)

// A Line carries many reads of one target in one session, so that the audit log has them once. That session must have
// the calls' verb, and no subject. It is safe for concurrent use.
type Line struct {
	Operation *remote.Operation
	Cluster   string

	mu     sync.Mutex
	client *rpc.Client
}

// Connect says why the target cannot be used, if it cannot. It dials again after a worker has gone.
func (l *Line) Connect(ctx context.Context) (_ *rpc.Client, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil || l.client.Err() != nil {
		l.client, err = l.Operation.Dial(ctx, l.Cluster, func(string, json.RawMessage) {})
	}
	return l.client, err
}

// Ask is Do on a line, for a call that writes nothing. It asks once more if the connection ends, as it does when a worker restarts.
func (c Call[In, Out]) Ask(ctx context.Context, l *Line, in In) (out Out, _ error) {
	for again := false; ; again = true {
		client, err := l.Connect(ctx)
		if err != nil {
			return out, err
		}
		out, err = c.rpc().Do(ctx, client, request[In]{Cluster: l.Cluster, In: in})
		if err == nil || again || client.Err() == nil {
			return out, err
		}
	}
}
