// Package whole sends a whole call of package deploy to a worker, for a release on one target or for the target itself.
// Such a call has no coordinator: the worker runs it as the command line would, and package deploy/agent is that end.
// If the connection ends, the call is interrupted there, and a change is reverted.
//
// It may import remote, and what that may.
package whole

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// A Call is one kind of them. A worker takes it only in a session of its verb, so that the audit log says what was done.
type Call[In, Out any] struct {
	name string
	verb func(In) releases.Verb
}

func call[In, Out any](name string, verb releases.Verb) Call[In, Out] {
	return Call[In, Out]{name, func(In) releases.Verb { return verb }}
}

func (c Call[In, Out]) rpc() rpc.Call[request[In], Out] {
	return rpc.Call[request[In], Out]{Name: "whole." + c.name, Access: releases.AccessRead}
}

type request[In any] struct {
	Cluster  string          `json:"cluster"`
	Release  release.OwnedBy `json:"release,omitzero"`
	Stack    bool            `json:"stack,omitempty"`
	Settings remote.Settings `json:"settings"`
	Confirms bool            `json:"confirms,omitempty"`
	In       In              `json:"in,omitzero"`
}

// notice has one of an event, a count of objects that are awaited, deletions to confirm, and only a text.
type notice struct {
	Event   *release.Event      `json:"event,omitempty"`
	Waiting *int                `json:"waiting,omitempty"`
	Deletes *[]release.OwnerRef `json:"deletes,omitempty"`
	Text    string              `json:"text,omitempty"`
}

// callConfirm answers a notice of deletions, with nil for yes.
var callConfirm = rpc.Call[*rpc.Error, None]{Name: "whole.confirm", Access: releases.AccessChange}

// Job is what a call is about, at either end.
type Job struct {
	Cluster string
	// Release is zero for a call on the cluster itself.
	Release release.OwnedBy
	// Stack makes that a stack's name. Only a rendering is about one.
	Stack   bool
	Options kube.Options
	// Confirm, if set, is asked before a plan that deletes is carried out.
	Confirm func(ctx context.Context, deletes []release.OwnerRef, clusters int) error
}

func (j Job) subject() string {
	if j.Release == (release.OwnedBy{}) {
		return ""
	}
	return member.Scope{Name: j.Release, Stack: j.Stack}.Subject()
}

// Target is where a job is sent.
type Target struct {
	Job
	Queue releases.Queue
	// Detail is for the audit log, and Blobs are those of a source.
	Detail string
	Blobs  map[string][]byte
}

// Do may return a result with an error.
func (c Call[In, Out]) Do(ctx context.Context, t Target, in In) (out Out, err error) {
	if t.Options.Lean {
		return out, remote.ErrUnit
	}
	intent := releases.Intent{Verb: c.verb(in), Subject: t.subject(), Targets: []string{t.Cluster}, Detail: t.Detail}
	op := remote.Begin(ctx, t.Queue, intent)
	defer op.Close()
	questions := make(chan []release.OwnerRef, 1)
	client, err := op.Dial(ctx, t.Cluster, func(_ string, body json.RawMessage) { t.hear(body, questions) })
	if err != nil {
		return out, err
	}
	defer client.Close()
	if err := op.Store(ctx, t.Blobs); err != nil {
		return out, err
	}

	var answering sync.WaitGroup
	defer answering.Wait()
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	answering.Go(func() { t.answer(ctx, life, client, questions) })
	out, err = c.rpc().Do(ctx, client, request[In]{t.Cluster, t.Release, t.Stack, remote.SettingsOf(t.Options), t.Confirm != nil, in})
	if err != nil && client.Err() != nil && intent.Verb.Access() == releases.AccessChange && intent.Subject != "" {
		history := remedy.Remedy{Action: remedy.History, Release: t.Release.Release, Namespace: t.Release.Namespace}
		err = remedy.Errorf("%s: %w; how the change has ended is unknown, so see %s", t.Cluster, err, history)
	}
	return out, t.Options.Wording.Error(err)
}

func (t Target) hear(body json.RawMessage, questions chan<- []release.OwnerRef) {
	var n notice
	switch to := t.Options.Progress; {
	case json.Unmarshal(body, &n) != nil:
	case n.Deletes != nil:
		// A worker asks one at a time.
		select {
		case questions <- *n.Deletes:
		default:
		}
	case to == nil:
	case n.Event != nil:
		to.Event(*n.Event)
	case n.Waiting != nil:
		to.Waiting(*n.Waiting, n.Text)
	default:
		to.Note(n.Text)
	}
}

// answer runs for the life of a call, which outlasts ctx while an interrupted change is reverted.
func (t Target) answer(ctx, life context.Context, client *rpc.Client, questions <-chan []release.OwnerRef) {
	asking, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(life, stop)()
	for {
		select {
		case <-life.Done():
			return
		case <-t.Options.Abandon:
			client.Close()
			return
		case deletes := <-questions:
			refusal := errors.New("nobody can confirm the deletions")
			if t.Confirm != nil {
				refusal = t.Confirm(asking, deletes, 1)
			}
			// A connection that has ended fails the call itself.
			_, _ = callConfirm.Do(asking, client, rpc.ErrorOf(refusal))
		}
	}
}

// Server is the worker's end of one connection.
type Server struct {
	remote.Visit
	agent   *remote.Agent
	rpc     *rpc.Server
	answers chan error
}

// NewServer is for [remote.Agent.Extend].
func NewServer(agent *remote.Agent, server *rpc.Server, v remote.Visit) *Server {
	s := &Server{Visit: v, agent: agent, rpc: server, answers: make(chan error, 1)}
	callConfirm.Handle(server, func(_ context.Context, refusal *rpc.Error) (None, error) {
		select {
		case s.answers <- refusal.Err():
		default:
		}
		return None{}, nil
	})
	return s
}

// Handle adds a call. Neither its result nor its error may hold a secret.
func (c Call[In, Out]) Handle(s *Server, do func(context.Context, Job, In) (Out, error)) {
	c.rpc().Handle(s.rpc, func(ctx context.Context, r request[In]) (out Out, _ error) {
		job := Job{Cluster: r.Cluster, Release: r.Release, Stack: r.Stack, Options: s.agent.Options(r.Settings)}
		if verb := c.verb(r.In); verb != s.Intent.Verb || job.subject() != s.Intent.Subject {
			return out, fmt.Errorf("the hub has admitted %s of %q, and not %s of %q", s.Intent.Verb, s.Intent.Subject, verb, job.subject())
		}
		if r.Settings.Progress {
			job.Options.Progress = progress{s.rpc}
		}
		if r.Confirms {
			job.Confirm = s.confirm
		}
		return do(ctx, job, r.In)
	})
}

func (s *Server) confirm(ctx context.Context, deletes []release.OwnerRef, _ int) error {
	s.rpc.Notify("whole", notice{Deletes: new(append([]release.OwnerRef{}, deletes...))})
	select {
	case err := <-s.answers:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type progress struct{ to *rpc.Server }

func (p progress) Event(e release.Event) { p.to.Notify("whole", notice{Event: &e}) }
func (p progress) Note(text string)      { p.to.Notify("whole", notice{Text: text}) }
func (p progress) Waiting(pending int, example string) {
	p.to.Notify("whole", notice{Waiting: &pending, Text: example})
}
