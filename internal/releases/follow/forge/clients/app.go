package clients

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
)

// GitHub takes an app's claim for ten minutes, and a token for an hour. skew allows for our clock being ahead,
// and tokenLife leaves a fetch the time to end.
const (
	skew      = time.Minute
	claimLife = 5 * time.Minute
	tokenLife = 45 * time.Minute
)

// An App is a GitHub App that is installed on the repository.
type App struct {
	// ID is its app ID, or its client ID.
	ID string
	// Key returns its private key, as PEM. It is asked at each use.
	Key func() (string, error)
}

// claim is how an app proves itself, in order to be given a token.
func (a *App) claim(context.Context) (string, error) {
	pem, err := a.Key()
	if err != nil {
		return "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(pem))
	if err != nil {
		return "", errors.New("the GitHub App's key is not an RSA private key in PEM; give the file that GitHub has made")
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: a.ID, IssuedAt: jwt.NewNumericDate(now.Add(-skew)), ExpiresAt: jwt.NewNumericDate(now.Add(claimLife)),
	}).SignedString(key)
}

// An installation keeps an app's token for the repository's owner.
type installation struct {
	apps        *github.AppsService
	owner, name string

	mu            sync.Mutex
	current, slug string
	renewAt       time.Time
}

func newInstallation(o Options) (*installation, error) {
	if _, err := o.App.claim(context.Background()); err != nil {
		return nil, err
	}
	client, err := githubClient(newTransport(o.Transport, o.Site.api(), o.App.claim))
	if err != nil {
		return nil, err
	}
	i := &installation{apps: client.Apps}
	i.owner, i.name = o.Site.ownerAndName()
	return i, nil
}

func (i *installation) token(ctx context.Context) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Now().Before(i.renewAt) {
		return i.current, nil
	}
	// An app that is installed anew has another installation.
	found, _, err := i.apps.GetRepositoryInstallation(ctx, i.owner, i.name)
	if err != nil {
		return "", fmt.Errorf("find the GitHub App's installation: %w", plain(err))
	}
	token, _, err := i.apps.CreateInstallationToken(ctx, found.GetID(), nil)
	if err != nil {
		return "", fmt.Errorf("get a token for the GitHub App: %w", plain(err))
	}
	// The wall clock runs on while a machine sleeps.
	i.current, i.slug, i.renewAt = token.GetToken(), found.GetAppSlug(), time.Now().Add(tokenLife).Round(0)
	return i.current, nil
}

func (i *installation) forget() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.renewAt = time.Time{}
}

func (i *installation) login(ctx context.Context) (string, error) {
	_, err := i.token(ctx)
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.slug + "[bot]", err
}
