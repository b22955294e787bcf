package source

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/kustomize"
)

// Checkout fetches a Git repository or an artifact of manifests, and returns its folder in the cache, which must not be changed.
func (l *Loader) Checkout(ctx context.Context, spec Spec) (dir string, _ error) {
	p, err := l.locate(ctx, spec)
	if err != nil {
		return "", err
	}
	if p.tree == nil {
		return "", errors.New("it is neither a repository nor an artifact of manifests")
	}
	return p.tree.Dir, nil
}

// Remotes fetches for a caller's own builds, without pins.
func (l *Loader) Remotes() kustomize.Remotes { return &place{loader: l} }
