package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

const (
	beatsInTTL = 5
	// closeTimeout bounds each step of a Close. The hub ends a session by itself if they fail.
	closeTimeout = 3 * time.Second
)

// session implements [releases.Session].
type session struct {
	client *Client
	path   string
	begun  Begun
	link   *link
	end    context.CancelCauseFunc

	running sync.WaitGroup
	flushed chan struct{}
	closing sync.Once
	// dialed is under the link's lock.
	dialed map[string]bool
}

// kept is false if the hub has refused every target.
func (s *session) kept() bool { return s.begun.TTLMillis > 0 }

func (s *session) start(ctx context.Context) {
	ctx, s.end = context.WithCancelCause(ctx)
	s.link = newLink(ctx, s.client.hub, s.path+"/frames?", hubclient.Refused)
	if !s.kept() {
		return
	}
	s.running.Go(func() {
		defer close(s.flushed)
		s.fail(s.link.send())
	})
	s.running.Go(func() { s.fail(s.link.listen(func(Message) {})) })
	s.running.Go(func() { s.fail(s.beat(ctx)) })
}

func (s *session) fail(err error) {
	if err != nil {
		s.end(unavailable("%w", err))
	}
}

// beat has requests of its own, so that a slow batch does not end the session.
func (s *session) beat(ctx context.Context) error {
	interval := time.Duration(s.begun.TTLMillis) * time.Millisecond / beatsInTTL
	for answered, pause := time.Now(), interval; retry.Sleep(ctx, pause) == nil; {
		attempt, cancel := context.WithTimeout(ctx, max(2*interval, closeTimeout))
		err := s.client.hub.Do(attempt, http.MethodPost, s.path+"/renew", nil, nil)
		cancel()
		switch {
		case hubclient.Refused(err):
			return err
		case err != nil && time.Since(answered) > s.client.Patience:
			return fmt.Errorf("the hub has not answered for %s: %w", s.client.Patience, err)
		case err != nil:
			pause = interval / 4
		case time.Since(answered) > 2*interval:
			// The stream was down too, and gets time to return.
			s.link.heard.Store(int64(time.Since(s.link.began)))
			answered, pause = time.Now(), interval
		case s.link.silence() > max(s.client.Patience, DefaultPatience):
			return fmt.Errorf("the hub answers, but its stream has been silent for %s; a proxy must not buffer it",
				s.link.silence().Round(time.Second))
		default:
			answered, pause = time.Now(), interval
		}
	}
	return nil
}

// ask repeats a request for as long as the session lasts.
func (s *session) ask(ctx context.Context, method, path string, in, out any, size int) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.link.life, func() { cancel(context.Cause(s.link.life)) })()
	if s.link.life.Err() != nil {
		return context.Cause(s.link.life)
	}
	// A hub may go on renewing the session, and yet fail at this.
	var failing time.Time
	late := func(err error) bool {
		if failing.IsZero() {
			failing = time.Now()
		}
		return hubclient.Refused(err) || time.Since(failing) > 2*s.client.Patience
	}
	err := ask(ctx, size, late, func(ctx context.Context) error { return s.client.hub.Do(ctx, method, s.path+path, in, out) })
	if status := hubclient.Status(err); status == http.StatusGone || status == http.StatusUnauthorized {
		s.fail(err)
		return context.Cause(s.link.life)
	} else if err != nil && !hubclient.Refused(err) && ctx.Err() == nil {
		return unavailable("%w", err)
	}
	return err
}

func (s *session) Caller() releases.Caller { return s.begun.Caller }

func (s *session) Err() error { return context.Cause(s.link.life) }

func (s *session) standing(target string) *Standing {
	if found := s.begun.Targets[target]; found != nil {
		return found
	}
	return &Standing{Refusal: fmt.Sprintf("target %s is not among those that the operation began with", target)}
}

func (s *session) Forbids(target string) error {
	if standing := s.standing(target); standing.Forbidden {
		return errors.New(standing.Refusal)
	}
	return nil
}

func (s *session) Dial(ctx context.Context, target string, protocol int) (releases.Conn, error) {
	s.link.mu.Lock()
	again := s.dialed[target]
	s.dialed[target] = true
	s.link.mu.Unlock()
	standing := s.standing(target)
	if again && standing.Refusal == "" {
		standing = &Standing{}
		if err := s.ask(ctx, http.MethodGet, "/target?target="+url.QueryEscape(target), nil, standing, 0); err != nil {
			return nil, err
		}
	}
	if err := standing.Check(target, protocol); err != nil {
		return nil, err
	} else if s.link.life.Err() != nil {
		return nil, context.Cause(s.link.life)
	}
	dialing, err := json.Marshal(Dialing{target, protocol})
	if err != nil {
		return nil, err
	}
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	c := s.link.connect(rand.Text())
	s.link.queue(Message{Kind: Open, Conn: c.id, Data: dialing})
	return c, nil
}

func (s *session) Close() {
	s.closing.Do(func() {
		defer s.running.Wait()
		if !s.kept() {
			s.end(errClosed)
			return
		}
		s.link.finish()
		select {
		case <-s.flushed:
		case <-time.After(closeTimeout):
		}
		s.end(errClosed)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.link.life), closeTimeout)
		defer cancel()
		_ = s.client.hub.Do(ctx, http.MethodDelete, s.path, nil, nil)
	})
}
