package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	seathub "github.com/lockstep-fleet/lockstep/internal/seats/hub"
	"github.com/lockstep-fleet/lockstep/internal/signature"
)

// verifyTimeout is for all of an organization's connections together.
const verifyTimeout = 10 * time.Second

// Verify implements [seats.Plugin].
func (p *Plugin) Verify(ctx context.Context, o *seathub.Organization) (map[string]string, error) {
	if len(o.Connections) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	secrets, err := o.Secrets(p.seats.View(ctx, o.Tenant))
	if err != nil {
		return nil, err
	}
	problems := make([]error, len(o.Connections))
	var asking sync.WaitGroup
	for i, c := range o.Connections {
		asking.Go(func() {
			if c.Repository != nil {
				problems[i] = p.verifyRepository(ctx, c, o.Admin, secrets[c.Name])
			} else {
				problems[i] = verify(ctx, c, o.Admin, secrets[c.Name])
			}
		})
	}
	asking.Wait()
	failures := map[string]string{}
	for i, problem := range problems {
		if problem != nil {
			failures[o.Connections[i].Name] = problem.Error()
		}
	}
	return failures, nil
}

func verify(ctx context.Context, c seats.Connection, admin bool, secret string) error {
	if len(c.DeliverTo) > 0 && signature.Key(secret) == nil {
		return fmt.Errorf("connection %s has no secret to check signatures with; give it one, which must be base64 after a prefix of %s",
			c.Name, signature.SecretPrefix)
	} else if c.HTTP == nil {
		return nil
	}
	request, err := newRequest(ctx, c.HTTP, admin, secret, callArguments{Connection: c.Name, Method: http.MethodGet, Path: c.HTTP.VerifyPath})
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Field != "" {
		return fmt.Errorf("the verifyPath of connection %s is refused: %w", c.Name, err)
	} else if err != nil || c.HTTP.VerifyPath == "" {
		return err
	}
	response, err := clients[admin].Do(request)
	if err != nil {
		return unanswered(c.Name, err)
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("connection %s answered its verifyPath with status %d; check its address and its secret", c.Name, response.StatusCode)
	}
	return nil
}

func (p *Plugin) verifyRepository(ctx context.Context, c seats.Connection, admin bool, secret string) error {
	repository, err := p.connect(ctx, c, admin, secret)
	if err == nil {
		_, err = repository.Pipeline(ctx)
	}
	return fromForge(c.Name, err)
}
