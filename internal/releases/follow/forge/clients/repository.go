package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

// maxEntries bounds a folder.
const maxEntries = pageSize * maxPages

var errLargeFolder = pullrequest.Refusal(fmt.Sprintf("a folder on the way has over %d entries, which is the limit", maxEntries))

// An editor is what differs between forges in a [pullrequest.Repository].
type editor interface {
	head(ctx context.Context, branch string) (string, error)
	folder(ctx context.Context, commit string, folder pullrequest.Entry, page int) (_ []pullrequest.Entry, more bool, _ error)
	blob(ctx context.Context, id string) ([]byte, error)
	pipeline(ctx context.Context) (string, error)
	find(ctx context.Context, base, branch string) (pullrequest.Pull, error)
	push(context.Context, pullrequest.Commit) error
	open(ctx context.Context, base, branch, title, body string) (pullrequest.Pull, error)
}

type repository struct {
	client *Client
	api    editor
}

// Connect is a [pullrequest.Connect].
func Connect(ctx context.Context, at pullrequest.Site) (pullrequest.Repository, error) {
	o, kind := Options{Transport: at.Transport, Token: func(context.Context) (string, error) { return at.Secret, nil }}, Kind(at.Kind)
	if at.AppID != "" {
		o.App, kind = &App{ID: at.AppID, Key: func() (string, error) { return at.Secret, nil }}, GitHub
	} else if at.Secret == "" || strings.ContainsFunc(at.Secret, unicode.IsControl) {
		return nil, pullrequest.Refusal("the forge's token is not one line of text; correct its Secret")
	}
	var err error
	if o.Site, err = Locate(at.Repository, kind, at.Forge); err != nil {
		return nil, pullrequest.Refusal(err.Error())
	}
	client, err := New(o)
	if err != nil {
		return nil, pullrequest.Refusal(err.Error())
	}
	conn, err := client.connect(ctx)
	if err != nil {
		return nil, refused(err)
	}
	return repository{client, conn.api}, nil
}

// refused marks what the forge has answered as fit to show. The transport has taken the token out of it.
func refused(err error) error {
	if answer, ok := errors.AsType[*forge.Error](err); ok {
		return pullrequest.Refusal(answer.Message)
	}
	return err
}

// unlessAbsent is refused for a question to which 404 is an answer.
func unlessAbsent(err error) error {
	if answer, ok := errors.AsType[*forge.Error](err); ok && answer.Code == http.StatusNotFound {
		return nil
	}
	return refused(err)
}

func (r repository) Head(ctx context.Context, branch string) (string, error) {
	commit, err := r.api.head(ctx, branch)
	return commit, unlessAbsent(err)
}

func (r repository) Folder(ctx context.Context, commit string, folder pullrequest.Entry) (all []pullrequest.Entry, _ error) {
	for page := 1; page <= maxPages; page++ {
		entries, more, err := r.api.folder(ctx, commit, folder, page)
		if err != nil {
			return nil, refused(err)
		}
		all = append(all, entries...)
		if len(all) > maxEntries {
			break
		} else if !more {
			return all, nil
		}
	}
	return nil, errLargeFolder
}

func (r repository) Blob(ctx context.Context, id string) ([]byte, error) {
	data, err := r.api.blob(ctx, id)
	return data, refused(err)
}

func (r repository) Pipeline(ctx context.Context) (string, error) {
	path, err := r.api.pipeline(ctx)
	return path, refused(err)
}

func (r repository) Find(ctx context.Context, base, branch string) (pullrequest.Pull, error) {
	pull, err := r.api.find(ctx, base, branch)
	return pull, unlessAbsent(err)
}

func (r repository) Proposed(ctx context.Context, base string) (branches []string, _ error) {
	pulls, err := r.client.Pulls(ctx, base)
	for _, p := range pulls {
		if !p.Fork {
			branches = append(branches, p.Branch)
		}
	}
	return branches, refused(err)
}

func (r repository) Push(ctx context.Context, commit pullrequest.Commit) error {
	// Gitea would take either for a commit to the base.
	if commit.Branch == "" || commit.Branch == commit.Base {
		return pullrequest.Refusal("a commit needs a branch of its own")
	}
	return refused(r.api.push(ctx, commit))
}

func (r repository) Open(ctx context.Context, base, branch, title, body string) (pullrequest.Pull, error) {
	pull, err := r.api.open(ctx, base, branch, title, body)
	return pull, refused(err)
}

func stateOf(merged, closed bool) pullrequest.State {
	if merged {
		return pullrequest.Merged
	} else if closed {
		return pullrequest.Closed
	}
	return pullrequest.Open
}

// actionOf is the word that both Gitea and GitLab have.
func actionOf(f pullrequest.File) string {
	if f.Delete {
		return "delete"
	} else if f.Was == "" {
		return "create"
	}
	return "update"
}
