package forge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow"
	"github.com/lockstep-fleet/lockstep/release"
)

// scripted fails as it is told to, and notes each call with the second of the test's own clock.
type scripted struct {
	Forge
	start    time.Time
	failures []error
	calls    []string
}

func (s *scripted) SetStatus(_ context.Context, commit string, status Status) (err error) {
	s.calls = append(s.calls, fmt.Sprintf("%s:%s@%.0f", commit, status.State, time.Since(s.start).Seconds()))
	if len(s.failures) > 0 {
		err, s.failures = s.failures[0], s.failures[1:]
	}
	if e, ok := errors.AsType[*Error](err); ok && e.Code == 429 {
		e.Until = time.Now().Add(10 * time.Minute)
	}
	return err
}

// play takes steps such as a=running, and returns the calls. At a dot the queue does all that it can at once.
func play(t *testing.T, steps string, failures ...error) (calls []string) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{start: time.Now(), failures: failures}
		q := NewStatuses(s, slog.New(slog.DiscardHandler))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		started := false
		for step := range strings.FieldsSeq(steps + " .") {
			commit, rest, _ := strings.Cut(step, "=")
			state, cause, _ := strings.Cut(rest, ":")
			switch {
			case step == "resign":
				q.Resign()
			case step == "stop":
				stop()
			case step != ".":
				q.Report(follow.Event{Standing: following.Standing{Commit: release.Commit{ID: commit}, State: following.State(state), Cause: cause}})
			case !started:
				started = true
				go q.Run(ctx)
				fallthrough
			default:
				synctest.Wait()
			}
		}
		time.Sleep(time.Hour)
		stop()
		time.Sleep(time.Hour)
		calls = s.calls
	})
	return calls
}

func TestStatuses(t *testing.T) {
	down, stumble := &url.Error{Err: errors.New("refused")}, &Error{Code: 500}
	for _, c := range []struct {
		name, steps, want string
		failures          []error
	}{
		{"only the latest, in order", "a=running b=waiting a=committed", "b:pending@0 a:success@0", nil},
		{"no repeats", "a=committed . a=committed . a=refused . a=committed", "a:success@0 a:failure@0 a:success@0", nil},
		{"a rate limit", "a=running . a=committed b=running", "a:running@0 a:success@600 b:running@600", []error{&Error{Code: 429}}},
		{"a refusal", "a=committed b=committed", "a:success@0 b:success@0", []error{&Error{Code: 422}}},
		{"an outage", "a=committed", "a:success@0 a:success@1 a:success@3 a:success@7 a:success@15 a:success@31 a:success@63",
			[]error{down, down, &Error{Code: 502}, &Error{Code: 401}, down, down}},
		{"a stumble", "a=refused b=running", "a:failure@0 a:failure@1 a:failure@3 a:failure@7 a:failure@15 b:running@15",
			[]error{stumble, stumble, stumble, stumble, stumble}},
		{"a lost answer", "a=waiting . a=running . a=waiting", "a:pending@0 a:running@0 a:pending@1", []error{nil, down}},
		{"a lost lead", "a=reverted b=running resign", "a:failure@0", nil},
		{"the last words", "a=reverted b=committed stop", "a:failure@0 b:success@0", nil},
	} {
		if got := strings.Join(play(t, c.steps, c.failures...), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestStatusesAreBounded(t *testing.T) {
	var commits, wordings string
	for i := range 1000 {
		commits += fmt.Sprintf("%d=committed ", i)
		wordings += fmt.Sprintf("a=waiting:%d . ", i)
	}
	if calls := play(t, commits); len(calls) != maxQueued || calls[maxQueued-1] != "999:success@0" {
		t.Errorf("of many commits, got %v", calls)
	}
	if calls := play(t, wordings+"a=committed"); len(calls) != maxRewordings+2 || calls[len(calls)-1] != "a:success@0" {
		t.Errorf("of many wordings, got %v", calls)
	}
}
