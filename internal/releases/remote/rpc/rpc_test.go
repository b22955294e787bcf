package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

type pipe struct {
	in, out chan []byte
	frames  *atomic.Int64
	life    context.Context
	end     func()
}

func (p pipe) Close() { p.end() }

func (p pipe) Send(frame []byte) error {
	p.frames.Add(1)
	p.out <- frame
	return nil
}

func (p pipe) Receive(ctx context.Context) ([]byte, error) {
	select {
	case frame := <-p.in:
		return frame, nil
	case <-p.life.Done():
		return nil, errors.New("it is closed")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// connect serves a session that may plan, and counts the frames of both sides.
func connect(t *testing.T, handle func(*Server)) (*Client, *atomic.Int64) {
	life, end := context.WithCancel(t.Context())
	up, down, frames := make(chan []byte, 100), make(chan []byte, 100), new(atomic.Int64)
	s := NewServer(pipe{up, down, frames, life, end}, releases.AccessPlan)
	handle(s)
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
	return NewClient(pipe{down, up, frames, life, end}, func(string, json.RawMessage) {}), frames
}

var double = Call[int, int]{Name: "double", Access: releases.AccessRead}

func TestCallsThatAreMadeTogetherShareAFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, frames := connect(t, func(s *Server) { double.Handle(s, func(_ context.Context, n int) (int, error) { return 2 * n, nil }) })
		var calls sync.WaitGroup
		for n := range 50 {
			calls.Go(func() {
				if got, err := double.Do(t.Context(), c, n); got != 2*n || err != nil {
					t.Errorf("twice %d is %d, %v", n, got, err)
				}
			})
		}
		calls.Wait()
		if frames.Load() != 2 {
			t.Errorf("they took %d frames", frames.Load())
		}
	})
}

func TestACallThatIsCancelledWaitsForTheOtherSide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		c, _ := connect(t, func(s *Server) {
			double.Handle(s, func(ctx context.Context, n int) (int, error) {
				<-ctx.Done()
				if n == 0 {
					<-stuck
				}
				return n, fmt.Errorf("stopped: %w", context.Cause(ctx))
			})
		})
		for _, n := range []int{7, 0} {
			ctx, cancel := context.WithCancelCause(t.Context())
			go func() {
				synctest.Wait()
				cancel(errors.New("another failed"))
			}()
			got, err := double.Do(ctx, c, n)
			if n == 7 && (got != 7 || fmt.Sprint(err) != "stopped: another failed") {
				t.Errorf("got %d, %v", got, err)
			} else if n == 0 && (!errors.Is(err, releases.ErrUnavailable) || c.Err() == nil) {
				t.Errorf("a worker that never stops gives %v, and its connection %v", err, c.Err())
			}
		}
	})
}

func TestAStepIsRefusedByName(t *testing.T) {
	write, panics := Call[int, int]{Name: "write", Access: releases.AccessChange}, Call[int, int]{Name: "panics"}
	c, _ := connect(t, func(s *Server) {
		write.Handle(s, func(context.Context, int) (int, error) { return 1, nil })
		panics.Handle(s, func(context.Context, int) (int, error) { panic("hunter2-Xq9") })
	})
	for call, want := range map[Call[int, int]]string{
		write:  "the hub has not admitted this session to the step write",
		double: `its worker is too old for the step "double"; upgrade it`,
		panics: `the worker has failed in the step "panics"`,
	} {
		if _, err := call.Do(t.Context(), c, 0); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", call.Name, err, want)
		}
	}
}

func TestAnErrorKeepsItsKindAndLosesWhatWasHidden(t *testing.T) {
	faults := textfile.Faults{{File: "a.yaml", Line: 3, Cause: "hunter2-Xq9 is no number"}}
	secrets := redact.New()
	secrets.Add("hunter2-Xq9")
	hidden := secrets.Error(remedy.Errorf("%w%.0w; %s", faults, releases.ErrFrozen, remedy.Unfreeze))
	for _, sent := range []error{hidden, faults} {
		text, _ := json.Marshal(ErrorOf(sent))
		var got *Error
		if err := json.Unmarshal(text, &got); err != nil || got.Error() != sent.Error() {
			t.Fatalf("%s arrives as %v, %v", text, got, err)
		}
		_, located := errors.AsType[textfile.Faults](got)
		frozen := errors.Is(got, releases.ErrFrozen) && len(remedy.In(got)) == 1
		if open := strings.Contains(string(text), "hunter2"); located != open || frozen == open || errors.Is(got, releases.ErrLocked) {
			t.Errorf("%s has faults: %t, and is a freeze with its remedy: %t", text, located, frozen)
		}
	}
}
