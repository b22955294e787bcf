package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// Worker serves the connections and orders of one worker's targets. Its fields must not change once it runs.
type Worker struct {
	Hub  *hubclient.Client
	Name string
	// Agents are by target.
	Agents map[string]releases.Agent
	Log    *slog.Logger
}

// tenure is one Run.
type tenure struct {
	worker *Worker
	log    *slog.Logger
	token  int32
	link   *link
	work   sync.WaitGroup
	blobs  blobCache

	mu    sync.Mutex
	turns map[Topic]*turn
}

// Run serves until ctx ends or the hub knows of a later tenure, and returns once all its work has stopped.
// It is called once for each fencing token, after the hub has heard of that.
func (w *Worker) Run(ctx context.Context, fencingToken int32) {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	over := unavailable("the tenure of worker %s has ended", w.Name)
	defer context.AfterFunc(ctx, func() { end(over) })()
	t := &tenure{worker: w, log: cmp.Or(w.Log, slog.Default()), token: fencingToken, turns: map[Topic]*turn{}}
	t.link = newLink(life, w.Hub, t.path("/frames")+"&", superseded)
	t.work.Go(func() {
		// The hub also refuses a batch if it has lost the mailbox, and then the stream says so.
		for life.Err() == nil {
			_ = t.link.send()
		}
	})
	_ = t.link.listen(t.receive)
	end(over)
	t.work.Wait()
}

// superseded leaves out other refusals: one of several hubs may be older, and a token that has ended soon ends the tenure.
func superseded(err error) bool { return hubclient.Status(err) == http.StatusConflict }

func (t *tenure) path(rest string) string {
	return fmt.Sprint("/v1alpha1/workers/", url.PathEscape(t.worker.Name), "/releases", rest, "?token=", t.token)
}

// receive has the link's lock.
func (t *tenure) receive(m Message) {
	switch m.Kind {
	case Open:
		c := t.link.connect(m.Conn)
		t.work.Go(func() {
			err := guarded(func() error { return t.serve(c, m.Data) })
			if err == nil || c.life.Err() != nil {
				c.Close()
				return
			}
			t.log.Warn("a connection for releases has failed", "error", err)
			c.closeFor(fmt.Sprintf("worker %s: %.1000s", t.worker.Name, err))
		})
	case Due:
		var topics []Topic
		if err := json.Unmarshal(m.Data, &topics); err != nil {
			t.log.Warn("cannot read which orders are due", "error", err)
		}
		for _, topic := range topics {
			t.attend(topic)
		}
	}
}

func (t *tenure) agent(target string) (releases.Agent, error) {
	if agent := t.worker.Agents[target]; agent != nil {
		return agent, nil
	}
	return nil, fmt.Errorf("it takes no releases for target %s", target)
}

func (t *tenure) serve(c *conn, data []byte) error {
	var o Opening
	if err := json.Unmarshal(data, &o); err != nil {
		return fmt.Errorf("read what a connection is for: %w", err)
	} else if len(o.Intent.Targets) != 1 {
		return fmt.Errorf("a connection is for %d targets", len(o.Intent.Targets))
	}
	agent, err := t.agent(o.Intent.Targets[0])
	if err != nil {
		return err
	}
	if access := o.Intent.Verb.Access(); access == releases.AccessPlan || access == releases.AccessChange {
		leave, err := t.enter(Topic{Target: o.Intent.Targets[0], Subject: o.Intent.Subject})
		if err != nil {
			return err
		}
		defer leave()
	}
	agent.Serve(c.life, c, o.Intent, o.Caller, t.blob)
	return nil
}

// guarded keeps one target's panic from the worker's others, and from coming back with its order at each start.
// The panic's value is left out, as it may quote what was sent.
func guarded(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug has stopped the work (%T); please report it, with this:\n%s", cause, debug.Stack())
		}
	}()
	return do()
}
