package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
)

const (
	// patience is how long a request waits for a new token while the old one works.
	patience = 2 * time.Second
	// refreshPause is the time between tries, while the old one works.
	refreshPause = 30 * time.Second
)

// session gives the stored token, and refreshes it in the last quarter of its life.
type session struct {
	path    string
	flights singleflight.Group

	mu     sync.Mutex
	stored Stored
}

func (s *Stored) due(now time.Time) bool { return s.RefreshToken != "" && !now.Before(s.RefreshAt) }

func (s *session) token(ctx context.Context) (string, error) {
	s.mu.Lock()
	old, now := s.stored, time.Now()
	works := now.Before(old.ExpiresAt)
	if old.due(now) {
		s.stored.RefreshAt = now.Add(min(refreshPause, old.ExpiresAt.Sub(now)))
	}
	s.mu.Unlock()
	if !old.due(now) {
		return old.Token, nil
	}
	var enough <-chan time.Time
	if works {
		enough = time.After(patience)
	}
	select {
	case result := <-s.flights.DoChan("", func() (any, error) { return s.refresh(context.WithoutCancel(ctx), old.Hubs) }):
		if result.Err == nil {
			return result.Val.(string), nil
		} else if !works {
			return "", fmt.Errorf("refresh the login: %w; run `lockstep login` again", result.Err)
		}
	case <-enough:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	return old.Token, nil
}

// refresh starts from the file, which another process may have refreshed.
func (s *session) refresh(ctx context.Context, hubs []string) (string, error) {
	ctx, cancel := context.WithTimeout(withIssuerClient(ctx), 2*issuerTimeout)
	defer cancel()
	var stored Stored
	err := locked(ctx, s.path, func() (err error) {
		if stored, err = load(s.path); err != nil {
			return err
		} else if !stored.serves(hubs) {
			return errors.New("it was removed, or replaced by one for another hub")
		} else if !stored.due(time.Now()) {
			return nil
		}
		tokens, err := stored.config().TokenSource(ctx, &oauth2.Token{RefreshToken: stored.RefreshToken}).Token()
		if err != nil {
			return brief(err)
		}
		err = stored.take(ctx, tokens)
		return cmp.Or(stored.write(s.path), err)
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stored = stored
	}
	return stored.Token, err
}
