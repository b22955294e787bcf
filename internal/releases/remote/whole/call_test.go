package whole

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote"
	"github.com/lockstep-fleet/lockstep/internal/releases/remote/rpc"
	"github.com/lockstep-fleet/lockstep/release"
)

// pipe is one end of a connection.
type pipe struct {
	in, out chan []byte
	life    context.Context
	end     func()
}

func (p pipe) Send(frame []byte) error { p.out <- frame; return nil }
func (p pipe) Close()                  { p.end() }

func (p pipe) Receive(ctx context.Context) ([]byte, error) {
	select {
	case frame := <-p.in:
		return frame, nil
	case <-p.life.Done():
	case <-ctx.Done():
	}
	return nil, releases.ErrUnavailable
}

// hub has one worker, whose applies run apply. It admits what is asked for, as changed by admit.
type hub struct {
	releases.Session
	intent releases.Intent
	admit  func(*releases.Intent)
	apply  func(ctx context.Context, job Job, cut func()) error
}

func (h *hub) Err() error { return nil }
func (h *hub) Close()     {}

func (h *hub) Begin(_ context.Context, intent releases.Intent) (releases.Session, error) {
	h.intent = intent
	if h.admit != nil {
		h.admit(&h.intent)
	}
	return h, nil
}

func (h *hub) Dial(ctx context.Context, _ string, _ int) (releases.Conn, error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	up, down := make(chan []byte, 16), make(chan []byte, 16)
	server := rpc.NewServer(pipe{down, up, life, end}, h.intent.Verb.Access())
	own := NewServer(&remote.Agent{}, server, remote.Visit{Intent: h.intent})
	Apply.Handle(own, func(ctx context.Context, j Job, _ Change) (Outcome, error) {
		return Outcome{Begun: true}, h.apply(ctx, j, end)
	})
	go server.Serve(life)
	return pipe{up, down, life, end}, nil
}

var shop = Job{Cluster: "east", Release: release.OwnedBy{Namespace: "prod", Release: "shop"}}

func TestAWorkerDeletesOnlyWhatTheCallerConfirms(t *testing.T) {
	t.Parallel()
	asks := func(ctx context.Context, j Job, _ func()) error {
		return j.Confirm(ctx, []release.OwnerRef{{Name: "old"}}, 1)
	}
	for _, answer := range []error{nil, errors.New("declined")} {
		job, asked := shop, ""
		job.Confirm = func(_ context.Context, deletes []release.OwnerRef, _ int) error {
			asked = deletes[0].Name
			return answer
		}
		o, err := Apply.Do(t.Context(), Target{Job: job, Queue: &hub{apply: asks}}, Change{})
		if asked != "old" || !o.Begun || (err == nil) != (answer == nil) {
			t.Errorf("after the answer %v about %q: %+v, %v", answer, asked, o, err)
		}
	}
}

func TestAWorkerTakesOnlyTheCallThatTheHubHasAdmitted(t *testing.T) {
	t.Parallel()
	for _, admit := range []func(*releases.Intent){
		func(i *releases.Intent) { i.Verb = releases.VerbRead },
		func(i *releases.Intent) { i.Verb = releases.VerbApply },
		func(i *releases.Intent) { i.Subject = "release prod/other" },
	} {
		h := &hub{admit: admit, apply: func(context.Context, Job, func()) error { return nil }}
		if o, err := Apply.Do(t.Context(), Target{Job: shop, Queue: h}, Change{Uninstall: new(true)}); o.Begun || err == nil {
			t.Errorf("an uninstall under %+v: %+v, %v", h.intent, o, err)
		}
	}
}

func TestAChangeThatIsCutOffIsInterruptedAndItsEndIsUnknown(t *testing.T) {
	t.Parallel()
	interrupted := make(chan struct{})
	h := &hub{apply: func(ctx context.Context, _ Job, cut func()) error {
		cut()
		<-ctx.Done()
		<-interrupted
		return nil
	}}
	_, err := Apply.Do(t.Context(), Target{Job: shop, Queue: h}, Change{})
	interrupted <- struct{}{}
	if !errors.Is(err, releases.ErrUnavailable) || !strings.Contains(err.Error(), "is unknown, so see the history of release shop") {
		t.Errorf("got %v", err)
	}
}
