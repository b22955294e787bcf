package drift

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/followed"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/release"
)

const (
	// maxSent bounds the findings that a target lists, and maxKept its members.
	maxSent, maxKept = 1000, 2000
	// permitTimeout is how long a repair waits for leave, before its member is compared again.
	permitTimeout = 30 * time.Second
)

type (
	none = struct{}

	// keeping has the findings that have been reported already as Open.
	keeping struct {
		Members  []kept
		Settings remote.Settings
		Open     []following.Drifted `json:",omitempty"`
	}

	// A notice has one of these. None has a field's value.
	notice struct {
		Report *Report              `json:",omitempty"`
		Open   *[]following.Drifted `json:",omitempty"`
		Repair *request             `json:",omitempty"`
	}

	// A request asks for leave to repair a member. Only the connection that was sent it knows the ticket.
	request struct {
		Owner  release.OwnedBy
		Ticket string
	}
)

var (
	callIdentify = rpc.Call[none, string]{Name: "drift.identify", Access: releases.AccessRead}
	// callKeep lasts for as long as its connection, and callRepair for as long as the repair.
	callKeep   = rpc.Call[keeping, none]{Name: "drift.keep", Access: releases.AccessRead}
	callRepair = rpc.Call[request, none]{Name: "drift.repair", Access: releases.AccessChange}
)

// A Worker keeps stacks on one target, for their followers.
type Worker struct {
	Connect func() (*deploy.Cluster, error)
	// waiting has a *repair for each ticket.
	waiting sync.Map
}

// A ticket is good only for the stack that it was given for.
type ticket struct {
	subject string
	request
}

// A repair is sent the context of its leave, and closes done when it no longer needs that.
type repair struct {
	leave chan context.Context
	done  chan struct{}
}

// Handle adds the calls to a connection.
func (w *Worker) Handle(server *rpc.Server, v remote.Visit) {
	callIdentify.Handle(server, func(ctx context.Context, _ none) (string, error) {
		c, err := w.Connect()
		if err != nil {
			return "", err
		}
		return c.Renewed().ID(ctx)
	})
	callKeep.Handle(server, func(ctx context.Context, in keeping) (none, error) {
		return none{}, w.keep(ctx, server, v.Intent, in)
	})
	callRepair.Handle(server, func(ctx context.Context, r request) (none, error) {
		if v.Intent.Verb != releases.VerbRepair {
			return none{}, fmt.Errorf("the hub has admitted this session to %s, and not to repair", v.Intent.Verb)
		}
		// One that has given up asks again.
		if found, waits := w.waiting.LoadAndDelete(ticket{v.Intent.Subject, r}); waits {
			found.(*repair).leave <- ctx
			<-found.(*repair).done
		}
		return none{}, nil
	})
}

func (w *Worker) keep(ctx context.Context, server *rpc.Server, intent releases.Intent, in keeping) error {
	stack, err := followed.StackOf(intent.Subject)
	if err != nil {
		return err
	} else if len(in.Members) > maxKept || len(in.Open) > maxSent {
		return fmt.Errorf("a worker keeps up to %d of a stack's releases, with %d findings", maxKept, maxSent)
	}
	for _, m := range in.Members {
		if err := errors.Join(kinds.ValidateNamespace(m.Owner.Namespace), release.ValidateName(m.Owner.Release)); err != nil {
			return err
		}
	}
	own, err := w.Connect()
	if err != nil {
		return err
	}
	k := &Keeper{Log: slog.Default().With("stack", stack.String()), changed: make(signal, 1),
		Report: func(r Report) { server.Notify("drift", notice{Report: &r}) }}
	c := newCluster(k, stack.Release, strings.Join(intent.Targets, ","))
	for _, o := range in.Open {
		c.inherit(o)
	}
	c.publish()
	c.adopt(in.Members)
	s := c.session(own.Renewed().Client(), in.Settings.Options())
	s.permit = func(ctx context.Context, owner release.OwnedBy) (context.Context, func(), error) {
		return w.awaitLeave(ctx, server, ticket{intent.Subject, request{owner, rand.Text()}})
	}
	var keeping sync.WaitGroup
	defer keeping.Wait()
	keeping.Go(func() { s.keepAll(ctx) })
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-k.changed:
			open := append([]following.Drifted{}, c.findings()...)
			server.Notify("drift", notice{Open: new(open[:min(len(open), maxSent)])})
		}
	}
}

func (w *Worker) awaitLeave(ctx context.Context, server *rpc.Server, t ticket) (context.Context, func(), error) {
	r := &repair{leave: make(chan context.Context, 1), done: make(chan struct{})}
	w.waiting.Store(t, r)
	defer w.waiting.Delete(t)
	server.Notify("drift", notice{Repair: &t.request})
	select {
	case leave := <-r.leave:
		ctx, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(leave, cancel)
		return ctx, func() {
			stop()
			cancel()
			close(r.done)
		}, nil
	case <-ctx.Done():
	case <-time.After(permitTimeout):
	}
	close(r.done)
	return nil, nil, errors.New("the follower has given no leave to repair")
}
