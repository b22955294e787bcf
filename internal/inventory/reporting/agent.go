package reporting

import (
	"context"
	"encoding/json"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// After returns an agent that has its cluster reported as soon as it has changed anything, since someone may wait to see that.
func (r *Reporter) After(agent releases.Agent, cluster string) releases.Agent {
	nudges := r.nudgesOf(cluster)
	return reported{agent, func() {
		select {
		case nudges <- struct{}{}:
		default:
		}
	}}
}

func (r *Reporter) nudgesOf(cluster string) chan struct{} {
	nudges, _ := r.nudges.LoadOrStore(cluster, make(chan struct{}, 1))
	return nudges.(chan struct{})
}

type reported struct {
	releases.Agent
	nudge func()
}

func (a reported) Serve(ctx context.Context, conn releases.Conn, intent releases.Intent, caller releases.Caller, blobs releases.Blobs) {
	a.Agent.Serve(ctx, conn, intent, caller, blobs)
	if verb := intent.Verb; verb.Access() > releases.AccessRead && verb != releases.VerbPlan && verb != releases.VerbFollow {
		a.nudge()
	}
}

func (a reported) CatchUp(
	ctx context.Context, subject string, orders []json.RawMessage, caller releases.Caller, blobs releases.Blobs,
) (json.RawMessage, error) {
	defer a.nudge()
	return a.Agent.CatchUp(ctx, subject, orders, caller, blobs)
}
